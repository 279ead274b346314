import csv

import pytest

from bulkrna.reading.sources.characteristics import parse_characteristics
from bulkrna.reading.sources.tissues import merge_tissue


def test_every_labelled_string_is_read_right(shared):
    with (shared / "formats/characteristics.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert len(rows) == 86
    for row in rows:
        traits = parse_characteristics(row["text"].replace("\\t", "\t"))
        age = pytest.approx(float(row["age_years"]), abs=1e-4) if row["age_years"] else None
        assert traits[:3] == (age, row["sex"] or None, row["tissue"] or None), row["text"]


@pytest.mark.parametrize(
    ("text", "age"),
    [
        ("Age_years: 41", 41),
        ("age at blood draw (yrs): 70.5", 70.5),
        ("tissue: liver, age: 54", 54),
        ("age: 6 (months)", 0.5),
        ("age (years): 2,age (months): 26", 2),
        ("age: 1 year and 3 months", 1.25),
        ("age: 31,medium: fetal bovine serum", 31),
        ("age: 91 days,tissue: fetal heart", None),
        ("age: 20,developmental stage: fetus", None),
        ("age: 60 days,cell type: cortical organoid", None),
        ("age: 45 (mean)", None),
        ("age: 40,50", None),
        ("age: 40 50", None),
        ("age: -1", None),
        ("age of onset: 42", None),
        ("paternal age: 42", None),
    ],
)
def test_only_exact_ages_after_birth_are_read(text, age):
    assert parse_characteristics(text).age == age


def test_sex_is_the_donors_own():
    assert parse_characteristics("sex: F,gender: male").sex is None
    assert parse_characteristics("sex of partner: male").sex is None


def test_spellings_merge_and_different_tissues_do_not():
    groups = [
        ["Whole_Blood", "peripheral whole blood", "blood"],
        ["PBMCs", "Peripheral blood mononuclear cells (PBMC)"],
        ["liver", "Human liver tissue", "liver biopsy"],
        ["liver tumour", "liver tumors"],
        ["Muscle - Skeletal", "skeletal muscle"],
        ["cord blood"],
        ["CD4+ cells"],
        ["CD4- cells"],
        ["normal"],
    ]
    merged = [{merge_tissue(name) for name in group} for group in groups]
    assert [len(names) for names in merged] == [1] * len(groups)
    assert len(set.union(*merged)) == len(groups)
