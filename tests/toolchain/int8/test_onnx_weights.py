import numpy as np
import onnx

from mammo_export.int8.convert import export_network
from mammo_export.int8.graph import Graph
from mammo_export.int8.qat import quantization_aware
from mammo_export.networks.framework import keras, layers
from mammo_infer.engines.onnx import Engine


def test_weights_whose_steps_stop_short_of_127_are_stored_in_int8(tmp_path):
    keras.utils.set_random_seed(0)
    source = keras.Input((8, 8, 16), name="x")
    filtered = layers.BatchNormalization()(layers.DepthwiseConv2D(3, use_bias=False)(source))
    model = keras.Model(source, {"y": layers.Conv2D(16, 1)(layers.ReLU()(filtered))})
    values = np.random.default_rng(0).uniform(-1, 1, (2, 8, 8, 16)).astype(np.float32)
    aware = quantization_aware(model, [values])
    aware(values, training=True)  # sets the weights' ranges
    export_network(aware, ["y"], [{"x": values}], tmp_path, "net")

    graph = Graph((tmp_path / "net.tflite").read_bytes())
    steps = [graph.values(index) for index in graph.weights()]
    assert min(np.abs(each).max(axis=(0, 1, 2)).min() for each in steps if each.shape == (1, 3, 3, 16)) < 120
    stored = map(onnx.numpy_helper.to_array, onnx.load(tmp_path / "net.onnx").graph.initializer)
    assert sorted(each.size for each in stored if each.dtype == np.int8) == [3 * 3 * 16, 16 * 16]
    answer = Engine((tmp_path / "net.onnx").read_bytes(), 1)(x=values)["y"]
    np.testing.assert_allclose(answer, model(values)["y"], atol=0.02)
