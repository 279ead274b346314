"""Pretrain configs/bulkformer.yaml, then impute genes that are hidden from the donors of a held-out fold.

The hidden genes are dropped from the held-out table, so they do not even count towards its depth.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.metrics import mean_squared_error

from bulkrna.encoders import load_encoder
from bulkrna.encoders.imputation import impute
from bulkrna.reading import read_cohort
from bulkrna.training.cli import train

ROOT = Path(__file__).resolve().parents[1]
HIDDEN_SHARES = (0.15, 0.4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        default=ROOT.parent / "shared/cohorts/age_blood.h5ad",
        help="a cohort whose obs['fold'] keeps donors whole; the first fold is held out",
    )
    cohort = read_cohort(parser.parse_args().data)
    held_out_n = (cohort.obs["fold"] == min(cohort.obs["fold"])).to_numpy()
    training, held_out = cohort[~held_out_n].copy(), cohort[held_out_n].copy()

    with tempfile.TemporaryDirectory() as folder:
        training.write_h5ad(f"{folder}/training.h5ad")
        began = time.perf_counter()
        places = [f"--data.path={folder}/training.h5ad", f"--trainer.default_root_dir={folder}/run"]
        train(["fit", f"--config={ROOT}/configs/bulkformer.yaml", *places, "--export.enabled=false"])
        figures = {"training_seconds": round(time.perf_counter() - began), "held_out": held_out.n_obs}
        encoder = load_encoder(f"{folder}/run")
    if (seen := encoder.seen(held_out)).donors:
        raise SystemExit(f"The folds do not keep donors whole. {seen}")

    normaliser = encoder.frozen.module().normaliser
    genes, training_ng = normaliser.get_feature_names_out(), normaliser.transform(training)
    for share in HIDDEN_SHARES:
        hidden_g = np.random.default_rng(0).permutation(len(genes)) < share * len(genes)
        actual_ng = normaliser.transform(held_out)[:, hidden_g]
        imputed_ng = impute(encoder, held_out[:, ~held_out.var_names.isin(genes[hidden_g])]).X
        ridge = RidgeCV(np.logspace(0, 5, 11)).fit(training_ng[:, ~hidden_g], training_ng[:, hidden_g])
        predictions = {
            "mean": np.broadcast_to(training_ng[:, hidden_g].mean(0), actual_ng.shape),
            "bulkformer": imputed_ng[:, hidden_g],
            "ridge": ridge.predict(imputed_ng[:, ~hidden_g]),
        }
        for name, predicted_ng in predictions.items():
            figures[f"{name}_mse_{share:.0%}"] = round(mean_squared_error(actual_ng, predicted_ng), 4)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
