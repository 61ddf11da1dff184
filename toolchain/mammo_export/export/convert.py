"""A Keras network as int8 TFLite, and the same graph as ONNX."""

import tempfile
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from mammo_export.errors import ExportError
from mammo_export.networks.framework import keras, tf
from mammo_infer.quiet import stderr_to

_INTEGER_TYPES = {schema.TensorType.INT8, schema.TensorType.INT32}


def export_network(
    model: keras.Model, outputs: list[str], samples: list[dict[str, np.ndarray]], out: Path, stem: str
) -> dict[str, str]:
    """Write both files, for inputs shaped and named like `samples`, and return their names by engine key."""
    names = list(samples[0])

    @tf.function(input_signature=[tf.TensorSpec(samples[0][name].shape, name=name) for name in names], autograph=False)
    def forward(*inputs: tf.Tensor) -> list[tf.Tensor]:
        results = model(list(inputs), training=False)
        return [results[name] for name in outputs]

    def convert(edge_type: tf.DType) -> bytes:
        # from_keras_model takes twenty times as long.
        converter = tf.lite.TFLiteConverter.from_concrete_functions([forward.get_concrete_function()])
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = edge_type
        # Fills in the ranges that quantization-aware training left open, or all of them without it.
        converter.representative_dataset = lambda: ([sample[name] for name in names] for sample in samples)
        return _renamed(converter.convert(), names, outputs)

    files = {"tflite": f"{stem}.tflite", "onnx": f"{stem}.onnx"}
    with stderr_to(out / "converter.log"):
        content = convert(tf.int8)
        (out / files["onnx"]).write_bytes(_to_onnx(convert(tf.float32)))
    if floats := float_tensors(content):
        raise ExportError(f"{stem}: {floats} tensors stayed float; the network has a layer with no int8 form")
    (out / files["tflite"]).write_bytes(content)
    return files


def float_tensors(content: bytes) -> int:
    graph = flatbuffer_utils.convert_bytearray_to_object(content).subgraphs[0]
    used = {int(index) for op in graph.operators for index in (*op.inputs, *op.outputs) if index >= 0}
    return sum(graph.tensors[index].type not in _INTEGER_TYPES for index in used)


def _renamed(content: bytes, inputs: list[str], outputs: list[str]) -> bytes:
    """The converter drops the outputs' names, and gives the other tensors very long ones."""
    model = flatbuffer_utils.convert_bytearray_to_object(content)
    graph = model.subgraphs[0]
    for index, tensor in enumerate(graph.tensors):
        tensor.name = f"t{index}"
    for index, name in zip([*graph.inputs, *graph.outputs], [*inputs, *outputs], strict=True):
        graph.tensors[index].name = name
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _to_onnx(content: bytes) -> bytes:
    import tf2onnx

    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "network.tflite")
        source.write_bytes(content)
        model, _ = tf2onnx.convert.from_tflite(str(source), opset=17)
    model.graph.name, model.graph.doc_string = "network", ""  # both held the temporary path
    return bytes(model.SerializeToString())
