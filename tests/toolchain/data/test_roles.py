import csv
from collections import Counter

import cv2
import numpy as np
import pytest

from mammo_export.data.cases import load_cases, read_cases, save_cases
from mammo_export.data.folds import patient_folds
from mammo_export.data.roles import Shares, assign_roles, check_no_overlap
from mammo_export.data.store import load_images
from mammo_export.data.views import ViewSettings
from mammo_export.evaluation.evaluate import evaluate_bundle
from mammo_export.stages.split import SplitPatients
from mammo_export.stages.views import MakeViews
from mammo_export.workspace.errors import DataError


@pytest.fixture
def cases(tmp_path):
    def make(rows, header="image,patient,label,split"):
        with (tmp_path / "m.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header.split(","), *rows])
        return read_cases([tmp_path / "m.csv"])

    return make


def cohort(count, *extra):
    return [[f"{n}{view}.png", f"P{n}", ("benign", "malignant")[n % 2], *extra] for n in range(count) for view in "ab"]


def test_a_fifth_is_locked_away_and_a_fifth_of_the_rest_held_out(cases):
    rows = cases(cohort(1000), "image,patient,label")
    roles = assign_roles(rows, Shares())
    expected = {"test": 200, "held-out": 160, "validation": 128, "fit": 512}
    assert Counter(roles.values()) == pytest.approx(expected, rel=0.1)
    assert roles == assign_roles(rows[::-1], Shares())
    assert roles != assign_roles(rows, Shares(seed=1))


def test_neither_more_data_nor_a_new_seed_moves_a_test_patient(cases):
    before = assign_roles(cases(cohort(100), "image,patient,label"), Shares())
    after = assign_roles(cases(cohort(150), "image,patient,label"), Shares(seed=1))
    assert all((role == "test") == (after[patient] == "test") for patient, role in before.items())


def test_a_copy_of_an_image_under_another_patient_is_an_error(cases, tmp_path):
    for name in ("7a.png", "copy.png"):
        (tmp_path / name).write_bytes(b"the same")
    with pytest.raises(DataError, match="or a copy of it, belongs to two patients"):
        assign_roles(cases([*cohort(60, "train"), ["copy.png", "T", "benign", "test"]]), Shares())


@pytest.mark.parametrize(("first", "second"), [("007", "7"), ("Site 1", "site\N{NO-BREAK SPACE}1")])
def test_what_a_spreadsheet_does_to_an_id_makes_no_second_patient(cases, first, second):
    with pytest.raises(DataError, match="is in both"):
        check_no_overlap(cases([["a.png", first, "benign", "train"], ["b.png", second, "benign", "test"]]))


def test_a_stated_split_is_obeyed(cases):
    roles = assign_roles(cases([*cohort(60, "train"), ["t.png", "T", "benign", "Test"]]), Shares())
    assert [patient for patient, role in roles.items() if role == "test"] == ["T"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["t.png", "p7", "benign", "test"], r"patient P7 is in both 'train' \(.*row 16\) and 'test' \(.*row 122\)"),
        (["7a.png", "T", "benign", "test"], "belongs to two patients"),
        (["t.png", "", "benign", "test"], "row 122: needs a 'patient'"),
        (["t.png", "T", "benign", ""], "row 122: 'split' is empty"),
    ],
)
def test_leaks_are_errors(cases, row, message):
    with pytest.raises(DataError, match=message):
        assign_roles(cases([*cohort(60, "train"), row]), Shares())


def test_evaluation_also_refuses_a_patient_on_both_sides(cases, tmp_path):
    cases([*cohort(2, "train"), ["t.png", "P1", "benign", "test"]])
    with pytest.raises(DataError, match="is in both"):
        evaluate_bundle("mammogram", [tmp_path / "m.csv"], tmp_path / "out", None)


def test_too_few_patients(cases):
    with pytest.raises(DataError, match="too few patients"):
        assign_roles(cases(cohort(10, "train")), Shares())


def test_test_rows_go_no_further_and_their_images_are_never_opened(cases, tmp_path):
    tested = ["absent.png", "T", "benign", "test", "L", "cc"]
    rows = cases([*cohort(60, "train"), tested], "image,patient,label,split,side,view")
    for case in rows[:-1]:
        case.files[0].write_text(case.image)
    save_cases(tmp_path, rows)
    (tmp_path / "out").mkdir()
    SplitPatients(Shares()).run(tmp_path / "out", tmp_path)
    assert {case.patient for case in load_cases(tmp_path / "out")} == {f"P{n}" for n in range(60)}
    [published] = read_cases([tmp_path / "out/publish/test.csv"])
    assert (published.patient, published.side, published.view) == ("T", "left", "CC")


def test_folds_keep_a_patient_together():
    patients = np.random.default_rng(0).integers(40, size=200).astype(str)
    folds = patient_folds(patients.tolist(), patients.astype(int) % 2, seed=0)
    assert sorted(np.concatenate([unseen for _, unseen in folds])) == list(range(200))
    assert all(set(patients[seen]).isdisjoint(patients[unseen]) for seen, unseen in folds)


def test_a_lesion_needs_a_box_or_a_mask_and_a_normal_needs_neither(cases, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.random.default_rng(0).integers(256, size=(400, 300), dtype=np.uint8))
    cv2.imwrite(str(tmp_path / "mask.png"), np.pad(np.full((20, 10), 255, np.uint8), ((50, 130), (30, 110))))

    def stored(*row):
        save_cases(tmp_path, cases([["a.png", "P", *row, "train"]], "image,patient,label,mask,split"))
        MakeViews(ViewSettings()).run(tmp_path, tmp_path)
        return [lesion.box for lesion in load_images(tmp_path, ["train"])[0].lesions]

    assert stored("benign", "mask.png") == [(60, 100, 20, 40)]
    assert stored("normal", "") == []
    with pytest.raises(DataError, match="row 2: a benign row needs a box or a mask"):
        stored("benign", "")
