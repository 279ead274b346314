import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from bulkrna.cohort.metadata import find_columns, find_donors, resolve_column
from bulkrna.errors import InputError


def sheet(**columns):
    obs = pd.DataFrame(columns)
    return AnnData(obs=obs.set_axis(obs.index.astype(str)))


@pytest.mark.parametrize(
    "name",
    [
        *["donor", "Donor ID", "patient_id", "PatientID", "Patient.No", "patient #", "subject", "SUBJID"],
        *["USUBJID", "participant", "individual", "bcr_patient_barcode", "case_submitter_id", "id_patient"],
        *["patient id:ch1", "characteristics_ch1.2.patient", "submitted_subject_id", "pt_id", "Donors"],
        *[
            "Characteristics[individual]",
            "patient_id.x",
            "cases.submitter_id",
            "cases.case_id",
            "Patient_UID",
            "donor_x",
            "patient.1",
            "donor_id_anon",
            "Patient identifier (coded)",
        ],
    ],
)
def test_a_donor_column_is_found_however_it_is_spelled(name):
    assert find_columns(pd.DataFrame(columns=["age", name]), "donor") == [name]


@pytest.mark.parametrize(
    "name",
    [
        "donor_known",
        "patient_idh_status",
        "donor_sex",
        "patient_age",
        "subject status",
        "case",
        "age_of_donor",
        "sample_id",
        "n_donors",
        "inpatient",
    ],
)
def test_facts_about_a_donor_are_not_donors(name):
    assert find_columns(pd.DataFrame(columns=[name]), "donor") == []


def test_samples_without_a_donor_stand_alone():
    codes = find_donors(sheet(donor=["a", None, "A ", "unknown", "b", "unknown"])).codes
    assert pd.factorize(codes)[0].tolist() == [0, 1, 0, 2, 3, 4]


def test_samples_that_share_any_donor_column_stay_together():
    donors = find_donors(sheet(patient=["a", "a", "b", "c"], subject_id=[5, 6, 6, np.nan]))
    assert donors.columns == ("patient", "subject_id")
    assert pd.factorize(donors.codes)[0].tolist() == [0, 0, 0, 1]


def test_a_yes_or_no_column_is_not_a_name():
    assert find_donors(sheet(patient=["yes", "no", "yes"])).columns == ()


def test_the_group_can_be_named_stored_or_turned_off():
    adata = sheet(donor=["a", "a", "b"], series=["x", "y", "y"])
    assert find_donors(adata, "None").count == 3
    assert find_donors(adata, "Series").columns == ("series",)
    adata.uns["group"] = "series"
    assert find_donors(adata).count == 1


def test_a_missing_column_lists_the_nearest_first():
    with pytest.raises(
        InputError, match="No column 'diagnosys' for --target: choose from 'diagnosis', 'age'"
    ):
        resolve_column(pd.DataFrame(columns=["age", "diagnosis"]), "diagnosys", "--target")
