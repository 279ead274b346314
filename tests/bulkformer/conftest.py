import numpy as np
import pandas as pd
import pytest
import torch
from anndata import AnnData
from safetensors.torch import load_file

from bulkrna.genes.table import hgnc

FILES = {
    2025: ("Bulkformer_ckpt_epoch_29.pt", "G_gtex.pt", "G_gtex_weight.pt", "high_var_gene_list.pt"),
    2026: ("bulkformer_147M.pt", "G_tcga.pt", "G_tcga_weight.pt", "interested_gene_list.pt"),
}


@pytest.fixture(scope="session")
def genes():
    """96 real genes, with made-up lengths."""
    table = pd.DataFrame({"ensg_id": hgnc().ids, "symbol": hgnc().symbols})
    table = table[(table["ensg_id"] != "") & table["symbol"].str.isalnum()].iloc[::200][:96]
    return table.assign(length=np.arange(96) * 50 + 400).reset_index(drop=True)


@pytest.fixture
def published(shared, genes, tmp_path):
    """Makes a folder as the authors lay theirs out, from the reference weights. Returns it and its case."""

    def make(layout=2025):
        folder, source = tmp_path / str(layout), shared / "bulkformer" / str(layout)
        folder.mkdir()
        case = load_file(source / "case.safetensors") | {"pooled": list(range(0, 96, 3))}
        contents = (
            load_file(source / "weights.safetensors"),
            case["graph"],
            case["graph_weight"],
            case["pooled"],
        )
        for name, content in zip(FILES[layout], contents, strict=True):
            torch.save(content, folder / name)
        genes[["ensg_id"]].to_csv(folder / "bulkformer_gene_info.csv", index=False)
        genes[["ensg_id", "length"]].to_csv(folder / "gene_length_df.csv", index=False)
        return folder, case

    return make


@pytest.fixture
def counts(genes):
    """40 samples of those genes, which one hidden factor drives."""
    rng = np.random.default_rng(0)
    factor_n = rng.normal(size=40)
    x_ng = rng.poisson(np.exp(5 + np.outer(factor_n, rng.normal(size=96)) / 2)).astype(np.float32)
    obs = pd.DataFrame({"age": 50 + 10 * factor_n}, index=[f"s{n}" for n in range(40)])
    return AnnData(x_ng, obs=obs, var=pd.DataFrame(index=genes["ensg_id"].to_list()), uns={"unit": "counts"})
