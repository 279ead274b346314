"""Training as a scikit-learn `fit` needs it: one device, no output, no files."""

import math

from lightning import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from bulkrna.modules.base import EncoderModule
from bulkrna.networks.hardware import best_device
from bulkrna.training.data import AnnDataModule
from bulkrna.training.hardware import best_precision
from bulkrna.training.quiet import quiet_lightning
from bulkrna.training.stopping import KeepBest, steps_before_training


def fit_in_memory(
    module: EncoderModule, data: AnnDataModule, max_epochs: int, max_steps: int | None, patience: int
) -> KeepBest:
    """Train, and leave the module on the CPU, in evaluation mode, with its best weights.

    Training ends with the epoch that reaches `max_steps`, so that the last steps are validated too.
    """
    steps_per_epoch = math.ceil(len(data.rows("train")) / data.batch_size)
    stopping, device = KeepBest(patience=patience), best_device()
    with quiet_lightning():
        trainer = Trainer(
            accelerator=device.type,
            devices=1 if device.index is None else [device.index],
            precision=best_precision(device),
            max_epochs=min(max_epochs, math.ceil(max_steps / steps_per_epoch)) if max_steps else max_epochs,
            callbacks=[stopping],
            plugins=[LightningEnvironment()],  # inside a SLURM job, this fit is still one process's own
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
            num_sanity_val_steps=steps_before_training(module),
        )
        try:
            trainer.fit(module, datamodule=data)
        except SystemExit:
            if trainer.interrupted:  # Lightning turns Ctrl-C into an exit
                raise KeyboardInterrupt from None
            raise
    module.trainer = None  # or the fitted estimator would keep the data and the optimiser alive
    module.eval().zero_grad()
    return stopping
