"""A Keras network as int8 TFLite, and as ONNX with the same weights."""

from pathlib import Path

import numpy as np

from mammo_export.int8.graph import Graph, runs_whole_in_xnnpack
from mammo_export.int8.onnx import to_onnx
from mammo_export.int8.xnnpack import rewrite_loose_ops
from mammo_export.networks.framework import keras, tf
from mammo_export.workspace.errors import ExportError
from mammo_export.workspace.progress import say
from mammo_infer.engines.quiet import stderr_to


def export_network(
    model: keras.Model, outputs: list[str], samples: list[dict[str, np.ndarray]], out: Path, stem: str
) -> dict[str, str]:
    """Write both files, for inputs shaped and named like `samples`, and return their names by engine key."""
    files = {"tflite": f"{stem}.tflite", "onnx": f"{stem}.onnx"}
    with stderr_to(out / "converter.log"):
        graph = Graph(_to_int8(model, outputs, samples))
        if floats := graph.float_tensors():
            raise ExportError(f"{stem}: {floats} tensors stayed float; the network has a layer with no int8 form")
        graph.rename(list(samples[0]), outputs)
        (out / files["onnx"]).write_bytes(to_onnx(graph.to_bytes()))
        rewrite_loose_ops(graph)
        graph.rename(list(samples[0]), outputs)
        content = graph.to_bytes()
        whole = runs_whole_in_xnnpack(content)
    if not whole:
        say(f"  XNNPACK takes only part of the {stem}, so it will be slower than it could be")
    (out / files["tflite"]).write_bytes(content)
    return files


def _to_int8(model: keras.Model, outputs: list[str], samples: list[dict[str, np.ndarray]]) -> bytes:
    names = list(samples[0])

    @tf.function(input_signature=[tf.TensorSpec(samples[0][name].shape, name=name) for name in names], autograph=False)
    def forward(*inputs: tf.Tensor) -> list[tf.Tensor]:
        results = model(list(inputs), training=False)
        return [results[name] for name in outputs]

    # from_keras_model takes twenty times as long.
    converter = tf.lite.TFLiteConverter.from_concrete_functions([forward.get_concrete_function()])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    # Fills in the ranges that quantization-aware training left open, or all of them without it.
    converter.representative_dataset = lambda: ([sample[name] for name in names] for sample in samples)
    return bytes(converter.convert())
