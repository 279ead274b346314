"""How alike two samples are, as one expert sees it."""

import numpy as np
import torch
from sklearn.base import BaseEstimator
from torch import Tensor

from bulkrna.stack.algebra import array, gram, leading_eigenpairs, products, take_columns, tensor
from bulkrna.stack.recipes import RECIPES

_MOST_FLATTENED = 100
# The share of its log excess over the last flattened component that each one loses.
_FLATTENING = 0.7
_NEIGHBOURHOOD_COMPONENTS = 10
_LONELIEST_SHARE = 0.1


class Kernel(BaseEstimator):
    """A linear or radial kernel on weighted genes, in which a sample's likeness to itself is about one.

    Args:
        expert: A key of `RECIPES`.
        seed: Seeds the search for leading components.

    Attributes:
        genes_: The positions of the genes read, and `root_weight_` the factor on each.
        least_likeness_: For a radial kernel, the mean likeness to the others that all but the loneliest
            training samples reach.
    """

    def __init__(self, expert: str = "ridge", seed: int = 0) -> None:
        self.expert = expert
        self.seed = seed

    def fit_transform(self, x_ng: Tensor, weight_g: np.ndarray) -> Tensor:
        """Return the likeness of every pair of training samples."""
        recipe = RECIPES[self.expert]
        most = min(recipe.most_genes or len(weight_g), len(weight_g))
        self.genes_ = np.sort(np.argpartition(-weight_g, most - 1)[:most])
        weight_g = weight_g[self.genes_].astype(float) + 1e-300
        self.root_weight_ = np.sqrt(weight_g / weight_g.max()).astype(np.float32)
        x_ng = self._chosen(x_ng)
        dot_nn = gram(x_ng * tensor(self.root_weight_) if np.ptp(self.root_weight_) else x_ng)

        if recipe.flatten:
            count = int(np.clip(len(x_ng) // 10, 1, min(_MOST_FLATTENED, max(1, most // 10))))
            value_k, vector_nk = leading_eigenpairs(dot_nn, count, self.seed)
            lost_k = 1 - (value_k[-1:] / value_k) ** _FLATTENING
            self.to_lost_ = array(vector_nk * (lost_k / value_k).sqrt())
            lost_nk = dot_nn @ tensor(self.to_lost_)
            dot_nn.addmm_(lost_nk, lost_nk.T, alpha=-1)
            self.lost_ = array(lost_nk)
        if recipe.local:
            value_k, vector_nk = leading_eigenpairs(dot_nn, _NEIGHBOURHOOD_COMPONENTS, self.seed)
            # Scaled so that two samples lie a squared distance of two apart on average.
            self.to_place_ = array(vector_nk * (len(x_ng) / value_k.sum() / value_k).sqrt())
            self.place_ = array(dot_nn @ tensor(self.to_place_))
        self.length_ = array(dot_nn.diagonal().clone())
        self.scale_ = max(float(self.length_.mean()), 1e-6)
        kernel_nn = self._shaped(dot_nn, tensor(self.length_))
        if recipe.decay:
            to_others_n = (kernel_nn.sum(dim=1) - kernel_nn.diagonal()) / max(len(kernel_nn) - 1, 1)
            self.least_likeness_ = float(to_others_n.quantile(_LONELIEST_SHARE))
        return kernel_nn

    def transform(self, x_mg: Tensor, x_ng: Tensor) -> tuple[Tensor, Tensor]:
        """Compare other samples with the training samples, which must be given again.

        Another lab's sample is far from all of them, so a radial kernel would fade and its prediction fall
        back to a constant. Its row is scaled up until it is as near as a training sample.

        Returns:
            The likenesses, and the factor of one or more that each row was scaled by.
        """
        x_mg = self._chosen(x_mg) * tensor(self.root_weight_)
        length_m = torch.linalg.vector_norm(x_mg, dim=1) ** 2
        dot_mn = products(x_mg.mul_(tensor(self.root_weight_)), self._chosen(x_ng))
        if RECIPES[self.expert].flatten:
            lost_mk = dot_mn @ tensor(self.to_lost_)
            dot_mn.addmm_(lost_mk, tensor(self.lost_).T, alpha=-1)
            length_m -= lost_mk.square().sum(dim=1)
        kernel_mn = self._shaped(dot_mn, length_m)
        if not RECIPES[self.expert].decay:
            return kernel_mn, torch.ones_like(length_m)
        lift_m = (self.least_likeness_ / (kernel_mn.mean(dim=1) + 1e-12)).clamp(min=1)
        return kernel_mn.mul_(lift_m[:, None]), lift_m

    def _chosen(self, x_ng: Tensor) -> Tensor:
        return take_columns(x_ng, tensor(self.genes_)) if len(self.genes_) < x_ng.shape[1] else x_ng

    def _shaped(self, dot_mn: Tensor, length_m: Tensor) -> Tensor:
        recipe = RECIPES[self.expert]
        if recipe.local:
            place_mk, place_nk = dot_mn @ tensor(self.to_place_), tensor(self.place_)
            near_mn = _radial(place_mk @ place_nk.T, place_mk.square().sum(1), place_nk.square().sum(1), 2)
            return dot_mn.div_(self.scale_).mul_(near_mn + 0.5).add_(near_mn, alpha=0.3).div_(1.5)
        if not recipe.decay:
            return dot_mn.div_(self.scale_)
        # Two samples lie a squared distance of twice `scale_` apart on average.
        likeness_mn = _radial(dot_mn, length_m, tensor(self.length_), recipe.decay / self.scale_)
        return likeness_mn.div_(1 - np.exp(-recipe.decay))


def _radial(dot_mn: Tensor, length_m: Tensor, length_n: Tensor, rate: float) -> Tensor:
    """Turn dot products, in place, into exp(-rate * half the squared distance). Lengths are squared."""
    return dot_mn.sub_(length_m[:, None] / 2).sub_(length_n / 2).mul_(rate).exp_()
