"""BulkFormer's masked-expression objective."""

from collections.abc import Iterable
from typing import Any, Literal

import torch
from torch import Tensor
from torchmetrics import R2Score

from bulkrna.bulkformer.coexpression import describe_genes, spread_sample
from bulkrna.bulkformer.expression import LogTpm
from bulkrna.bulkformer.published import read_esm2, read_lengths, read_published
from bulkrna.errors import InputError
from bulkrna.modules.base import EncoderModule, check_share
from bulkrna.modules.batch import AnyBatch
from bulkrna.networks.bulkformer import MISSING, BulkFormer
from bulkrna.networks.hardware import has_fast_bfloat16
from bulkrna.networks.losses.masked_mse import masked_mse

_NETWORK_ARGUMENTS = "width blocks layers heads identity_width layout centred dropout checkpointing"


class BulkFormerModule(EncoderModule):
    """Hide some genes' expression and predict it from their neighbours and the rest of the sample.

    The arguments from `width` to `checkpointing` are those of `networks.bulkformer.BulkFormer`.

    Args:
        start_from: A folder of the authors' files to fine-tune. It sets the sizes, layout, vocabulary,
            lengths, graph and pooled genes, in place of the arguments here.
        neighbours: Edges into each gene in the co-expression graph of the training samples.
        pooled_genes: How many of the most variable genes the embedding averages.
        gene_lengths: A CSV file with `ensg_id` and `length`. Without it counts become CPM, not TPM.
        esm2: The authors' `esm2_feature_concat.pt`, to start the gene identities from.
        mask_share: The share of values hidden.
        layer_index: The block whose tokens are averaged, from 0. By default 2, or the last.
        precision: Of embedding and imputation. auto is bfloat16 where the hardware has it.
        warmup_steps: Steps over which the learning rate rises from zero.
    """

    name = "bulkformer"
    normaliser_class = LogTpm
    costly = True
    # One sample's genes are work enough, and its embedding then owes nothing to its batch's rounding.
    embedding_batch = 1
    encoder: BulkFormer
    times_pooled_g: Tensor

    def __init__(
        self,
        width: int = 32,
        blocks: int = 1,
        layers: int = 2,
        heads: int = 4,
        identity_width: int | None = None,
        layout: Literal[2025, 2026] = 2025,
        centred: bool = True,
        dropout: float = 0.0,
        checkpointing: bool = False,
        start_from: str | None = None,
        neighbours: int = 20,
        pooled_genes: int = 4000,
        gene_lengths: str | None = None,
        esm2: str | None = None,
        mask_share: float = 0.15,
        layer_index: int | None = None,
        precision: Literal["auto", "float32", "bfloat16"] = "auto",
        learning_rate: float = 2e-3,
        weight_decay: float = 0.01,
        warmup_steps: int = 50,
    ) -> None:
        super().__init__(learning_rate, weight_decay)
        if min(width, blocks, layers, heads, neighbours, pooled_genes) < 1 or width % heads or width % 2:
            raise InputError(
                "BulkFormer's sizes must be above 0, and its width even and a multiple of heads."
            )
        if precision not in ("auto", "float32", "bfloat16"):
            raise InputError(f"Unknown precision {precision!r}: choose auto, float32 or bfloat16.")
        check_share("dropout", dropout)
        check_share("mask_share", mask_share, allow_zero=False)
        self.scores["r2"] = R2Score()
        # Tensors that `build` puts in place of random ones.
        self._start: dict[str, Tensor] = {}
        self._precision_used: str = precision

    def new_normaliser(self, n_genes: int | None) -> LogTpm:
        if self.hparams["start_from"] is None:
            path = self.hparams["gene_lengths"]
            return LogTpm(lengths=read_lengths(path) if path else None, n_genes=n_genes)
        published = read_published(self.hparams["start_from"])
        # Checkpoints keep the hyperparameters, and so are rebuilt without the folder.
        self.hparams.update({key: size for key, size in published.architecture.items() if key != "n_genes"})
        self.hparams["centred"] = self.provenance_complete = False
        self._start = published.network.state_dict(prefix="encoder.")
        self._start["times_pooled_g"] = published.pooled.bincount(minlength=len(published.genes))
        return LogTpm(published.genes, published.lengths)

    def prepare(self, training: Iterable[AnyBatch], validation: Iterable[AnyBatch]) -> None:
        if self.hparams["start_from"] is not None:
            return
        sample_ng = spread_sample(batch.x_ng.numpy() for batch in training)
        genes = describe_genes(sample_ng, self.hparams["neighbours"])
        self._start = genes.graph.state_dict(prefix="encoder.graph.")
        most_variable = genes.variance_g.argsort(descending=True, stable=True)[: self.hparams["pooled_genes"]]
        self._start["times_pooled_g"] = most_variable.bincount(minlength=sample_ng.shape[1])
        if self.hparams["centred"]:
            self._start["encoder.mean_g"] = genes.mean_g
        if self.hparams["esm2"] is not None:
            vectors = self._start["encoder.gene_vectors"] = read_esm2(
                self.hparams["esm2"], self.normaliser.genes
            )
            self.hparams["identity_width"] = vectors.shape[1]

    def build(self, n_genes: int) -> None:
        index, blocks = self.hparams["layer_index"], self.hparams["blocks"]
        if index is not None and not -blocks <= index < blocks:
            raise InputError(
                f"This BulkFormer has {blocks} block(s): choose a layer index of 0 to {blocks - 1}."
            )
        self.encoder = BulkFormer(n_genes, **{key: self.hparams[key] for key in _NETWORK_ARGUMENTS.split()})
        self.register_buffer("times_pooled_g", torch.ones(n_genes, dtype=torch.long))
        self.load_state_dict(self._start, strict=False)
        self._start = {}

    def losses(self, x_ng: Tensor) -> dict[str, Tensor]:
        masked_ng = (torch.rand_like(x_ng) < self.hparams["mask_share"]) & (x_ng != MISSING)
        predicted_ng = self.encoder(x_ng.masked_fill(masked_ng, MISSING))
        self.track("r2", predicted_ng, x_ng, masked_ng)
        return {"loss": masked_mse(predicted_ng, x_ng, masked_ng)}

    def embed(self, x_ng: Tensor) -> Tensor:
        pooled = torch.repeat_interleave(self.times_pooled_g)
        with self._in_precision():
            return self.encoder.embed(x_ng, pooled, self.hparams["layer_index"])

    def impute(self, x_ng: Tensor) -> Tensor:
        """Fill in the values that are `MISSING`, and leave the others as they are."""
        with self._in_precision():
            return x_ng.where(x_ng != MISSING, self.encoder(x_ng).clamp(min=0))

    def untrained(self) -> "BulkFormerModule":
        """Return a twin with freshly drawn weights, and the same graph, means and pooled genes."""
        twin = type(self)(**self.hparams)
        twin.normaliser = self.normaliser
        twin._start = dict(self.named_buffers())
        twin.build_for(self.n_genes)
        return twin

    def settled_arguments(self) -> dict[str, Any]:
        # A head that was fitted on one precision's embeddings is biased on the other's.
        return super().settled_arguments() | {"precision": self._precision_used}

    def configure_optimizers(self) -> Any:
        optimiser, steps = super().configure_optimizers(), max(1, self.hparams["warmup_steps"])
        warmup = torch.optim.lr_scheduler.LinearLR(optimiser, 1 / steps, total_iters=steps)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": warmup, "interval": "step"}}

    def _in_precision(self) -> torch.autocast:
        precision = self.hparams["precision"]
        halved = has_fast_bfloat16(self.device) if precision == "auto" else precision == "bfloat16"
        self._precision_used = "bfloat16" if halved else "float32"
        return torch.autocast(self.device.type, torch.bfloat16, enabled=halved)
