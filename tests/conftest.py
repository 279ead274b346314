import os
from pathlib import Path

import pytest

from bulkrna.cohort.simulation import simulate

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Tests never reach a service, whatever the developer has set up.
os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", TABPFN_NO_BROWSER="1")


@pytest.fixture(scope="session")
def shared():
    """The folder of real cohorts and input files that lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the real data in ../shared")
    return SHARED


@pytest.fixture
def cohort():
    """90 simulated samples by 120 genes, with age, diagnosis, sex, tissue, study and donor."""
    return simulate(n_samples=90, n_genes=120, seed=0)
