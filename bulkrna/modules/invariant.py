"""An embedding that is blind to depth, missing genes, platform and study."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from bulkrna.cohort.units import LINEAR_UNITS
from bulkrna.errors import InputError
from bulkrna.modules.base import check_share
from bulkrna.modules.batch import AnyBatch, measured_in
from bulkrna.modules.dense import DenseObjective
from bulkrna.networks.components import ComponentEncoder
from bulkrna.networks.losses.masked_mse import masked_mse


class Invariant(DenseObjective):
    """From a degraded copy of a sample, give the components of the original less its study's mean.

    Nothing is learned between the embedding and the loss, so the embedding itself has to ignore the
    damage. Each copy draws how badly it is hit, from not at all up to the limits below. The other
    arguments are those of `DenseObjective`.

    Args:
        fewest_reads: The lowest depth that counts and TPM are thinned to. Other units are not thinned.
        most_missing: The largest share of genes dropped.
        distortion: The largest standard deviation of each gene's random offset and log slope.
        remove_study: Whether to aim at samples less their study's mean. Turn it off if studies differ in
            tissue or in what will be predicted, since that goes too.
    """

    name = "invariant"
    encoder: ComponentEncoder

    def __init__(
        self,
        width: int = 500,
        hidden: Sequence[int] | None = None,
        dropout: float = 0.2,
        fewest_reads: float = 5e5,
        most_missing: float = 0.5,
        distortion: float = 0.5,
        remove_study: bool = True,
        learning_rate: float | None = None,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(width, hidden, dropout, learning_rate, weight_decay, "pca")
        if fewest_reads < 1 or distortion < 0:
            raise InputError(f"Need fewest_reads >= 1 and distortion >= 0, not {fewest_reads}, {distortion}.")
        self.fewest_reads, self.distortion, self.remove_study = fewest_reads, distortion, remove_study
        self.most_missing = check_share("most_missing", most_missing)

    def observe(self, training: Iterable[AnyBatch], study_n: Tensor | None) -> None:
        if not self.remove_study or study_n is None:
            return
        count_s = torch.zeros(int(study_n.max()) + 1)
        sum_sg = torch.zeros(len(count_s), self.n_genes)
        for batch in training:
            sum_sg.index_add_(0, study_n[batch.row_n], batch.x_ng)
            count_s += study_n[batch.row_n].bincount(minlength=len(count_s))
        # The mean of a tiny study is mostly its samples' own biology, so it is shrunk.
        self.observed = {"study_n": study_n, "mean_sg": sum_sg / (count_s[:, None] + 2)}

    def batch_losses(self, batch: AnyBatch) -> dict[str, Tensor]:
        x_ng = clean_ng = batch.x_ng
        if self.observed:
            clean_ng = x_ng - self.observed["mean_sg"][self.observed["study_n"][batch.row_n.cpu()]].to(x_ng)
        measured_ng = measured_in(batch)
        copy_ng = self.degrade(x_ng) if measured_ng is None else self.degrade(x_ng) * measured_ng
        return {"loss": masked_mse(self.encoder.to_genes(self.encoder(copy_ng)), clean_ng, measured_ng)}

    def degrade(self, x_ng: Tensor) -> Tensor:
        """Thin, distort and drop genes, independently for each row."""
        depth_n1, platform_n1, missing_n1 = torch.rand(3, len(x_ng), 1, device=x_ng.device)
        copy_ng = x_ng.float()
        if self.normaliser is not None and self.normaliser.unit_ in LINEAR_UNITS:
            copy_ng = self._thinned(copy_ng, self.fewest_reads / 1e6 / depth_n1.clamp(min=1e-3))
        slope_ng, offset_ng = torch.randn(2, *x_ng.shape, device=x_ng.device) * (
            self.distortion * platform_n1
        )
        kept_n1 = 1 - self.most_missing * missing_n1
        kept_ng = torch.rand_like(copy_ng) < kept_n1
        return ((copy_ng * slope_ng.exp() + offset_ng) * kept_ng / kept_n1).to(x_ng.dtype)

    def _thinned(self, x_ng: Tensor, millions_n1: Tensor) -> Tensor:
        mean_g, scale_g = x_ng.new_tensor(self.normaliser.mean_), x_ng.new_tensor(self.normaliser.scale_)
        reads_ng = (x_ng * scale_g + mean_g).expm1().clamp(min=0) * millions_n1
        drawn_ng = torch.poisson(reads_ng.cpu() if reads_ng.is_mps else reads_ng).to(x_ng)
        bound = self.normaliser.bound
        return (((drawn_ng / millions_n1).log1p() - mean_g) / scale_g).clamp(-bound, bound)
