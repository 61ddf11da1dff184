"""Real files, each with one trait that users have reported."""

import csv

import pytest

from mammo_infer import analyse

# A word of the true cause, for each that may be refused.
CAUSES = {
    "mg_magnified_by_distances.dcm": "magnification",
    "mg_post_biopsy.dcm": "biopsy",
    "mg_viewer_screenshot.png": "screenshot",
    "mg_sideways.png": "sideways",
    "heart.png": "organ",
}


def test_each_is_read_like_its_twin_or_refused_with_its_true_cause(data, subtests):
    folder = data / "awkward"
    cases = list(csv.DictReader((folder / "cases.csv").read_text().splitlines()))
    assert len(cases) >= 14
    for case in cases:
        with subtests.test(case["file"]):
            result = analyse(folder / case["file"])
            if case["file"] in CAUSES:
                assert case["expected"] != "same"
                assert (result.status, CAUSES[case["file"]] in result.reason) == ("refused", True)
            else:
                twin = analyse(folder / case["twin"])
                assert (case["expected"] != "refused", result.status, twin.status) == (True, "ok", "ok")
                assert result.probability == pytest.approx(twin.probability, abs=0.05)
