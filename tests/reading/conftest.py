import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def counts():
    """Five genes by four samples."""
    values = [[10, 0, 1234, 7], [5, 25, 0, 1], [2000000, 3, 9, 80], [0, 0, 4, 6], [11, 12, 13, 14]]
    genes = pd.Index(["TP53", "ACTB", "GAPDH", "XIST", "BRCA1"], name="gene")
    return pd.DataFrame(values, index=genes, columns=["1001-A", "1002-A", "1003-B", "1004-B"])


@pytest.fixture
def write(tmp_path):
    """Write text to a file, exactly as given, and return its path."""

    def write(text, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def assert_holds():
    """Check a cohort against a table of genes by samples."""

    def assert_holds(adata, table):
        assert list(adata.obs_names) == list(table.columns)
        assert list(adata.var_names) == list(table.index)
        np.testing.assert_allclose(adata.to_df().to_numpy(), table.to_numpy().T, rtol=1e-6)

    return assert_holds
