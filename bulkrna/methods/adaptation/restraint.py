"""How much of a batch's shift to leave alone, because the fitted method reads the labels from it too."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.units import LINEAR_UNITS, convertible
from bulkrna.methods.adaptation.batch import Batch
from bulkrna.methods.adaptation.logs import from_logs
from bulkrna.methods.adaptation.reference import FEWEST_GENES_FOR_TRENDS

# Takes samples on the training genes, and returns a fitted method's predictions.
Answer = Callable[[AnnData], pd.DataFrame]

_PROBES = 24
# Squared changes in the output, over its variance between samples. Trust is halved at the first by a shift
# of random signs, and at the second by the real one, which holds the labels too. The third counts as none.
_UPSETTING, _IMPLAUSIBLE, _NO_CHANGE = 0.6, 2.0, 0.01
# A lab's mean age may be anything, and a prediction of it already leans towards the middle. Batches of
# classes are usually mixed, so there the method has less say: least, if it cannot take the batch as it is.
_MOST_FOR_NUMBERS, _MOST_FOR_CLASSES, _MOST_FOR_CLASSES_IF_CLEANED = 1.0, 0.7, 0.4
# So many labelled donors say as much as the method does.
_LABELS_AS_GOOD = 2


class Kept(NamedTuple):
    """A `share` of the correction gives way to this shift from the training mean, and to this slope."""

    share: float
    shift_g: np.ndarray
    slope: float


def what_to_keep(
    batch: Batch, rest_g: np.ndarray, label_g: np.ndarray, answer: Answer, n_labelled: int
) -> Kept:
    """Weigh the method's own reading of a batch by how well it bears the batch's shift.

    Args:
        rest_g: The shift of the batch's `used_g`, without the usual marks of a lab.
        label_g: The shift that the estimated labels account for.
    """
    reference, cleaned_g = batch.reference, np.zeros_like(batch.mean_g)
    if not batch.mean_is_informative:
        return Kept(0.0, cleaned_g, 1.0)
    cleaned_g[batch.used_g], whole_g = rest_g, np.nan_to_num(batch.mean_g - batch.anchor[0])
    probes, same_unit = _Probes(batch, answer), convertible(batch.unit, reference.unit_)
    has_classes, can_level = reference.levels_lk_ is not None, batch.used_g.sum() >= FEWEST_GENES_FOR_TRENDS

    if same_unit and batch.unit in LINEAR_UNITS:
        kept = Kept(_MOST_FOR_CLASSES, whole_g, 1.0)
        trust = _trust(probes.upset_by(whole_g), _UPSETTING)
    else:
        kept = Kept(_MOST_FOR_CLASSES_IF_CLEANED, cleaned_g, 1 / batch.gain)
        trust = _trust(probes.upset_by(cleaned_g), _UPSETTING)
        if has_classes and same_unit and can_level and probes.ignore_level():
            kept = Kept(_MOST_FOR_CLASSES, whole_g, 1.0)
            # A few samples' mean is mostly their own, whatever their lab.
            trust = max(trust, _trust(probes.gap(label_g), _IMPLAUSIBLE * (1 + _PROBES / batch.n_donors)))
    most = kept.share if has_classes else _MOST_FOR_NUMBERS
    return kept._replace(share=most * trust * _LABELS_AS_GOOD / (_LABELS_AS_GOOD + n_labelled))


def _trust(change: float, halved_at: float) -> float:
    return 1 / (1 + (change / halved_at) ** 4)


class _Probes:
    """Some of a batch's samples, as given and as centred on the training data, to ask the method about."""

    def __init__(self, batch: Batch, answer: Answer) -> None:
        some = np.linspace(0, len(batch.rows) - 1, _PROBES).round().astype(int)
        self.reference, self.answer, self.obs = (
            batch.reference,
            answer,
            batch.adata.obs.iloc[batch.rows[some]],
        )
        self.given_pg = batch.logs_ng[some]
        self.centred_pg = batch.anchor[0] + (self.given_pg - batch.mean_g) * batch.slope_g

    def upset_by(self, shift_g: np.ndarray) -> float:
        """Shifts of random signs cancel in a method that reads thousands of genes, but not in one of ten."""
        shift_pg = shift_g * np.random.default_rng(0).choice(
            np.array([-1, 1], np.float32), self.given_pg.shape
        )
        up_pk, down_pk = self._outputs(self.centred_pg + shift_pg, self.centred_pg - shift_pg)
        return _relative(np.square(up_pk - down_pk).mean(axis=0), up_pk + down_pk)

    def ignore_level(self) -> bool:
        """Say whether the method levels each sample itself, as one that is built for other platforms does."""
        raised_pk, plain_pk = self._outputs(self.centred_pg + 2, self.centred_pg)
        return _relative(np.square(raised_pk - plain_pk).mean(axis=0), plain_pk) < _NO_CHANGE

    def gap(self, label_g: np.ndarray) -> float:
        """Return how far the mean output for the samples as given is from that for them fully corrected."""
        given_pk, corrected_pk = self._outputs(self.given_pg, self.centred_pg + label_g)
        return _relative(np.square((given_pk - corrected_pk).mean(axis=0)), corrected_pk)

    def _outputs(self, one_pg: np.ndarray, other_pg: np.ndarray) -> list[np.ndarray]:
        x_ng = from_logs(np.vstack([one_pg, other_pg]), self.reference.unit_)
        table = self.answer(self.reference.made_up(x_ng, pd.concat([self.obs] * 2)))
        return np.split(np.nan_to_num(table.select_dtypes("number").to_numpy(float)), 2)


def _relative(square_k: np.ndarray, output_pk: np.ndarray) -> float:
    return float(square_k.sum() / (output_pk.var(axis=0).sum() + 1e-12))
