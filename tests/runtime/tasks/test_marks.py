"""A flagged image shows a flagged mark, and a dense finder's marks add up to its answer."""

import numpy as np
import pytest
from msgspec import structs

from mammo_infer.domain.geometry import Box, Mapping
from mammo_infer.domain.view import Breast, View
from mammo_infer.parts.calibration import Calibration, Scale
from mammo_infer.parts.dense_finder import Survey
from mammo_infer.parts.finder import Candidate
from mammo_infer.tasks.verdict import of_candidates, of_survey

SAME, FRAME = Mapping(0, 0, 1, 1), Box(0, 0, 320, 320)
POOLED = Calibration(image=Scale(threshold=0.3), pooled=True)


def view_with(mask):
    return View(np.zeros((320, 320), np.uint16), SAME, FRAME, Breast(mask, FRAME, False, 0, 1))


VIEW = view_with(np.ones((320, 320), np.uint8))


def survey(*peaks, view=VIEW):
    """Each peak is a row, a column, and the logits of a mass and of a cancer there."""
    rows, columns = np.indices((20, 20))
    maps = dict(
        zip(
            ("heat", "cancer", "malignancy"),
            np.tile(-9 - (rows + columns)[..., None] / 100, (3, 1, 1, 1, 1)),
            strict=True,
        )
    )
    for row, column, heat, cancer in peaks:
        maps["heat"][0, row, column], maps["cancer"][0, row, column] = heat, cancer
    return Survey(view, SAME, maps | {"boxes": np.zeros((1, 20, 20, 4))})


def flagged_marks(verdict):
    return [each for each in verdict.findings if each.label == "suspicious"]


def test_a_dense_finders_image_is_flagged_exactly_when_a_listed_mark_is():
    rng, labels = np.random.default_rng(0), set()
    for _ in range(60):
        peaks = [(*rng.integers(20, size=2), *rng.normal(-1.5, 1.2, 2)) for _ in range(rng.integers(5))]
        verdict = of_survey(survey(*peaks), POOLED, None)
        assert (verdict.label == "suspicious") == bool(flagged_marks(verdict))
        assert all((each.label == "suspicious") == (each.probability >= 0.3) for each in verdict.findings)
        assert max(each.probability for each in of_survey(survey(*peaks), POOLED, 0).findings) == verdict.probability
        labels.add(verdict.label)
    assert len(labels) == 3


def test_two_weak_marks_together_flag_the_image_and_the_stronger_one():
    first, second = (3, 3, 2, -1.3), (15, 15, 1, -1.0)
    assert [of_survey(survey(each), POOLED, None).label for each in (first, second)] == ["likely benign"] * 2
    [mark] = flagged_marks(of_survey(survey(first, second), POOLED, None))
    assert mark.box.contains(15.5 * 16, 15.5 * 16)


def test_the_answer_hardly_moves_as_the_lead_passes_between_two_marks():
    before, after = (of_survey(survey((3, 3, 2, 0), (15, 15, 1, lead)), POOLED, None) for lead in (-0.01, 0.01))
    assert 0 < after.probability - before.probability < 0.005
    assert [each.probability for each in after.findings] == pytest.approx(
        [each.probability for each in before.findings], abs=0.01
    )


def test_a_film_label_beside_the_breast_counts_for_nothing():
    view = view_with((np.indices((320, 320))[1] < 160).astype(np.uint8))
    assert survey((3, 17, 5, 5), view=view).evidence == survey(view=view).evidence


def test_a_box_is_told_apart_from_the_other_marks():
    seen = survey((3, 3, 2, 1), (15, 15, 2, -2))
    first, second, plain = (seen.around(Box.around(16 * at + 8, 16 * at + 8, 8, 8)) for at in (3, 15, 9))
    assert (first.elsewhere, second.elsewhere) == pytest.approx((-2, 1), abs=0.01)
    assert first.cancer > second.cancer > plain.cancer
    assert (first.depth, second.height) == pytest.approx((3.5 / 20, 15.5 / 20))


@pytest.mark.parametrize("score", [0.1, 0.9])
def test_a_classified_mark_that_flags_its_image_is_flagged_too(score):
    calibration = Calibration(mass=Scale(threshold=0.9), image=Scale(threshold=0.05))
    candidates = [Candidate(Box(10, 10, 30, 30), score)]
    verdict = of_candidates(VIEW, candidates, lambda _box: 0, calibration, None)
    assert (verdict.label, len(flagged_marks(verdict))) == ("suspicious", 1)
    unflagged = structs.replace(calibration, image=Scale(threshold=0.9))
    assert not flagged_marks(of_candidates(VIEW, candidates, lambda _box: 0, unflagged, None))
