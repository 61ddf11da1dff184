"""Quantize a float network, and write it in each form that an engine or an accelerator takes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import Field

from mammo_export.int8.calibration import calibrated_plan
from mammo_export.int8.graph import runs_whole_in_xnnpack
from mammo_export.int8.integer_graph import integer_graph
from mammo_export.int8.job import Job
from mammo_export.int8.layer_errors import layer_table, measure_layer_errors
from mammo_export.int8.onnx import to_onnx
from mammo_export.int8.onnx_weights import as_qdq, stored_in_int8
from mammo_export.int8.plan import Plan
from mammo_export.int8.precision import TOLERABLE, with_worst_layers_in_float
from mammo_export.int8.qat import distilled
from mammo_export.int8.simulation import Samples, squared_error
from mammo_export.int8.xnnpack import rewrite_loose_ops
from mammo_export.training.loop import TrainingSettings
from mammo_export.workspace.contents import ACCELERATORS, LAYERS_FILE
from mammo_export.workspace.files import write_json
from mammo_export.workspace.progress import say
from mammo_export.workspace.settings import Added
from mammo_infer.engines.litert import Engine
from mammo_infer.engines.quiet import stderr_to


class Int8Settings(TrainingSettings):
    epochs: float = Field(default=20, ge=0)
    """Passes of quantization-aware training over the training examples. With 0, there is none."""
    float_share: Added[float] = Field(default=0.2, ge=0, le=1)
    """The most of the network's work that may stay in float, in the layers that would add most of the error."""
    tolerable: Added[float] = Field(default=TOLERABLE, ge=0)
    """Once the error is under this share of the outputs' spread, only layers that repay their time go to float."""
    frozen: Added[float] = Field(default=0, ge=0, lt=1)
    """The share of the layers, from the bottom, that don't train."""


@dataclass(frozen=True)
class Quantized:
    """`mixed` keeps its worst layers in float. `integer` keeps only those that have to be."""

    mixed: Plan
    integer: Plan
    layers: list[dict[str, object]]

    def write(self, out: Path, stem: str) -> dict[str, str]:
        """Returns the files' names by engine key. Their twins for accelerators lie in a subfolder."""
        files = {"tflite": f"{stem}.tflite", "onnx": f"{stem}.onnx"}
        (out / ACCELERATORS).mkdir(exist_ok=True)
        graph, content = integer_graph(self.mixed), to_tflite(self.mixed)
        with stderr_to(out / "converter.log"):
            in_float, is_whole = to_onnx(graph), runs_whole_in_xnnpack(content)
        if not is_whole:
            say(f"  XNNPACK takes only part of the {stem}, so it will be slower than it could be")
        (out / files["tflite"]).write_bytes(content)
        (out / files["onnx"]).write_bytes(stored_in_int8(in_float, graph))
        (out / ACCELERATORS / files["tflite"]).write_bytes(integer_graph(self.integer).to_bytes())
        (out / ACCELERATORS / files["onnx"]).write_bytes(as_qdq(in_float, graph))
        write_json(out / LAYERS_FILE, {"float_share": round(graph.float_share(), 4), "layers": self.layers})
        return files


def to_tflite(plan: Plan) -> bytes:
    graph = integer_graph(plan)
    rewrite_loose_ops(graph)
    return graph.to_bytes()


def quantize(job: Job, settings: Int8Settings, out: Path | None = None) -> Quantized:
    """Training keeps its checkpoint in `out`. What it learned is dropped if it does no better on fresh samples."""
    rng, count = np.random.default_rng(settings.seed), job.sample_count
    job.exact.rename(list(job.exact.inputs), list(job.exact.outputs))
    integer = calibrated_plan(job.exact, job.draw(rng, count), job.importance)
    errors = measure_layer_errors(integer, job.draw(rng, -(-count // 4)), job.importance)
    mixed = with_worst_layers_in_float(integer, errors, settings.float_share, settings.tolerable)
    if settings.steps(job.epoch):
        trained = distilled(mixed, job, settings, settings.frozen, out)
        mixed = min(mixed, trained, key=_error_meter(job, job.draw(rng, count)))
    return Quantized(mixed, integer, layer_table(mixed, errors))


def _error_meter(job: Job, samples: Samples) -> Callable[[Plan], float]:
    def answers(content: bytes) -> Samples:
        with stderr_to():
            return Engine(content, 1)(**samples)

    wanted = answers(job.exact.to_bytes())
    return lambda plan: float(squared_error(wanted, answers(to_tflite(plan)), job.importance))
