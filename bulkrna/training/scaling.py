"""From a corpus's matrices, in whatever units, to one normalised table."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.matrix import dense
from bulkrna.cohort.units import LINEAR_UNITS, LOG_FACTORS, convertible, unit_of
from bulkrna.features.gene_statistics import GeneStatistics
from bulkrna.features.normaliser import Normaliser
from bulkrna.genes import match_genes
from bulkrna.training.united import UnitedCorpus

# Enough for a gene's mean and spread.
_MOST_ROWS_TO_ADAPT = 1000


class ScaledCorpus:
    """Reads normalised rows, with NaN for what a matrix did not measure.

    A matrix whose unit does not convert to the normaliser's is scaled on its own rows, as a new cohort in
    that unit is when it is embedded.

    Args:
        normaliser: Fitted.
        training: The rows that statistics may come from. A matrix with none is scaled on all of its own.
    """

    def __init__(self, corpus: UnitedCorpus, normaliser: Any, training: np.ndarray) -> None:
        self.corpus, self.normaliser = corpus, normaliser
        self._genes = normaliser.get_feature_names_out()
        self._readers = []
        for number, matrix in enumerate(corpus.matrices):
            rows = training[corpus.matrix_n[training] == number]
            rows = rows if len(rows) > 1 else np.flatnonzero(corpus.matrix_n == number)
            _, _, sample = next(corpus.pieces(rows[:1]))
            if normaliser.adapted_to(sample) is not normaliser:
                _, _, sample = next(corpus.pieces(rows[:: -(-len(rows) // _MOST_ROWS_TO_ADAPT)]))
            self._readers.append(
                (normaliser.adapted_to(sample), match_genes(matrix.sheet.var_names, self._genes))
            )

    def read(self, rows: np.ndarray) -> np.ndarray:
        """Return float32 rows by the normaliser's genes."""
        x_ng = np.empty((len(rows), len(self._genes)), dtype=np.float32)
        for matrix, places, piece in self.corpus.pieces(rows):
            normaliser, column_g = self._readers[matrix]
            piece_ng = normaliser.transform(piece)
            if isinstance(normaliser, Normaliser):  # BulkFormer's has a mark of its own
                piece_ng[:, (column_g < 0) | (normaliser.columns_ < 0)] = np.nan
                if np.isnan(piece.X.sum()):
                    piece_ng[np.isnan(dense(piece.X)[:, column_g])] = np.nan
            x_ng[places] = piece_ng
        return x_ng


def fit_normaliser(normaliser: Any, corpus: UnitedCorpus, training: np.ndarray) -> Any:
    """Fit a normaliser on the training rows that are in, or convert to, the commonest unit."""
    if len(corpus.matrices) == 1:
        for chunk in corpus.chunks(training):
            normaliser.partial_fit(corpus.matrices[0].read(chunk))
        return normaliser
    if isinstance(normaliser, Normaliser):
        normaliser.set_params(genes=_choose_genes(corpus, training, normaliser.n_genes))
    units = [unit_of(matrix.sheet) for matrix in corpus.matrices]
    converts_mm = np.array([[convertible(unit, other) for other in units] for unit in units])
    commonest = np.argmax(converts_mm @ np.bincount(corpus.matrix_n[training], minlength=len(units)))
    rows = training[converts_mm[commonest][corpus.matrix_n[training]]]
    names = [corpus.matrices[matrix].sheet.var_names for matrix in np.unique(corpus.matrix_n[rows])]
    genes = names[0].append(names[1:]).unique()
    for chunk in corpus.chunks(rows):
        for _, _, piece in corpus.pieces(chunk):
            normaliser.partial_fit(_padded(piece, genes, units[commonest]))
    if isinstance(normaliser, Normaliser) and units[commonest] in LINEAR_UNITS:
        _standardise_again(ScaledCorpus(corpus, normaliser, training), rows)
    return normaliser


def _choose_genes(corpus: UnitedCorpus, training: np.ndarray, n_genes: int | None) -> list[str]:
    """Rank each matrix's expressed genes by variance, and add up the ranks over the samples."""
    merit_g = pd.Series(0.0, corpus.sheet.var_names)
    for matrix in np.unique(corpus.matrix_n[training]):
        rows, own = training[corpus.matrix_n[training] == matrix], Normaliser()
        for chunk in corpus.chunks(rows):
            own.partial_fit(next(corpus.pieces(chunk))[2])
        ranks = pd.Series(own.scale_, own.get_feature_names_out()).rank(pct=True)
        merit_g = merit_g.add(len(rows) * ranks.groupby(level=0).max(), fill_value=0)
    return list(merit_g[merit_g > 0].sort_values(ascending=False, kind="stable").index[:n_genes])


def _padded(piece: AnnData, genes: pd.Index, unit: str) -> AnnData:
    x_ng = np.full((piece.n_obs, len(genes)), np.nan, dtype=np.float32)
    x_ng[:, genes.get_indexer(piece.var_names)] = dense(piece.X)
    if unit in LOG_FACTORS:
        x_ng *= LOG_FACTORS[unit_of(piece)] / LOG_FACTORS[unit]
    return AnnData(x_ng, var=pd.DataFrame(index=genes), uns={"unit": unit})


def _standardise_again(scaled: ScaledCorpus, rows: np.ndarray) -> None:
    """Reading allows for the reads of a matrix's missing genes, which fitting could not yet know."""
    normaliser, statistics = scaled.normaliser, GeneStatistics(len(scaled.normaliser.mean_))
    for chunk in scaled.corpus.chunks(rows):
        statistics.add_logs(scaled.read(chunk))
    variance_g = statistics.variance()
    normaliser.mean_ += (statistics.mean_g * normaliser.scale_).astype(np.float32)
    normaliser.scale_ *= np.sqrt(np.where(variance_g > 0, variance_g, 1)).astype(np.float32)
