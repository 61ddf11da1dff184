"""Each operator that a model may have, through every form that it is turned into."""

import numpy as np
import pytest
from int8_networks import job_of, pictures, quantized

from mammo_export.int8.float_graph import prepared, to_tflite
from mammo_export.int8.simulation import Simulation
from mammo_export.networks.framework import layers, tf
from mammo_export.workspace.errors import OperatorError
from mammo_infer.engines import litert, onnx

V1 = tf.compat.v1.image
GROUPS = {
    "activations": lambda x: [
        *(each(x) for each in (tf.nn.elu, tf.nn.gelu, tf.nn.leaky_relu, tf.nn.relu, tf.nn.relu6, tf.tanh, tf.sigmoid)),
        *(each(x) for each in (tf.nn.softmax, tf.nn.log_softmax, layers.PReLU("ones", shared_axes=[1, 2]))),
        *(tf.nn.gelu(-x, True), x * tf.nn.relu6(x + 3) * (1 / 6), tf.math.l2_normalize(x, -1)),
        *(tf.minimum(tf.maximum(x, low), 1) for low in (0, -1)),
    ],
    "arithmetic": lambda x: [
        *(each(x) for each in (tf.abs, tf.negative, tf.square, lambda y: tf.exp(y / 4))),
        *(each(tf.abs(x) + 1) for each in (tf.sqrt, tf.math.rsqrt, tf.math.log, lambda y: y**1.5, lambda y: x / y)),
        *(each(x, x[:, :1]) for each in (tf.maximum, tf.minimum, tf.subtract, tf.math.squared_difference)),
        tf.add_n([x, x * 2, x * 3]),
        tf.where(x > 0, x, 0.5 * x),
        tf.sign(x) * x,
        tf.cast(x <= 0, tf.float32) * x,
    ],
    "shapes": lambda x: [
        *(tf.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], *how) for how in ((), ("REFLECT",), ("CONSTANT", 0.5))),
        *(tf.transpose(x, (0, 3, 1, 2)), x[:, ::2, 1], tf.slice(x, [0, 1, 1, 0], [-1, 2, -1, 2])),
        *(*tf.split(x, 2, -1), *tf.split(x, [1, 5], 1), tf.stack(tf.unstack(x, axis=3)[:2], 1)),
        *(
            tf.gather(x, [3, 0], axis=2),
            tf.tile(x, [1, 2, 1, 1]),
            tf.nn.space_to_depth(x, 2),
            tf.nn.depth_to_space(x, 2),
        ),
        tf.concat([tf.ones((1, 1, 6, 4)), x], 1),
    ],
    "windows": lambda x: [
        *(each(x, axes) for each in (tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_sum) for axes in (1, -1)),
        *(layers.MaxPool2D(3, 2, "same")(x), layers.AveragePooling2D(2)(x), layers.DepthwiseConv2D(3, 2)(x)),
        *(V1.resize_bilinear(x, (9, 9), half_pixel_centers=True), V1.resize_nearest_neighbor(x, (12, 12))),
        tf.matmul(x[:, 0], x[:, 1], transpose_b=True),
        layers.LayerNormalization()(layers.Dense(8)(x)),
        tf.reshape(layers.Dense(8, bias_initializer="ones")(tf.reshape(x, (-1, 12))), (-1, 96)),
    ],
}


@pytest.mark.parametrize("group", GROUPS)
def test_the_simulation_int8_and_onnx_all_follow_litert(group, tmp_path):
    def build(x):
        results = GROUPS[group](layers.Conv2D(4, 1)(x))
        return layers.Dense(16)(tf.concat([layers.Flatten()(each) for each in results], 1))

    given = pictures(64, 6, 4)
    job = job_of(build, given)
    wanted, simulation = litert.Engine(job.exact.to_bytes(), 1)(x=given)["y"], Simulation(job.exact)
    np.testing.assert_allclose(simulation.outputs(simulation.run({"x": given}))["y"], wanted, atol=1e-4)
    quantized(job, float_share=0.2).write(tmp_path, "net")
    for file in tmp_path.rglob("net.*"):
        engine = (onnx if file.suffix == ".onnx" else litert).Engine(file.read_bytes(), 1)
        assert np.abs(engine(x=given)["y"] - wanted).mean() < 0.05 * wanted.std(), file


@pytest.mark.parametrize(
    ("function", "name"), [(lambda x: tf.math.cumsum(x, 1), "CUMSUM"), (tf.linalg.det, "MatrixDeterminant")]
)
def test_an_operator_that_cannot_be_converted_is_named(function, name):
    content = to_tflite(tf.function(lambda x: function(x)).get_concrete_function(tf.TensorSpec((1, 3, 3))))
    with pytest.raises(OperatorError, match=name):
        prepared(content)
