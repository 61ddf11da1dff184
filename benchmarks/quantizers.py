"""The stock post-training quantizers. Each takes a float network and samples, and returns its int8 network."""

import logging
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nncf
import numpy as np
import openvino
from onnxruntime import quantization
from tensorflow.lite.python.convert import mlir_quantize
from tensorflow.lite.python.optimize.calibrator import Calibrator

from mammo_export.int8.graph import Graph
from mammo_export.int8.simulation import Samples
from mammo_infer.engines import Network, litert, onnx


def one_by_one(samples: Samples) -> list[Samples]:
    count = len(next(iter(samples.values())))
    return [
        {name: np.ascontiguousarray(values[row, None], np.float32) for name, values in samples.items()}
        for row in range(count)
    ]


class SampleReader(quantization.CalibrationDataReader):
    def __init__(self, samples: Samples) -> None:
        self._rows = one_by_one(samples)
        self.set_range(0, len(self))

    def get_next(self) -> Samples | None:
        return next(self._waiting, None)

    def __len__(self) -> int:
        return len(self._rows)

    def set_range(self, start_index: int, end_index: int) -> None:
        self._waiting = iter(self._rows[start_index:end_index])


def tflite_ptq(graph: Graph, _onnx_file: bytes, samples: Samples) -> Network:
    """The two steps that `TFLiteConverter` takes when it is given a representative dataset."""
    calibrated = Calibrator(graph.to_bytes()).calibrate(
        lambda: ([sample[name] for name in graph.inputs] for sample in one_by_one(samples))
    )
    quantized = Graph(mlir_quantize(calibrated))
    quantized.rename(list(graph.inputs), list(graph.outputs))
    return litert.Engine(quantized.to_bytes(), 1)


def onnx_runtime(method: str, _graph: Graph, onnx_file: bytes, samples: Samples) -> Network:
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "float.onnx")).write_bytes(onnx_file)
        quantization.quant_pre_process(source, source, skip_symbolic_shape=True)
        quantization.quantize_static(
            source,
            made := Path(folder, "int8.onnx"),
            SampleReader(samples),
            per_channel=True,
            calibrate_method=quantization.CalibrationMethod[method],
            extra_options={"CalibStridedMinMax": 8},  # or it holds every value of every sample in memory
        )
        return onnx.Engine(made.read_bytes(), 1)


def nncf_ptq(_graph: Graph, onnx_file: bytes, samples: Samples) -> Network:
    nncf.set_log_level(logging.ERROR)
    core, rows = openvino.Core(), one_by_one(samples)
    has_attention = any(op.get_type_name() == "Softmax" for op in core.read_model(onnx_file).get_ops())
    model = nncf.quantize(
        core.read_model(onnx_file),
        nncf.Dataset(rows),
        preset=nncf.QuantizationPreset.MIXED,
        subset_size=len(rows),
        advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.DISABLE),
        model_type=nncf.ModelType.TRANSFORMER if has_attention else None,
    )
    # Rounded as in int8, but summed in float, as ONNX Runtime's are: without VNNI, both engines' sums overflow.
    compiled = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "LP_TRANSFORMS_MODE": False})

    def network(**inputs: np.ndarray) -> Samples:
        rows = [compiled(sample) for sample in one_by_one(inputs)]
        return {name: np.concatenate([row[name] for row in rows]) for each in compiled.outputs for name in each.names}

    return network


PEERS: dict[str, Callable[[Graph, bytes, Samples], Network]] = {
    "TFLite": tflite_ptq,
    "ONNX Runtime, min-max": partial(onnx_runtime, "MinMax"),
    "ONNX Runtime, percentile": partial(onnx_runtime, "Percentile"),
    "NNCF": nncf_ptq,
}
