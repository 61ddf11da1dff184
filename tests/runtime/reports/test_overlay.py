from dataclasses import replace

import numpy as np

from mammo_infer.domain.geometry import Box
from mammo_infer.domain.image import Image
from mammo_infer.domain.result import Finding, Result
from mammo_infer.reports.overlay import draw_overlay

PICTURE = Image(np.random.default_rng(0).integers(256, size=(800, 600), dtype=np.uint8))
MARK = Finding(Box(200, 300, 100, 100), 0.8, 0.7, "suspicious")
RESULT = Result("a", "ok", probability=0.7, threshold=0.3, label="suspicious", findings=(MARK,))


def test_the_tissue_keeps_its_own_grey_inside_a_mark_and_around_it():
    drawn = draw_overlay(RESULT, PICTURE)[:800]
    changed = (drawn != PICTURE.pixels[..., None]).any(axis=2)
    assert changed[300, 200:300].all()
    assert not changed[303:397, 203:297].any()
    assert not np.delete(changed, np.s_[260:440], axis=0).any()


def test_the_caption_names_the_side_and_the_view():
    tags = [(None, None), ("left", None), ("left", "CC"), ("right", "CC"), ("left", "MLO")]
    drawn = [draw_overlay(replace(RESULT, side=side, view=view), PICTURE) for side, view in tags]
    assert len({each[800:].tobytes() for each in drawn}) == len(tags)
    assert len({each[:800].tobytes() for each in drawn}) == 1


def test_a_mark_lies_in_its_place_on_a_picture_that_was_decoded_at_half_size():
    doubled = replace(RESULT, findings=(replace(MARK, box=Box(400, 600, 200, 200)),))
    assert np.array_equal(
        draw_overlay(doubled, replace(PICTURE, full_shape=(1600, 1200))), draw_overlay(RESULT, PICTURE)
    )
