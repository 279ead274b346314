from dataclasses import replace

import numpy as np
import pytest

import bulkrna
from bulkrna.errors import InputError


@pytest.fixture(scope="module")
def cohorts():
    adata = bulkrna.simulate(240, 60, n_tissues=1, n_studies=1, seed=3)
    adata = adata[~adata.obs["donor"].duplicated().to_numpy()].copy()
    adata.obs["dx"] = np.resize(["PTB", "latent"], adata.n_obs)
    adata.X[::2, np.argsort(-adata.X.mean(axis=0))[5:8]] *= 6
    return adata[:80].copy(), adata[80:].copy()


@pytest.fixture(scope="module")
def panel(cohorts):
    return bulkrna.fit(cohorts[0], "dx", method="panel_4", positive="PTB", folds=3)


@pytest.fixture
def away(cohorts):
    return cohorts[1].copy()


@pytest.fixture
def delta_ct(panel, away):
    logs = np.log2(away[:, list(panel.genes["gene"])].to_df() + 1)
    return 3 + logs.mean() - logs


def test_delta_ct_is_not_guessed_and_backward_labels_are_refused(panel, away, delta_ct):
    for values in (delta_ct, delta_ct - 3, delta_ct + 10):
        with pytest.raises(InputError, match="delta Ct"):
            panel.adapt(values)
    cycles = bulkrna.read_cohort(delta_ct, unit="ct")
    cycles.obs["dx"] = away.obs["dx"][:10]
    assert np.mean(panel.adapt(cycles, "dx").predict(cycles)["p_PTB"][::2] > 0.5) > 0.8
    with pytest.raises(InputError, match="backwards"):
        panel.adapt(cycles, "dx", unit="log2")


def test_a_blank_well_is_flagged(panel, delta_ct):
    adapted = panel.adapt(delta_ct, unit="ct")
    row = bulkrna.predict(adapted, delta_ct, unit="ct")["unusual"].argmin()
    delta_ct.iloc[row, -1] = np.nan
    assert bulkrna.predict(adapted, delta_ct, unit="ct")["unusual"][row]


def test_cases_by_another_name_are_not_taken_for_controls(panel, away):
    away.obs["renamed"] = away.obs["dx"].replace("PTB", "TB")
    for use in (bulkrna.adapt, bulkrna.validate):
        with pytest.raises(InputError, match=r"does not know .?TB"):
            use(panel, away, "renamed")
    assert panel.adapt(away[1::2], "dx").card.adapted_on["labelled_donors"] == away.n_obs // 2
    away.obs["more"] = away.obs["dx"].replace("latent", "sarcoid")
    assert "sarcoid counted as not PTB" in " ".join(bulkrna.validate(panel, away, "more").warnings)


def test_a_shifted_clock_is_told_to_use_labels(clock, new, caplog):
    new.X = (new.X * np.random.default_rng(0).lognormal(0, 0.5, new.n_vars)).round().astype(np.float32)
    clock.predict(new)
    assert "label about ten" in caplog.text
    assert "can do harm" in repr(clock.adapt(new))
    caplog.clear()
    clock.predict(new[:3])
    assert "adapt(" not in caplog.text


def test_another_job_s_output_is_kept(panel, clock, new, away, tmp_path):
    out = tmp_path / "v.csv"
    bulkrna.predict(panel, away, out=out)
    with pytest.raises(InputError, match="overwrite"):
        bulkrna.predict(clock, new, out=out)
    other = replace(clock, card=replace(clock.card, target="bone_age"))
    bulkrna.validate(other, new[:40], "age", out=out, overwrite=True)
    with pytest.raises(InputError, match="model of age"):
        bulkrna.predict(clock, new, out=out)
    bulkrna.predict(other, new, out=out)
    for name in "ab":
        away.write_h5ad(tmp_path / f"{name}.h5ad")
    bulkrna.adapt(panel, tmp_path / "a.h5ad", out=tmp_path / "lab.model")
    with pytest.raises(InputError, match="adapted to this data"):
        bulkrna.adapt(panel, tmp_path / "b.h5ad", out=tmp_path / "lab.model")
