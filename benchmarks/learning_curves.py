"""How well a learning curve foretells the score with twice the samples, on real cohorts.

    python benchmarks/learning_curves.py

Each cohort's curve is drawn at an eighth, a quarter and half of its training samples, extended to all of
them, and set beside the score with all of them. Scores are AUROC or R².
"""

import argparse
import json

import numpy as np
import pandas as pd
from wide import add_arguments, cohorts

import bulkrna
from bulkrna.evaluation.learning_curve import extended
from bulkrna.evaluation.summary import resampled_lead

FEWEST_SAMPLES = 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_arguments(parser)
    parser.add_argument("--method", default="ridge")
    args = parser.parse_args()

    rows = {}
    for name, adata, *_ in cohorts(args):
        target, full = adata.uns["target"], adata.n_obs * (1 - 1 / adata.obs["fold"].nunique())
        sizes = [round(full / part) for part in (8, 4, 2) if full / part >= FEWEST_SAMPLES]
        task = "regression" if pd.api.types.is_numeric_dtype(adata.obs[target]) else "classification"
        options = {"task": task, "folds": "fold", "audit": False, "labelled": sizes}
        result = bulkrna.evaluate(adata, target, methods=[args.method], **options)
        whole, *points = (resampled_lead(result.cohort, run.scored, 0) for run in result.runs if run.finished)
        if len(points) < max(2, len(sizes)):
            continue
        score_b = extended(np.array(sizes), np.column_stack(points), result.cohort.lead_metric, 0)
        gain_b, gained = score_b - points[-1], whole[0] - points[-1][0]
        rows[name] = {
            "at_half": points[-1][0],
            "foretold": score_b[0],
            "measured": whole[0],
            "covered": np.nanquantile(score_b, 0.025) <= whole[0] <= np.nanquantile(score_b, 0.975),
            "gain_claimed": np.nanquantile(gain_b, 0.025) > 0,
            "gained": gained > 0,
        }
    table = pd.DataFrame(rows).T.astype(float)
    print(table.round(3).to_string())
    errors = table[["foretold", "at_half"]].sub(table["measured"], axis=0)
    summary = {
        "cohorts": len(table),
        "mean_error": errors["foretold"].abs().mean(),
        "bias": errors["foretold"].mean(),
        "mean_error_of_assuming_no_gain": errors["at_half"].abs().mean(),
        "covered": table["covered"].sum(),
        "gains_claimed": table["gain_claimed"].sum(),
        "of_them_real": table["gain_claimed"] @ table["gained"],
    }
    print(json.dumps({key: round(float(value), 3) for key, value in summary.items()}))


if __name__ == "__main__":
    main()
