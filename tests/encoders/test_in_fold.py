import pickle

import numpy as np
import pytest
import torch
import yaml
from sklearn.base import clone

from bulkrna import make_method
from bulkrna.encoders import PretrainInFold
from bulkrna.encoders.in_fold import objective_class
from bulkrna.errors import InputError
from bulkrna.training import in_memory
from tests.pretraining import ROOT, TINY


def tiny(objective="mgm", **settings):
    return PretrainInFold(objective, options=TINY, max_epochs=3, **settings)


@pytest.mark.parametrize("objective", ["mgm", "contrastive", "vae", "autoencoder"])
def test_a_seed_repeats_a_fit_that_is_silent_and_leaves_no_trace(
    objective, cohort, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    random_state = torch.get_rng_state()
    first = tiny(objective).fit(cohort[:70])
    assert torch.equal(torch.get_rng_state(), random_state)
    torch.rand(1)
    z = first.transform(cohort[70:])
    np.testing.assert_array_equal(clone(first).fit(cohort[:70]).transform(cohort[70:]), z)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).transform(cohort[70:]), z)
    assert not np.allclose(tiny(objective, seed=1).fit(cohort[:70]).transform(cohort[70:]), z)
    assert z.shape == (20, 8)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_early_stopping_keeps_the_given_groups_whole(cohort, monkeypatch):
    served, fit = [], in_memory.fit_in_memory
    monkeypatch.setattr(in_memory, "fit_in_memory", lambda *args: served.append(args[1]) or fit(*args))
    groups = np.arange(90) % 10
    tiny().fit(cohort.X, groups=groups)
    validation, training = (set(groups[served[0].rows(part)]) for part in ("validation", "train"))
    assert (len(validation), len(training)) == (1, 9)


def test_an_unknown_objective_is_refused(cohort):
    with pytest.raises(InputError, match="No objective 'simclr'"):
        tiny("simclr").fit(cohort)


@pytest.mark.parametrize("study", ["age", "ibd"])
def test_the_papers_configs_pretrain_as_the_paper_does(study):
    config = yaml.safe_load((ROOT / f"configs/paper/{study}.yaml").read_text(encoding="utf-8"))
    rows = [row for each in config["experiments"] for row in each["methods"] if "params" in row]
    encoders = [make_method(row["name"], "regression").set_params(**row["params"])[0] for row in rows]
    assert [encoder.objective for encoder in encoders] == ["mgm", "contrastive", "vae", "autoencoder"]
    for encoder in encoders:
        assert (encoder.n_genes, encoder.max_steps, encoder.patience) == (10_000, None, 15)
        module = objective_class(encoder.objective)(**encoder.options)
        assert (module.hidden, getattr(module, "sampling_seed", 0)) == ([1024, 768, 512], 0)
