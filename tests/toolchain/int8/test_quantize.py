from dataclasses import replace

import numpy as np
import pytest
from int8_networks import job_of, pictures, quantized

from mammo_export.int8.equalize import equalize, rejoin_gates
from mammo_export.int8.export import to_tflite
from mammo_export.int8.extremes import measure_extremes
from mammo_export.int8.graph import Graph, Op, runs_whole_in_xnnpack
from mammo_export.int8.qat import distilled
from mammo_export.int8.ranges import RangeCosts
from mammo_export.int8.rounding import LayerInputs
from mammo_export.int8.simulation import Simulation
from mammo_export.networks.framework import keras, layers, tf
from mammo_export.training.loop import TrainingSettings
from mammo_infer.engines.litert import Engine

SEEN, UNSEEN = pictures(128), pictures(64, seed=1)


def answers(content, given=UNSEEN):
    return Engine(content, 1)(x=given)["y"]


def error(job, content):
    return np.abs(answers(content) - answers(job.exact.to_bytes())).mean()


def unchanged(shape, **_):
    return tf.eye(shape[-1])[None, None]


def uneven(activation):
    """Its channels differ thirty times in size, as BatchNorm leaves them, and the next layer makes up for that."""
    sizes = np.geomspace(0.1, 3, 16, dtype=np.float32)

    def sized(factors):
        return lambda shape, **_: keras.initializers.HeNormal(0)(shape) * factors

    def build(x):
        x = skip = layers.Conv2D(8, 3, padding="same")(x)
        x = activation(layers.Conv2D(16, 1, kernel_initializer=sized(sizes))(x))
        x = activation(layers.DepthwiseConv2D(3, padding="same", depthwise_initializer="he_normal")(x))
        x = layers.Conv2D(8, 1, kernel_initializer=sized(1 / sizes[:, None]))(x) + skip
        return layers.Dense(1)(layers.Flatten()(layers.MaxPool2D(3)(x)))

    return build


@pytest.mark.parametrize("activation", [tf.nn.relu, tf.nn.relu6, tf.nn.swish])
def test_the_error_is_far_below_that_of_tflites_own_quantizer(activation):
    from tensorflow.lite.python.convert import mlir_quantize
    from tensorflow.lite.python.optimize.calibrator import Calibrator

    job = job_of(uneven(activation), SEEN)
    stock = Graph(mlir_quantize(Calibrator(job.exact.to_bytes()).calibrate(lambda: ([each[None]] for each in SEEN))))
    stock.rename(["x"], ["y"])
    ours = to_tflite(quantized(job).mixed)
    assert runs_whole_in_xnnpack(ours)
    assert error(job, ours) < 0.6 * error(job, stock.to_bytes())


@pytest.mark.parametrize("activation", [tf.nn.relu, tf.nn.relu6, tf.nn.swish])
def test_equalizing_changes_no_answer(activation):
    exact = job_of(uneven(activation), SEEN).exact
    graph = exact.copy()
    equalize(graph, measure_extremes(Simulation(graph), {"x": SEEN}))
    assert graph.to_bytes() != exact.to_bytes()
    np.testing.assert_allclose(answers(graph.to_bytes(), SEEN), answers(exact.to_bytes(), SEEN), atol=1e-3)


def test_a_swish_network_can_get_its_own_weights_back():
    exact = job_of(uneven(tf.nn.swish), SEEN).exact
    graph = exact.copy()
    equalize(graph, measure_extremes(Simulation(graph), {"x": SEEN}))
    assert len(graph.ops) == len(exact.ops) + 2
    rejoin_gates(graph)
    [kernel] = [op.inputs[1] for op in exact.ops if exact.kind(op) == Op.DEPTHWISE_CONV_2D]
    np.testing.assert_allclose(graph.values(kernel), exact.values(kernel), rtol=1e-4)


def test_every_kernel_has_a_range_for_each_channel_and_the_batch_is_one():
    graph = Graph(to_tflite(quantized(job_of(uneven(tf.nn.relu6), SEEN)).integer))
    kernels = [op.inputs[1] for op in graph.ops if graph.kind(op) in (Op.CONV_2D, Op.DEPTHWISE_CONV_2D)]
    assert [len(set(graph.main.tensors[index].quantization.scale)) for index in kernels] == [8, 16, 16, 8]
    assert graph.shape(graph.inputs["x"])[0] == 1
    assert len({tensor.name for tensor in graph.main.tensors} - {None}) == len(graph.main.tensors)
    assert all(tensor.shapeSignature is None for tensor in graph.main.tensors)


def test_an_output_goes_beyond_any_that_calibration_saw():
    def build(x):
        return layers.Conv2D(1, 1, kernel_initializer="ones")(layers.Conv2D(4, 1, kernel_initializer=unchanged)(x))

    one_at_a_time = np.eye(4, dtype=np.float32)[:, None, None]
    content = to_tflite(quantized(job_of(build, one_at_a_time)).mixed)
    assert answers(content, np.ones((1, 1, 1, 4), np.float32)).item() == pytest.approx(4, abs=0.05)


@pytest.mark.parametrize(("slope", "high"), [(0, 25), (1, 100)])
def test_an_outlier_is_clipped_only_if_the_answer_does_not_depend_on_it(slope, high):
    values, slopes = np.random.default_rng(0).uniform(0, 20, (8, 100)), np.ones((8, 100))
    values[0, 0], slopes[0, 0] = 100, slope
    costs = RangeCosts(0, 100)
    costs.add(values, slopes)
    steps = costs.best()
    assert (127 - steps.zero) * steps.scale == pytest.approx(high, rel=0.2)


@pytest.mark.parametrize(
    "layer",
    [
        lambda x: layers.Conv2D(8, 3, 2, "same")(x),
        lambda x: layers.Conv2D(8, 3, dilation_rate=2, groups=2)(x),
        lambda x: layers.DepthwiseConv2D(5, padding="same", depth_multiplier=2)(x),
        lambda x: layers.Dense(8)(layers.Flatten()(x[:, :3, :3])),
    ],
)
def test_rounded_weights_leave_no_bias_and_less_error_than_the_nearest_steps(layer):
    given = pictures(200, channels=4) + 3
    graph = job_of(layer, given).exact
    [op], simulation = filter(graph.has_weights, graph.ops), Simulation(graph)
    values, inputs = simulation.run({"x": given}), LayerInputs(graph, op)
    inputs.add(values[op.inputs[0]].numpy(), 10**6, np.random.default_rng(0))
    rounded = inputs.rounded()
    ones = rounded._replace(steps=np.ones_like(rounded.steps)).kernel
    nearest = np.rint(graph.values(op.inputs[1]) / ones) * ones

    def errors(kernel, bias):
        changed = values | {op.inputs[1]: tf.constant(kernel[None]), op.inputs[2]: tf.constant(bias[None])}
        return (simulation.apply(op, changed)[0] - values[op.outputs[0]]).numpy().reshape(-1, 8)

    ours, plain = errors(rounded.kernel, rounded.bias), errors(nearest, graph.values(op.inputs[2]))
    assert np.abs(ours.mean(axis=0)).max() < 1e-5 < np.abs(plain.mean(axis=0)).max()
    assert ours.std(axis=0).mean() < 0.7 * plain.std(axis=0).mean()


def fine_detail(x):
    """Its first layer takes a small difference of neighbours, which rounding the input drowns."""
    edge = keras.initializers.Constant([[[[20]], [[-20]]]])
    x = layers.Conv2D(1, (1, 2), kernel_initializer=edge)(x)
    for _ in range(2):
        x = layers.Conv2D(32, 3, activation="relu")(x)
    return layers.Dense(1)(layers.Flatten()(x))


def test_the_layer_that_adds_most_error_is_named_and_kept_in_float():
    job = job_of(fine_detail, SEEN)
    result = quantized(job, float_share=0.05)
    worst = max(result.layers, key=lambda layer: layer["error"])
    assert (worst["operator"], worst["rounded"]) == ("INPUT", False)
    in_int8, mixed = to_tflite(result.integer), to_tflite(result.mixed)
    measured = np.sqrt(np.mean((answers(in_int8) - answers(job.exact.to_bytes())) ** 2))
    assert np.hypot.reduce([layer["error"] for layer in result.layers]) == pytest.approx(measured, rel=0.35)
    assert error(job, mixed) < error(job, in_int8) / 2
    assert Graph(mixed).float_share() < 0.05
    assert runs_whole_in_xnnpack(mixed)


def test_training_learns_the_float_answers_back_and_is_dropped_if_it_harms():
    job = job_of(uneven(tf.nn.relu), SEEN, epoch=64)
    plan = quantized(job, epochs=0).mixed
    off = {
        index: each._replace(bias=each.bias + 3 * plan.steps[index].scale) if index not in plan.in_float else each
        for index, each in plan.weights.items()
    }
    spoiled = replace(plan, weights=off)
    mended = distilled(spoiled, job, TrainingSettings(epochs=40, batch=16, learning_rate=2e-3), 0, None)
    assert error(job, to_tflite(mended)) < error(job, to_tflite(spoiled)) / 3
    assert to_tflite(quantized(job, epochs=1, learning_rate=1).mixed) == to_tflite(plan)


def test_dead_layers_and_channels_still_run_in_xnnpack():
    def build(x):
        faint = layers.Conv2D(4, 1, kernel_initializer=keras.initializers.Constant(1e-20), bias_initializer="ones")(x)
        dead = layers.Conv2D(4, 1, activation="relu", kernel_initializer="zeros")(x)
        joined = layers.Concatenate()([faint, dead * 0.5, tf.sigmoid(x), x])
        return layers.Dense(1)(layers.Flatten()(layers.Conv2D(2, 3)(joined + 1e-9 * dead[..., :1])))

    job = job_of(build, SEEN)
    assert error(job, to_tflite(quantized(job).mixed)) < 0.02


def test_a_sum_with_a_faint_term_runs_whole_in_xnnpack():
    def build(x):
        faint = layers.Conv2D(1, 3, padding="same", kernel_initializer=keras.initializers.Constant(1e-6))(x)
        return layers.Conv2D(1, 3)(x + faint)

    assert runs_whole_in_xnnpack(to_tflite(quantized(job_of(build, SEEN)).mixed))


def blur(stride):
    weights = keras.initializers.RandomUniform(-0.02, 0.04, seed=0)
    return layers.DepthwiseConv2D(7, stride, "same", depthwise_initializer=weights, bias_initializer=weights)


@pytest.mark.parametrize(
    "layer",
    [
        lambda x: layers.AveragePooling2D(3, 1, "same")(x),
        lambda x: layers.AveragePooling2D(3, 2, "same")(x),
        lambda x: layers.AveragePooling2D(3, 2, "valid")(x),
        lambda x: layers.AveragePooling2D(1, 2, "valid")(x),
        lambda x: layers.Concatenate()([layers.Rescaling(0.1 * n)(x) for n in range(1, 8)]),
        lambda x: blur(1)(x),
        lambda x: blur(2)(x),
    ],
)
def test_ops_rewritten_for_xnnpack_give_the_same_values(layer):
    def build(x):
        x = layer(layers.ReLU()(x))
        return layers.Conv2D(x.shape[-1], 1, kernel_initializer=unchanged)(x)

    values = np.random.default_rng(0).uniform(-1, 2, (16, 9, 8, 4)).astype(np.float32)
    job = job_of(build, values)
    content = to_tflite(quantized(job).mixed)
    assert runs_whole_in_xnnpack(content)
    np.testing.assert_allclose(answers(content, values), answers(job.exact.to_bytes(), values), atol=0.02)
