import pytest

from tests.prepare.patients import Patient, aligned


@pytest.fixture(scope="session")
def patient(tmp_path_factory):
    return Patient(tmp_path_factory.mktemp("patient"))


@pytest.fixture(scope="session")
def usual(patient):
    """The unaltered patient's alignment and crops."""
    return aligned(patient.subject)
