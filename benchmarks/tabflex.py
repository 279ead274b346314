"""Show that TabFlex's time grows linearly with the number of training rows.

Each size fits on simulated rows and predicts a tenth as many more. `exponent` is the slope of log time
against log rows: 1 is linear, and full attention would approach 2.
"""

import argparse
import json
import time

import numpy as np
from sklearn.datasets import make_classification

from bulkrna.heads.tabflex import TabFlexClassifier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[6250, 12_500, 25_000, 50_000, 100_000])
    parser.add_argument("--columns", type=int, default=500)
    args = parser.parse_args()

    most = max(args.rows)
    x_ng, y_n = make_classification(
        most + most // 10,
        args.columns,
        n_informative=10,
        n_redundant=args.columns // 2,
        n_classes=3,
        n_clusters_per_class=1,
        random_state=0,
    )
    TabFlexClassifier().fit(x_ng[:100], y_n[:100]).predict(x_ng[:10])  # imports are not the model's time
    seconds, accuracies = [], []
    for n in args.rows:
        test = slice(most, most + n // 10)
        start = time.perf_counter()
        accuracies.append(round(TabFlexClassifier().fit(x_ng[:n], y_n[:n]).score(x_ng[test], y_n[test]), 3))
        seconds.append(round(time.perf_counter() - start, 2))
        print(f"{n:>8,} rows: {seconds[-1]:6.2f} s, accuracy {accuracies[-1]:.3f}", flush=True)
    exponent = round(np.polyfit(np.log(args.rows), np.log(seconds), 1)[0], 2)
    print(json.dumps({"rows": args.rows, "seconds": seconds, "accuracy": accuracies, "exponent": exponent}))


if __name__ == "__main__":
    main()
