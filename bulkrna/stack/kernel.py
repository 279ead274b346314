"""How alike training samples are to an expert, and turning a fit to those likenesses into gene weights."""

from copy import copy
from functools import partial
from typing import Self

import numpy as np

from bulkrna.stack.algebra import gram, leading_eigenpairs, product
from bulkrna.stack.expert import Curve, Expert
from bulkrna.stack.recipes import Recipe

_MOST_FLATTENED = 100
# The share of its log excess over the last flattened component that each one loses.
_FLATTENING = 0.7
_CURVED_COMPONENTS = 4


class GeneKernel:
    """The products of samples over weighted genes, scaled so that a sample's own is about one."""

    def __init__(self, z_ng: np.ndarray, weight_g: np.ndarray, most_genes: int) -> None:
        self._z_ng = z_ng
        self._flattening: tuple[np.ndarray, np.ndarray] | None = None
        most_genes = min(most_genes, len(weight_g))
        genes = np.sort(np.argpartition(-weight_g, most_genes - 1)[:most_genes])
        self.weight_g = np.zeros(len(weight_g), dtype=np.float32)
        self.weight_g[genes] = weight_g[genes] / (weight_g[genes].sum() + 1e-300)
        if most_genes == len(weight_g):
            self.matrix_nn = gram(z_ng * np.sqrt(self.weight_g))
        else:
            x_ng = np.take(z_ng, genes, axis=1)
            self.matrix_nn = gram(np.multiply(x_ng, np.sqrt(self.weight_g[genes]), out=x_ng))

    def leading(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        return leading_eigenpairs(partial(product, self.matrix_nn), len(self.matrix_nn), count, seed)

    def flattened(self, seed: int) -> Self:
        """Return this kernel with its leading components shrunk."""
        rank = min(len(self.matrix_nn), int(np.count_nonzero(self.weight_g)))
        value_k, vector_nk = self.leading(int(np.clip(rank // 10, 1, _MOST_FLATTENED)), seed)
        to_lost_nk = vector_nk * np.sqrt((1 - (value_k[0] / value_k) ** _FLATTENING) / value_k)
        flat, lost_nk = copy(self), product(self.matrix_nn, to_lost_nk)
        flat.matrix_nn = product(-lost_nk, lost_nk.T)
        flat.matrix_nn += self.matrix_nn
        scale = max(float(flat.matrix_nn.diagonal().mean()), 0.01)
        flat.matrix_nn /= scale
        flat.weight_g, flat._flattening = self.weight_g / scale, (to_lost_nk, lost_nk)
        return flat

    def on_genes(self, dual_nc: np.ndarray) -> np.ndarray:
        """Return the gene weights (g, c) that predict what these weights on the training samples do."""
        if self._flattening is not None:
            to_lost_nk, lost_nk = self._flattening
            dual_nc = dual_nc - product(to_lost_nk, product(lost_nk.T, dual_nc))
        return product(dual_nc.T, self._z_ng).T * self.weight_g[:, None]


class ExpertKernel:
    """An expert's kernel: the mean of its gene kernels, made local or curved as its recipe says.

    A radial kernel would need the training samples to predict. Its expansion to second order, with the
    second kept for a few components, does not, and what the expansion leaves out counts as noise.
    """

    def __init__(self, recipe: Recipe, parts: list[GeneKernel], member_ns: np.ndarray, seed: int) -> None:
        self._parts, self._member_ns, self._decay = parts, member_ns, recipe.decay
        self._local = recipe.local and member_ns.shape[1] > 1
        self.matrix_nn = parts[0].matrix_nn
        if len(parts) > 1:
            self.matrix_nn = sum((part.matrix_nn for part in parts[1:]), self.matrix_nn)
            self.matrix_nn /= len(parts)
        if self._local:
            alike_nn = product(member_ns / 2, member_ns.T + 1)
            self.matrix_nn = np.multiply(alike_nn, self.matrix_nn, out=alike_nn)
        if self._decay:
            self._curve(seed)

    def expert(self, dual_nc: np.ndarray, fixed_nf: np.ndarray) -> Expert:
        """Return the expert that predicts what these weights on the training samples do."""
        fixed_fc, curve = product(fixed_nf.T, dual_nc), None
        if self._decay:
            (part,), dual_nc = self._parts, dual_nc * (self._fade_n * self._height)[:, None]
            form_kkc = (
                np.einsum("nj,nk,nc->jkc", self._place_nk, self._place_nk, dual_nc) * self._decay**2 / 2
            )
            fade_g = part.weight_g * self._decay / 2
            curve = Curve(fade_g, part.on_genes(self._to_place_nk), form_kkc, dual_nc.sum(axis=0))
            dual_nc = dual_nc * self._decay
        dual_nsc = dual_nc[:, None] * ((self._member_ns[..., None] + 1) / 2 if self._local else 1)
        coef_gc = np.mean([part.on_genes(dual_nsc.reshape(len(dual_nc), -1)) for part in self._parts], axis=0)
        return Expert(coef_gc.reshape(-1, *dual_nsc.shape[1:]), fixed_fc, curve)

    def _curve(self, seed: int) -> None:
        dot_nn, decay = self.matrix_nn, self._decay
        value_k, vector_nk = self._parts[0].leading(_CURVED_COMPONENTS, seed)
        self._to_place_nk = vector_nk / np.sqrt(value_k)
        self._place_nk = product(dot_nn, self._to_place_nk)
        self._fade_n, self._height = np.exp(-decay / 2 * dot_nn.diagonal()), float(1 / (1 - np.exp(-decay)))
        pairs_nk = (self._place_nk[:, None] * self._place_nk[..., None]).reshape(len(dot_nn), -1)
        # 1 + decay * dot + (decay * dot of the components)^2 / 2, in as few passes as may be.
        terms_nk = np.c_[pairs_nk * (decay / 2) ** 0.5, np.full(len(dot_nn), decay**-0.5, dtype=np.float32)]
        self.matrix_nn = product(terms_nk, terms_nk.T)
        self.matrix_nn += dot_nn
        self.matrix_nn *= self._fade_n * (decay * self._height)
        self.matrix_nn *= self._fade_n[:, None]
        np.fill_diagonal(self.matrix_nn, self._height)
