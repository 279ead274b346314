import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from anndata import AnnData
from scipy import sparse

from bulkrna.cohort.simulation import simulate
from bulkrna.errors import InputError
from bulkrna.features import streamed_axes
from bulkrna.features.normaliser import Normaliser
from bulkrna.modules.mgm import MaskedGeneModelling
from bulkrna.training import batches, corpus
from bulkrna.training.batches import Batches
from bulkrna.training.cli import TrainingCLI
from bulkrna.training.data import AnnDataModule
from bulkrna.training.parts import PARTS
from tests.pretraining import TINY, saved, train


def trainer(rank=0, world=1, epoch=0, **more):
    return SimpleNamespace(
        global_rank=rank, world_size=world, current_epoch=epoch, is_global_zero=True, **more
    )


def set_up(path, **options):
    data, module = AnnDataModule(str(path), **options), MaskedGeneModelling(**TINY)
    data.trainer = trainer(lightning_module=module, strategy=SimpleNamespace(root_device="cpu"))
    data.setup("fit")
    return data, module


def test_no_donor_spans_parts_and_held_out_donors_are_unseen_even_where_unlabelled(cohort, tmp_path):
    cohort.obs.loc[cohort.obs["donor"].duplicated(), "age"] = np.nan
    data, module = set_up(saved(cohort, tmp_path / "c.h5ad"), target="age")
    assert cohort.obs.assign(part=data.part).groupby("donor", observed=True)["part"].nunique().max() == 1
    assert all(len(data.rows(part)) for part in PARTS[:3])
    np.testing.assert_array_equal(module.provenance.seen_donors(cohort), data.part != "held_out")


def test_donors_that_no_heading_names_do_not_span_the_held_out_part():
    cohort = simulate(n_samples=90, n_genes=200)
    cohort.obs = cohort.obs.rename(columns={"donor": "x"})
    data = AnnDataModule(cohort, target="age")
    data.setup("fit")
    assert cohort.obs.assign(part=data.part).groupby("x", observed=True)["part"].nunique().max() == 1


def test_statistics_come_from_the_training_part_alone(cohort, tmp_path):
    data, module = set_up(saved(cohort, tmp_path / "c.h5ad"), target="diagnosis", n_genes=50)
    expected = Normaliser(n_genes=50).fit(cohort[data.rows("train")])
    np.testing.assert_allclose(module.normaliser.transform(cohort), expected.transform(cohort), atol=1e-5)


def test_an_excluded_cohorts_donors_are_left_out_under_other_sample_names(cohort, tmp_path):
    other = cohort[::9].copy()
    other.obs_names = [f"another_{number}" for number in range(other.n_obs)]
    path = saved(cohort, tmp_path / "c.h5ad")
    data, module = set_up(path, exclude=str(saved(other, tmp_path / "o.h5ad")), target="age")
    np.testing.assert_array_equal(data.part == "excluded", cohort.obs["donor"].isin(other.obs["donor"]))
    assert not module.provenance.seen_donors(other).any()
    with pytest.raises(InputError, match="leaves no sample"):
        set_up(path, exclude=[str(path)])


@pytest.mark.filterwarnings("ignore:Writing zarr")
@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_streamed_batches_hold_every_training_row_once_with_the_right_values(
    cohort, tmp_path, monkeypatch, suffix, layout
):
    monkeypatch.setattr(batches, "BUFFER_ROWS", 24)
    monkeypatch.setattr(corpus, "CHUNK_VALUES", 20 * cohort.n_vars)
    monkeypatch.setattr(corpus, "MOST_VALUES_IN_MEMORY", 1000)
    stored = AnnData(layout(cohort.X), cohort.obs, cohort.var)  # the unit is left to be inferred
    data, _ = set_up(saved(stored, tmp_path / f"c{suffix}"), batch_size=8)
    x, rows = map(torch.cat, zip(*data.train_dataloader(), strict=True))
    assert data.corpus.streamed
    assert sorted(rows.tolist()) == data.rows("train").tolist() != rows.tolist()
    expected = Normaliser().fit(cohort[data.rows("train")]).transform(cohort)
    np.testing.assert_allclose(x, expected[rows], atol=1e-4)


def test_a_matrix_stored_by_gene_is_not_streamed(cohort, tmp_path):
    cohort.X = sparse.csc_matrix(cohort.X)
    with pytest.raises(InputError, match="save it as CSR or dense"):
        set_up(saved(cohort, tmp_path / "c.h5ad"), stream=True)


def test_peak_memory_of_a_streamed_run_stays_flat_when_the_file_grows_tenfold(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BUFFER_ROWS", 64)
    monkeypatch.setattr(corpus, "CHUNK_VALUES", 64 * 8000)
    monkeypatch.setattr(streamed_axes, "ROWS_HELD", 32)
    monkeypatch.setattr(TrainingCLI, "before_fit", lambda _: tracemalloc.start(), raising=False)
    peaks = []
    for n_samples in (150, 1500):
        values = np.random.default_rng(0).random((n_samples, 8000), dtype=np.float32)
        path = saved(AnnData(values, uns={"unit": "log2"}), tmp_path / f"{n_samples}.h5ad")
        try:
            assert train(path, tmp_path / str(n_samples), "--data.stream=true", epochs=1) == 0
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert peaks[1] - peaks[0] < values.nbytes / 10


@pytest.mark.parametrize("streamed", [False, True])
def test_processes_get_distinct_rows_in_batches_of_equal_size_that_change_each_epoch(streamed):
    def plan(rank, epoch):
        loader = Batches(np.arange(101), torch.from_numpy, 16, trainer(rank, 3, epoch), 0, streamed)
        return [batch.row_n.tolist() for batch in loader]

    plans = [plan(rank, 0) for rank in range(3)]
    assert [[len(rows) for rows in each] for each in plans] == [[11, 11, 11]] * 3
    assert len(np.unique(plans)) == 99
    assert plan(0, 0) == plans[0] != plan(0, 1)


def test_no_training_batch_holds_a_single_sample():
    assert [len(batch.row_n) for batch in Batches(np.arange(5), torch.from_numpy, 2, trainer(), 0)] == [3, 2]
