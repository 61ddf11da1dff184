"""The dense finder's network, its faster twin for training, and its narrower forms."""

import numpy as np
import pytest

from mammo_export.networks.dense import MAPS, build_dense
from mammo_export.networks.devices import mixed_precision
from mammo_export.networks.framework import layers, start_afresh, tf
from mammo_export.networks.narrowing import Narrowing
from mammo_export.networks.settled import folded, settled
from mammo_export.networks.weights import inherit
from mammo_export.training.dense_loss import pooled
from mammo_infer.domain.geometry import Box, Mapping
from mammo_infer.domain.view import Breast, View
from mammo_infer.parts.dense_finder import Survey

CANVASES = np.random.default_rng(0).standard_normal((4, 64, 48, 1), np.float32)


def trained_a_little(trunk="mobilenet_v2", **options):
    """With statistics, gains and offsets that are not BatchNorm's defaults."""
    start_afresh(0)
    model, rng = build_dense(trunk, 3, height=64, width=48, **options), np.random.default_rng(0)
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.gamma.assign(rng.uniform(0.3, 1.5, layer.gamma.shape))
            layer.beta.assign(rng.normal(0, 0.3, layer.beta.shape))
            layer.momentum = 0.0
    model(CANVASES, training=True)
    return model


def assert_alike(first, second):
    for name in MAPS:
        np.testing.assert_allclose(first[name], second[name], atol=2e-3)
    assert np.ptp(first["heat"]) > 0.1


@pytest.mark.parametrize("trunk", ["mobilenet_v2", "efficientnet_b0"])
def test_folding_changes_no_answer(trunk):
    model = trained_a_little(trunk)
    assert_alike(folded(model)(CANVASES), model(CANVASES))


def test_the_settled_twin_trains_the_models_own_later_layers():
    model = trained_a_little()
    order, twin = [weight.name for weight in model.weights], settled(model, "blocks.2.1")
    assert_alike(twin(CANVASES), model(CANVASES))
    assert {id(each) for each in twin.trainable_variables} == {id(each) for each in model.trainable_variables}
    names = {each.name.partition("/")[0] for each in twin.trainable_variables}
    assert {"blocks.2.1.conv_pw", "blocks.2.1.bn1", "heat"} <= names
    assert not names & {"conv_stem", "blocks.2.0.conv_pwl"}
    model.trainable = True
    assert [weight.name for weight in model.weights] == order


@pytest.mark.parametrize("trunk", ["mobilenet_v2", "efficientnet_b0"])
def test_switching_channels_off_is_the_same_as_building_without_them(trunk):
    model, widths = trained_a_little(trunk), {"blocks.1.0": 8, "blocks.2.1": 0, "blocks.4.1": 20, "neck": 0}
    narrow = build_dense(trunk, 3, widths, 64, 48)
    inherit(narrow, model)
    Narrowing(model, model).switch_to(widths)
    assert narrow.count_params() < 0.8 * model.count_params()
    assert_alike(narrow(CANVASES), model(CANVASES))


@pytest.mark.parametrize("budget", [0.35, 0.6, 0.9])
def test_every_trial_fits_its_budget_and_can_be_built(budget):
    model, rng = trained_a_little(), np.random.default_rng(0)
    narrowing = Narrowing(model, model)
    low, high = np.transpose(narrowing.bounds)
    for point in [low, high, *rng.integers(low, high, (6, len(low)), endpoint=True)]:
        widths = narrowing.within(point, budget)
        assert narrowing.time_share(widths) <= budget
        assert all(widths[f"blocks.{stage}.0"] for stage in range(1, 5))
    assert narrowing.time_share(narrowing.within(high, budget)) > budget - 0.06


def test_training_pools_as_the_device_does():
    logits, frame = np.random.default_rng(0).normal(-3, 2, (1, 4, 3, 1)), Box(0, 0, 48, 64)
    view = View(
        CANVASES[0, ..., 0], Mapping(0, 0, 1, 1), frame, Breast(np.ones((64, 48), np.uint8), frame, False, 0, 1)
    )
    in_training = pooled(tf.constant(logits[..., 0], tf.float32), tf.ones((1, 4, 3)))
    assert float(in_training[0]) == pytest.approx(Survey(view, view.mapping, {"cancer": logits}).evidence, abs=1e-4)


def test_a_settled_network_trains_in_mixed_precision():
    with mixed_precision(True):
        twin = settled(build_dense("mobilenet_v2", 3), "blocks.2.1")
    with tf.GradientTape() as tape:
        maps = twin(CANVASES, training=True)
        loss = tf.reduce_sum(maps["heat"] ** 2)
    assert {each.dtype for each in maps.values()} == {tf.float32}
    assert np.any(tape.gradient(loss, twin.get_layer("neck.conv_pw").convolution.kernel))
