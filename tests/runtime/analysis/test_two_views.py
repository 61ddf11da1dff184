from dataclasses import replace

import pytest
from dicoms import write_dicom

from mammo_infer import Box, Finding, Result, combine_views
from mammo_infer.reports.summary import Summary

KNOWN = {"modality": "mammogram", "side": "left", "study": "s", "patient": "p", "label": "suspicious"}
CC, MLO = (Result("", "ok", view=view, probability=chance, **KNOWN) for view, chance in (("CC", 0.9), ("MLO", 0.5)))
GIVEN = (Finding(Box(0, 0, 9, 9), None, 0.5, "suspicious"),)


def summarized(*results):
    summary = Summary()
    for result in results:
        summary.add(result)
    return str(summary)


@pytest.mark.parametrize(
    "other", [{"side": "right"}, {"study": "t"}, {"patient": "q"}, {"modality": "ultrasound"}, {"findings": GIVEN}]
)
def test_views_that_are_not_of_one_breast_are_never_combined(other):
    assert combine_views([CC, replace(MLO, **other)]) is None
    assert combine_views([CC, MLO, replace(MLO, **other)]) is None
    assert "together" not in summarized(CC, replace(MLO, **other))
    assert "75% from CC and MLO together" in summarized(CC, MLO)


def test_what_the_tags_leave_out_is_no_obstacle():
    assert combine_views([CC, replace(MLO, side=None, study=None, patient=None)]) == 0.75
    assert combine_views([replace(each, findings=GIVEN) for each in (CC, MLO)]) == 0.75
    assert combine_views([CC, MLO, Result("", "refused", side="right", view="CC")]) == 0.75


@pytest.mark.parametrize(("tag", "others"), [("PatientID", {}), ("PatientName", {"PatientID": None})])
def test_patients_are_told_apart_by_their_tags_which_no_result_shows(model, breast, tmp_path, tag, others):
    def result(view, patient):
        tags = {"ViewPosition": view, "StudyInstanceUID": None, tag: patient, **others}
        return model.predict(write_dicom(tmp_path / "a.dcm", breast, **tags))

    first = result("CC", "SMITH1")
    assert combine_views([first, result("MLO", "SMITH1")]) == first.probability
    assert combine_views([first, result("MLO", "SMITH2")]) is None
    assert "SMITH" not in str(vars(first))
    assert first.patient not in f"{first!r} {first.to_dict()}"
