"""Make tasks that did not guide `stack` from other labels of the real cohorts, and score the peers on them.

    python benchmarks/other_labels.py FOLDER
    python benchmarks/wide.py --data FOLDER

The folder gets copies of real data, so keep it out of the repository. Needs the `benchmarks` extra.
"""

import argparse
import json
import logging
from collections.abc import Iterator
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from folds import SHARED, within_studies
from geneicl_peer import geneicl_method
from wide import predictions

PEERS = ("ridge", "elastic_net", "xgboost", "random_forest", "geneicl")
COLUMNS = {
    "survival/aml_tcga": ["age"],
    "survival/breast_scanb": ["age", "grade", "her2"],
    "survival/glioma_tcga": ["age", "histology"],
    "survival/kidney_tcga": ["age", "stage"],
    "survival/glioma_arrays": ["histology"],
    "cancer_platelets": ["age", "sex"],
    "tb_blood": ["age"],
    "ibd_rectum": ["cd_location"],
}
# Here the label is whether a patient died before the median time to death.
OUTCOMES = ("aml_bullinger", "aml_tcga", "dlbcl_chop", "dlbcl_rchop", "kidney_tcga")
_FEWEST_IN_CLASS, _MOST_IN_TISSUE = 12, 200


Tasks = Iterator[tuple[str, AnnData, pd.Series]]


def other_columns(data: Path) -> Tasks:
    for path, columns in COLUMNS.items():
        adata = anndata.read_h5ad(data / f"{path}.h5ad")
        for column in columns:
            label = adata.obs[column]
            yield f"{Path(path).name}_{column}", adata, label if column == "age" else label.astype("string")


def early_deaths(data: Path) -> Tasks:
    for name in OUTCOMES:
        adata = anndata.read_h5ad(data / f"survival/{name}.h5ad")
        time, died = adata.obs["time"], adata.obs["event"].astype(bool)
        late = time > time[died].median()
        yield f"{name}_early", adata, late.map({True: "late", False: "early"}).where(late | died)


def ages_in_one_tissue(data: Path) -> Tasks:
    adata = anndata.read_h5ad(data / "age_tcga_paired.h5ad")
    for tissue in adata.obs["tissue"].value_counts().index[:5]:
        one = adata[adata.obs["tissue"] == tissue][:_MOST_IN_TISSUE]
        yield f"tissue_{tissue.split()[0].lower()}_age", one, one.obs["age"]


PARTS = {"columns": other_columns, "deaths": early_deaths, "tissues": ages_in_one_tissue}


def labelled(adata: AnnData, label: pd.Series) -> AnnData:
    is_number = pd.api.types.is_numeric_dtype(label)
    kept = label.notna() if is_number else label.groupby(label).transform("size") >= _FEWEST_IN_CLASS
    kept = kept.fillna(False).to_numpy(bool)
    obs = adata.obs.loc[kept, ["donor", "study", "fold"]].assign(label=np.array(label[kept].tolist()))
    return AnnData(adata.X[kept], obs, adata.var, {"unit": adata.uns["unit"], "target": "label"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, default=SHARED, help="the folder of real cohorts")
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=list(PARTS))
    parser.add_argument("--peers", nargs="+", default=PEERS, choices=PEERS)
    args = parser.parse_args()
    logging.getLogger("bulkrna").setLevel(logging.ERROR)
    args.folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for name, cohort, label in (task for part in args.parts for task in PARTS[part](args.data)):
        (adata := labelled(cohort, label)).write_h5ad(args.folder / f"{name}.h5ad")
        is_number = pd.api.types.is_numeric_dtype(label)
        for peer in args.peers:
            method = {"name": peer, "method": geneicl_method(is_number) if peer == "geneicl" else peer}
            score = within_studies(predictions(adata, method), adata.obs["study"])
            rows.append({"cohort": name, "peer": peer, "in_studies": round(score, 3)})
            print(*rows[-1].values(), flush=True)
        pd.DataFrame(rows).to_csv(args.folder / "peers.tsv", sep="\t", index=False)
    print(json.dumps(pd.DataFrame(rows).groupby("peer")["in_studies"].mean().round(3).to_dict()))


if __name__ == "__main__":
    main()
