"""The stages that make a dense finder, and what they learn from."""

import json

import numpy as np
import pytest

from mammo_export.data.plain_tissue import plain_boxes
from mammo_export.data.store import load_whole_images
from mammo_export.runner.recipe import check_recipe
from mammo_export.runner.recipe_files import Changes, read_recipe
from mammo_export.stages import STAGES
from mammo_export.training.blends import fit_blends
from mammo_export.training.dense_batches import DenseSampler
from mammo_export.training.scales import fit_scale
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.parts.classifier import Features
from mammo_infer.parts.dense_finder import Surroundings
from mammo_infer.preprocess.canvas import STRIDE


def expanded(**stages):
    return check_recipe(read_recipe("mammogram").changed(Changes(stages=stages)), "r", STAGES).expanded()


@pytest.fixture(scope="module")
def images(run):
    return load_whole_images(next((run / "stages").glob("views-*")), ["fit"])


def test_the_helpers_are_as_small_and_brief_as_the_finder():
    small = {"epochs": 5, "pretrained": False, "height": 64, "width": 48, "patch": 32}
    recipe = expanded(finder=small | {"backbone": "mobilenet_v2", "student_share": 2})
    trained = [recipe[f"finder-{name}"].settings for name in ("teacher-1", "teacher-2", "draft")]
    assert [each.model_dump(include=set(small)) for each in trained] == [small] * 3
    assert [each.backbone for each in trained] == ["efficientnet_b0", "efficientnet_b0", "mobilenet_v2"]
    assert len({each.seed for each in trained}) == 3
    assert set(recipe["finder"].inputs.values()) == {"views", "finder-draft", "finder-search", "finder-ensemble"}
    assert recipe["finder"].settings.epochs == 10


def test_a_teacher_with_the_finders_backbone_is_its_draft():
    recipe = expanded()
    assert recipe["finder"].inputs["start"] == recipe["finder-search"].inputs["finder"] == "finder-teacher-1"


@pytest.mark.parametrize("settings", [{"dense": False}, {"teachers": [], "time_share": 1}])
def test_a_finder_may_do_without_helpers(settings):
    assert [each.name for each in expanded(finder=settings).stages if "finder" in each.name] == [
        "finder",
        "finder-int8",
    ]


def test_no_folds_helper_sees_that_folds_patients():
    recipe = expanded(split={"folds": 2})
    behind, waiting = set(), ["finder@1"]
    while waiting:
        behind.add((stage := recipe[waiting.pop()]).name)
        assert stage.inputs["views"] == "views@1"
        waiting += [source for role, source in stage.inputs.items() if role != "views"]
    assert len(behind) == 5


@pytest.mark.parametrize("patch", [64, None])
def test_the_teachers_maps_move_with_the_picture_and_its_targets(images, patch):
    shape = (256, 160)

    def taught(image):
        """A teacher that knows where the mass is."""
        [box] = DenseSampler([image], shape)._canvas(0).boxes
        down, across = (np.indices(np.floor_divide(shape, STRIDE)) + 0.5) * STRIDE
        return np.dstack([across - box.centre[0], down - box.centre[1]]).astype(np.float32)

    batch = DenseSampler(images, shape, taught).draw(np.random.default_rng(0), 16, patch)
    on_the_mass = batch.heat == 1
    assert on_the_mass.sum() > 5
    from_targets, from_teacher = (np.hypot(*each[on_the_mass][:, :2].T) for each in (32 * batch.geometry, batch.taught))
    assert np.all((from_targets > 0.7 * from_teacher - 1) & (from_targets < 1.35 * from_teacher + 1))
    assert np.array_equal(batch.cancer.max(axis=(1, 2)) == 1, batch.malignant * batch.heat.max(axis=(1, 2)) == 1)


def test_plain_boxes_lie_on_the_breast_and_touch_no_mass(images):
    boxes = list(plain_boxes(images, 2, np.random.default_rng(0)))
    assert len(boxes) == 2 * len(images)
    for number, box in boxes:
        assert images[number].view().breast.touches(box.core)
        assert not any(box.intersection(mass.box).area for mass in images[number].masses)


def test_the_head_weighs_the_network_that_knows_and_a_crop_has_only_one():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=400).astype(float)

    def row(label, whole):
        around = Surroundings(0, rng.normal(-label), rng.normal(2 * label), 0, 0, 0) if whole else None
        return Features(rng.normal(0.5 * label), np.zeros(0), 0.1, NO_DESCRIPTORS, surroundings=around)

    blends = fit_blends([row(label, number % 2) for number, label in enumerate(labels)], labels)
    _, classifier, cancer, malignancy = blends["box"]
    assert malignancy > classifier > cancer == 0
    assert blends["crop"][2:] == blends["described box"][2:] == (0, 0)


def test_each_threshold_of_a_curve_flags_its_share_of_the_cancers():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=600).astype(float)
    scale = fit_scale(labels, logits := rng.normal(labels), 0.9)
    chances = np.array([scale.probability(each) for each in logits[labels > 0]])
    for asked in (0.05, 0.5, 0.83, 0.9, 1):
        assert asked <= np.mean(chances >= scale.at(asked).threshold) < asked + 0.01
    assert scale.at(0.9) == scale


def test_the_card_shows_each_step_and_what_each_sensitivity_costs(run):
    card, parts = (
        (run / "bundle/MODEL_CARD.md").read_text(),
        json.loads((run / "bundle/bundle.json").read_text())["parts"],
    )
    places = [card.index(f"| {name} |") for name in ("finder-teacher-1", "finder-ensemble", "finder")]
    assert places == sorted(places)
    assert f"({parts['calibration']['image']['curve'][94]:.2f})" in card.split("| 0.95 |")[1].splitlines()[0]
    assert [parts[slot]["kind"] for slot in ("view", "finder", "head")] == ["reduced", "dense", "context-trees"]
    assert parts["calibration"]["pooled"]
    assert min(parts["finder"]["layout"]["widths"].values()) < 32
