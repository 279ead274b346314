import pytest

import bulkrna


@pytest.fixture(scope="package")
def halves():
    """A training cohort, and new donors from the same simulated population."""
    adata = bulkrna.simulate(900, 300, seed=2)
    new = (adata.obs["donor"].cat.codes % 3 > 0).to_numpy()
    return adata[~new].copy(), adata[new].copy()


@pytest.fixture(scope="package")
def clock(halves):
    return bulkrna.fit(halves[0], "age", method="ridge")


@pytest.fixture
def new(halves):
    return halves[1].copy()
