import anndata
import numpy as np
import pytest

from bulkrna.cohort.units import check_unit, convertible, infer_unit
from bulkrna.errors import InputError


def test_each_kind_of_value_is_recognised(cohort):
    counts = cohort.X.astype(float)
    tpm = counts / counts.sum(axis=1, keepdims=True) * 1e6
    logs = np.log2(tpm + 1)
    assert infer_unit(counts) == "counts"
    assert infer_unit(counts * 100 + 0.5) == "counts"
    assert infer_unit(tpm) == "tpm"
    assert infer_unit(logs) == "log"
    assert infer_unit(np.log2(tpm / 2000 + 0.001) + 3) == "log"
    assert infer_unit((logs - logs.mean(axis=0)) / logs.std(axis=0)) == "zscore"


def test_negative_counts_are_refused(cohort):
    cohort.X[3, 4] = -1
    with pytest.raises(InputError, match="neither counts nor logs"):
        infer_unit(cohort.X)


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("age_blood", "counts"),
        ("ibd_rectum", "tpm"),
        ("age_tcga_paired", "log"),
        ("age_tcga_large", "zscore"),
    ],
)
def test_real_cohorts(shared, name, unit):
    assert infer_unit(anndata.read_h5ad(shared / "cohorts" / f"{name}.h5ad").X) == unit


def test_spellings():
    assert [check_unit(unit) for unit in ("TPM", "z-scores", "RPKM")] == ["tpm", "zscore", "fpkm"]
    with pytest.raises(InputError, match="Unknown unit 'reads'"):
        check_unit("reads")


def test_only_depth_and_known_bases_convert():
    assert convertible("counts", "cpm")
    assert convertible("log2", "ln")
    assert not convertible("counts", "tpm")
    assert not convertible("log", "log2")
