"""What test_ddp.py runs in each of two processes, and in its own for comparison."""

import sys
from pathlib import Path

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import LambdaCallback

from bulkrna.cohort.simulation import simulate
from bulkrna.commands import main
from bulkrna.modules.autoencoder import Autoencoder
from bulkrna.modules.contrastive import Contrastive
from bulkrna.networks.mlp import mlp
from bulkrna.training.data import AnnDataModule
from bulkrna.training.quiet import quiet_lightning


# Batch norm cannot be synchronised on CPUs, and each process draws its own noise, so both are left out.
class PlainContrastive(Contrastive):
    def build(self, n_genes):
        self.encoder = mlp([n_genes, 16, 4], "layer", 0)

    def augment(self, x_ng):
        first, second = x_ng.chunk(2)
        return torch.cat([first, second.flip(1)])


class PlainAutoencoder(Autoencoder):
    def build(self, n_genes):
        self.encoder, self.decoder = mlp([n_genes, 16, 4], "layer", 0), mlp([4, n_genes], "layer", 0)


def losses_and_gradients(devices):
    """Take three steps over the same global batches, whatever the number of processes."""
    results = []

    def note(trainer, module, optimiser):
        results.append([parameter.grad.clone() for parameter in module.parameters()])

    for module_class in (PlainContrastive, PlainAutoencoder):
        torch.manual_seed(0)
        data = AnnDataModule(batch_size=32 // devices, validation_share=0.2, group="none")
        with quiet_lightning():
            trainer = Trainer(
                accelerator="cpu",
                devices=devices,
                max_epochs=3,
                callbacks=[LambdaCallback(on_before_optimizer_step=note)],
                logger=False,
                enable_checkpointing=False,
                enable_model_summary=False,
                enable_progress_bar=False,
            )
            trainer.fit(module_class(network="paper"), datamodule=data.use(simulate(40, 30)))
        results.append(dict(trainer.callback_metrics))
    return results


if __name__ == "__main__":
    folder, *command = sys.argv[1:]
    steps = losses_and_gradients(devices=2)
    torch.save(steps, Path(folder, f"rank{torch.distributed.get_rank()}.pt"))
    sys.exit(main(command))
