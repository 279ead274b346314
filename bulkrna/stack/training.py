"""From a training cohort to the experts' held-out record, and then to the fitted experts."""

from collections.abc import Collection, Mapping

import numpy as np
from anndata import AnnData

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.splits import Split, dealt_splits, enough_splits
from bulkrna.stack.expert import Expert
from bulkrna.stack.gene_ridge import ALL_ROWS_TRUSTS, GeneRidge
from bulkrna.stack.inputs import Inputs
from bulkrna.stack.panel import Panel
from bulkrna.stack.recipes import DENSE, Recipe
from bulkrna.stack.strata import chance_offsets, find_strata
from bulkrna.stack.target import Target

KERNEL_ROWS = 5000
_FOLDS = 5
_ENOUGH_HELD_OUT = 700


class Training:
    """Everything that holds training samples, so that the fitted stack need not. It is not kept.

    Args:
        inputs: It is fitted here.
        donor_n: Integers that are equal for samples of one donor.

    Attributes:
        trusts: Each expert's share of the blend before any evidence, by name.
        held: The rows that inner splits held out.
        held_out_hce: Their predictions: from the fixed effects alone, then from each expert.
        member_hs: Their memberships of the strata, whose `chance_offsets` are `chance_sc`.
    """

    def __init__(
        self,
        inputs: Inputs,
        adata: AnnData,
        target: Target,
        donor_n: np.ndarray,
        recipes: Mapping[str, Recipe],
        seed: int,
    ) -> None:
        self._recipes = recipes
        self._ridge: GeneRidge | None = None
        self.trusts = {name: recipe.trust for name, recipe in recipes.items()}
        rows = _some_of_each(target, KERNEL_ROWS, seed)
        some = adata if len(rows) == adata.n_obs else take_rows(adata, rows)
        strata = find_strata(some, target.y_nc[rows], donor_n[rows])
        view, fixed_nf = inputs.fit_transform(some, strata)
        spread_g, n_strata = inputs.harmoniser_.spread_, view.member_ns.shape[1]
        self.panel = Panel(view.z_ng, spread_g, fixed_nf, n_strata, target.take(rows), donor_n[rows], seed)
        splits = inner_splits(target.y_n[rows], strata.code_n, donor_n[rows], seed)
        splits = splits if some is adata else splits[:1]
        self.held = rows[np.concatenate([held for _, held in splits])]
        self.member_hs = view.member_ns[np.searchsorted(rows, self.held)]
        self.chance_sc = chance_offsets(strata.code_n, target.y_nc[rows], donor_n[rows])
        self.held_out_hce = self.panel.held_out(recipes, splits)
        if some is not adata:
            held = splits[0][1]
            self._add_all_rows(inputs, adata, target, donor_n, view.z_ng[held], fixed_nf[held])

    def fit(self, names: Collection[str]) -> tuple[np.ndarray, dict[str, Expert]]:
        """Return, from all samples, the weights (f, c) of the fixed effects alone, and the named experts."""
        fixed_fc, experts = self.panel.fit(
            {name: self._recipes[name] for name in names if name in self._recipes}
        )
        experts |= self._ridge.experts() if self._ridge else {}
        return fixed_fc, {name: experts[name] for name in names}

    def _add_all_rows(
        self,
        inputs: Inputs,
        adata: AnnData,
        target: Target,
        donor_n: np.ndarray,
        z_hg: np.ndarray,
        fixed_hf: np.ndarray,
    ) -> None:
        """Bring in the experts that learn from every sample. The held-out donors come last."""
        ridge = GeneRidge(
            self.panel.weights(DENSE), self.panel.penalty, fixed_hf.shape[1], target.y_nc.shape[1]
        )

        def add(is_added_n: np.ndarray) -> None:
            for rows, view, fixed_nf in inputs.read(adata, np.flatnonzero(is_added_n)):
                ridge.add(view.z_ng, fixed_nf, target.y_nc[rows])

        is_held_n = np.isin(donor_n, donor_n[self.held])
        add(~is_held_n)
        said = [expert.predict(z_hg, fixed_hf) for expert in ridge.experts().values()]
        self.held_out_hce = np.dstack([self.held_out_hce, *said])
        add(is_held_n)
        self._ridge, self.trusts = ridge, self.trusts | ALL_ROWS_TRUSTS


def inner_splits(y_n: np.ndarray, stratum_n: np.ndarray, donor_n: np.ndarray, seed: int) -> list[Split]:
    """Deal the donors to folds in order of stratum and target, so that each fold mirrors the whole.

    Only the first folds are used if they hold out enough to fit the blend's few numbers.
    """
    cell_n = np.unique(np.c_[stratum_n, y_n], axis=0, return_inverse=True)[1].ravel()
    return enough_splits(dealt_splits(cell_n, donor_n, _FOLDS, seed), _ENOUGH_HELD_OUT)


def _some_of_each(target: Target, most: int, seed: int) -> np.ndarray:
    """Return up to `most` rows, evenly spaced in the target's order, so that every class keeps its share."""
    order = np.lexsort((np.random.default_rng(seed).random(len(target.y_n)), target.y_n))
    return np.sort(order[np.linspace(0, len(order) - 1, min(most, len(order))).round().astype(int)])
