"""What the classifier learns from, besides its labels."""

import numpy as np
import pytest

from mammo_export.data.store import Lesion, load_false_alarms, load_images, load_lesions
from mammo_export.networks.framework import tf
from mammo_export.networks.input_settings import InputSettings
from mammo_export.stages import add_false_alarms
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.objective import side_loss
from mammo_export.training.targets import side_targets
from mammo_export.workspace.opening import open_bundle, stages_behind
from mammo_infer.domain.descriptors import MARGINS, SHAPES, Descriptors
from mammo_infer.preprocess.patches import INPUT_LIMIT, PatchSpec

ROLES = ["fit", "validation", "held-out"]


@pytest.fixture(scope="module")
def stages(run):
    return stages_behind(open_bundle(str(run)))


def test_a_descriptor_that_nobody_gave_teaches_nothing():
    [row] = side_targets([Lesion(None, None, True, Descriptors.parse(margins="spiculated", density=2, assessment=0))])
    assert row.tolist() == [*[-1] * len(SHAPES), *(term == "SPICULATED" for term in MARGINS), 1, 0, 0, 0, 0, 0]
    logits = tf.Variable(np.zeros(len(row), np.float32))
    with tf.GradientTape() as tape:
        loss = side_loss(logits, row.astype(np.float32))
    assert np.sign(tape.gradient(loss, logits)).tolist() == [{-1: 0, 0: 1, 1: -1}[target] for target in row]


def test_false_alarms_are_off_every_mass_and_count_as_no_lesion(stages, tmp_path):
    (views := tmp_path / stages["views"].name).symlink_to(stages["views"])
    (out := tmp_path / "alarms").mkdir()
    add_false_alarms.AddFalseAlarms(add_false_alarms.Settings(per_image=0.25)).run(out, views, stages["finder-int8"])
    marks = load_false_alarms(out, ROLES)
    assert len(marks) == round(0.25 * len(load_images(views, ROLES)))
    for mark in marks:
        assert mark.image.view().pixels.any()
        assert not mark.malignant
        assert not any(mark.box.intersection(mass.box).area for mass in mark.image.masses)
    assert [each.box for each in load_lesions(out, ROLES)] == [each.box for each in load_lesions(views, ROLES)]


def test_digital_patches_are_seeded_z_scores_that_differ_more_from_their_source(stages):
    lesions, spec = load_lesions(stages["views"], ["fit"]), PatchSpec(64, 1.8, [{"step": "nlm", "strength": 2}])

    def draw(augment):
        return LesionSampler(lesions, spec, InputSettings(augment=augment)).draw(np.random.default_rng(0), 300)[1]

    def spread_of_sharpness(patches):
        return np.log(np.abs(np.diff(patches, axis=1)).mean(axis=(1, 2, 3))).std()

    digital = draw("digital")
    assert np.array_equal(digital, draw("digital"))
    assert np.abs(digital).max() <= INPUT_LIMIT
    np.testing.assert_allclose(digital.std(axis=(1, 2, 3)), 1, atol=0.1)
    assert spread_of_sharpness(digital) > spread_of_sharpness(draw("varied"))
