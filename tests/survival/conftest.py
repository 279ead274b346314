import pytest

from tests.patients import simulated_patients


@pytest.fixture(scope="session")
def patients():
    return simulated_patients(260, 150)
