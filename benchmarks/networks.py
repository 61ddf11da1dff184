"""The networks alone, on each engine with one thread."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import openvino
from ai_edge_litert.interpreter import Interpreter

from mammo_export.int8.export import Int8Settings, quantize
from mammo_export.int8.float_graph import from_keras
from mammo_export.int8.graph import Graph, runs_whole_in_xnnpack
from mammo_export.int8.job import Job
from mammo_export.networks.backbones import build_backbone
from mammo_export.networks.framework import keras, tf
from mammo_export.runner.recipe_files import read_recipe
from mammo_infer.analysis.board.timing import Calls, interleaved
from mammo_infer.engines import litert, onnx
from mammo_infer.parts.bundle import Bundle
from mammo_infer.parts.classifier import FeatureSettings

OURS, LITERT_FLOAT, NASNET, TEACHER = "LiteRT int8", "LiteRT float", "NASNetMobile", "Keras teacher"


def time_networks(bundle: Bundle, scratch: Path, rounds: int) -> dict[str, dict[str, Any]]:
    """The teacher and NASNetMobile have random weights, which take the same time as trained ones."""
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    size = bundle.mass_parts["features"].settings(FeatureSettings).patch.size
    patches = np.random.default_rng(0).standard_normal((4, size, size, 1), np.float32)
    nasnet = build_backbone("nasnet_mobile", size, pretrained=False)
    exact = from_keras(keras.Model(nasnet.input, {"out": nasnet.output}), {"patch": patches.shape[1:]}, ["out"])
    job = Job(exact, lambda _rng, count: {"patch": patches[:count]}, samples=len(patches))
    quantize(job, Int8Settings(float_share=0)).write(scratch, NASNET)
    files = {file.stem: file for file in [*sorted(bundle.folder.glob("*.tflite")), scratch / f"{NASNET}.tflite"]}

    calls = {name: _engines(file) for name, file in files.items()}
    teacher = build_backbone(read_recipe("mammogram").stages["teacher"]["backbone"], size, pretrained=False)
    calls["classifier"][TEACHER] = partial(teacher.predict_on_batch, patches)
    return {
        name: {
            "float_share": Graph(file.read_bytes()).float_share(),
            "whole_in_xnnpack": runs_whole_in_xnnpack(file.read_bytes()),
            "ms": interleaved(calls[name], rounds, warm_up=2),
        }
        for name, file in files.items()
    }


def _engines(tflite: Path) -> Calls:
    content, rng = tflite.read_bytes(), np.random.default_rng(0)
    graph = Graph(content)
    graph.dequantize()
    exact = Interpreter(model_content=graph.to_bytes(), num_threads=1)
    exact.allocate_tensors()
    details = exact.get_input_details()
    inputs = {tensor["name"]: rng.random(tensor["shape"], np.float32) for tensor in details}

    def run_float() -> None:
        for tensor in details:
            exact.set_tensor(tensor["index"], inputs[tensor["name"]])
        exact.invoke()

    options = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    int8, float32 = (
        openvino.Core().compile_model(file, "CPU", options) for file in (tflite, tflite.with_suffix(".onnx"))
    )
    return {
        OURS: partial(litert.Engine(content, 1), **inputs),
        LITERT_FLOAT: run_float,
        "ONNX Runtime float": partial(onnx.Engine(tflite.with_suffix(".onnx").read_bytes(), 1), **inputs),
        "OpenVINO float": partial(float32, inputs),
        "OpenVINO int8": partial(int8, [(100 * values).astype(np.int8) for values in inputs.values()]),
    }
