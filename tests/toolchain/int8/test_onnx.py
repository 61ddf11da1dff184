import numpy as np
import onnx
import onnxruntime
import tensorflow as tf
import tf_keras as keras

from mammo_export.int8.onnx import to_onnx


def test_one_cell_maps_leave_no_idle_reshape():
    x = inputs = keras.Input((2, 2, 3), batch_size=4)
    x = keras.layers.Conv2D(8, 2)(x)
    for _ in range(3):
        wide = keras.layers.ReLU(6)(keras.layers.Conv2D(16, 1)(x))
        x += keras.layers.Conv2D(8, 1)(keras.layers.ReLU(6)(keras.layers.DepthwiseConv2D(3, padding="same")(wide)))
    network = keras.Model(inputs, x)
    batch = np.random.default_rng(0).normal(size=(4, 2, 2, 3)).astype(np.float32)
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], lambda: [[batch]]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    content = to_onnx(converter.convert())

    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(content)).graph
    shapes = {each.name: each.type for each in (*graph.input, *graph.value_info, *graph.output)}
    reshapes = [node for node in graph.node if node.op_type == "Reshape"]
    assert not [node for node in reshapes if shapes[node.input[0]] == shapes[node.output[0]]]
    [answer] = onnxruntime.InferenceSession(content).run(None, {graph.input[0].name: batch})
    np.testing.assert_allclose(answer, network(batch), atol=0.1)
