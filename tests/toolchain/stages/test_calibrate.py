"""What counts when a bundle is calibrated again."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from bundles import needing_descriptors
from phantoms import phantom

from mammo_export.bundles.base import store_base
from mammo_export.data.cases import Case, save_cases
from mammo_export.data.store import load_images, load_lesions
from mammo_export.data.subjects import load_subjects
from mammo_export.data.views import ViewSettings
from mammo_export.stages.calibrate import Calibrate
from mammo_export.stages.views import MakeViews
from mammo_export.training.scales import CalibrationSettings
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.parts import load_stage_part
from mammo_infer import Box
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.parts.bundle import Bundle


def row(image, patient, label, box):
    return Case("", str(image), patient, label, Box(*box), None, NO_DESCRIPTORS, "held-out")


def drawn(folder, patient, label, crop=False):
    pixels, box = phantom(np.random.default_rng(patient), label == "malignant", 0 if label == "normal" else 90)
    path = folder / f"{patient}-{label}-{crop}.png"
    cv2.imwrite(str(path), pixels[150:250, 20:120] if crop else pixels)
    return row(path, str(patient), label, (0, 0, 100, 100) if crop else box)


def viewed(folder, cases, bundle="mammogram"):
    base, split, views = (folder / name for name in ("base", "split", "views"))
    for each in (base, split, views):
        each.mkdir()
    store_base(Bundle.open(bundle), base)
    save_cases(split, cases)
    MakeViews(ViewSettings()).run(views, split, base)
    return views


def calibrated(folder, cases, bundle="mammogram"):
    Calibrate(CalibrationSettings()).run(folder, viewed(folder, cases, bundle), folder / "base/features")
    return load_stage_part(folder)


@pytest.mark.parametrize("crop", [False, True])
@pytest.mark.parametrize("first_patient", [0, 10])
@pytest.mark.parametrize("benign", [0, 3])
def test_normal_rows_with_a_box_count(tmp_path, crop, first_patient, benign):
    masses = [drawn(tmp_path, number, "malignant" if number < 3 else "benign") for number in range(3 + benign)]
    normal = [drawn(tmp_path, first_patient + number, "normal", crop) for number in range(6 - benign)]
    assert calibrated(tmp_path, masses + normal).malignant_share == 0.3333
    assert sum(each.normal for each in load_lesions(tmp_path / "views", ["held-out"])) == crop * len(normal)


def test_a_box_around_a_whole_normal_breast_does_not_make_it_a_crop(model, png, breast, tmp_path):
    whole = row(png, "N", "normal", (0, 0, *breast.shape[::-1]))
    others = [drawn(tmp_path, 0, "malignant"), drawn(tmp_path, 1, "normal", crop=True)]
    images = load_images(viewed(tmp_path, [whole, *others]), ["held-out"])
    assert [image.is_crop for image in images] == [False, False, True]
    assert [subject.is_crop for subject in load_subjects(model, [whole, *others], {})[0]] == [False, False, True]


def test_a_classifier_that_needs_descriptors_is_not_calibrated_without_them(tmp_path):
    cases = [drawn(tmp_path, number, ("benign", "malignant")[number % 2]) for number in range(4)]
    cases[0] = replace(cases[0], descriptors=replace(NO_DESCRIPTORS, shape=("OVAL",)))
    with pytest.raises(DataError, match="needs a mass's descriptors"):
        calibrated(tmp_path, cases, needing_descriptors(tmp_path / "b", "recipe"))
