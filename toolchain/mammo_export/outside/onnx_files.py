"""Read an ONNX model, and convert it to float TFLite with onnx2tf."""

import contextlib
import copy
import io
import multiprocessing
import os
import tempfile
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import onnx.version_converter

from mammo_export.outside.inputs import Ending, InputShape, Size, check_one_output
from mammo_export.workspace.errors import ModelError, OperatorError
from mammo_infer.engines.onnx import onnxruntime
from mammo_infer.engines.quiet import stderr_to
from mammo_infer.parts.imported import PIXELS, SCORES

_RESHAPING = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
_PICKING = (*_RESHAPING, "Gather", "Slice")
_SQUASHING = {"Sigmoid": "sigmoid", "Softmax": "softmax", "LogSoftmax": "log-softmax"}
_HAS_GELU = 20  # the opset
# Known to convert. When a conversion fails further on, any other is the likely cause.
_USUAL = {
    *_RESHAPING,
    *_SQUASHING,
    *("Conv", "Gemm", "MatMul", "Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Concat", "Pad", "Slice", "Split", "Gather"),
    *("Relu", "Clip", "LeakyRelu", "PRelu", "Tanh", "HardSigmoid", "HardSwish", "Gelu", "Erf", "Transpose", "Constant"),
    *("MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "ReduceMean", "ReduceMax", "ReduceSum"),
    *("BatchNormalization", "LayerNormalization"),
}


def read_onnx(path: Path, size: Size | None) -> tuple[bytes, InputShape, Ending | None]:
    """In one file, for one picture of a fixed size, with its ends renamed and any last sigmoid or softmax left out."""
    try:
        model = onnx.load(path, "protobuf")
    except (onnx.checker.ValidationError, OSError) as error:
        raise ModelError(f"its weights are in another file, which must lie beside it ({error})") from error
    except Exception as error:  # protobuf's
        raise ModelError("not an ONNX, Keras or TFLite file, or a damaged one") from error
    graph = model.graph
    if not graph.node:
        raise ModelError("not an ONNX, Keras or TFLite file, or a damaged one")
    if custom := {
        node.op_type for node in graph.node if not onnx.defs.has(node.op_type, node.domain.removesuffix("ai.onnx"))
    } - {each.name for each in model.functions}:
        raise OperatorError(sorted(custom))
    if any("Quantize" in node.op_type for node in graph.node):
        raise ModelError("it is quantized already; give the float model that it was made from")
    stored = {each.name for each in graph.initializer}
    inputs = [each for each in graph.input if each.name not in stored]
    shape = InputShape.of(
        [[dim.dim_value if dim.dim_value > 0 else None for dim in each.type.tensor_type.shape.dim] for each in inputs],
        size,
    )
    if inputs[0].type.tensor_type.elem_type != onnx.TensorProto.FLOAT:
        raise ModelError("its input is not float32; export it in that precision")
    check_one_output(len(graph.output))

    fixed = _tensor(inputs[0].name, (1, *shape.of_one_sample)), _tensor(graph.output[0].name)
    for field in ("input", "output", "value_info"):
        graph.ClearField(field)
    graph.input.append(fixed[0])
    graph.output.append(fixed[1])
    model = onnx.load_from_string(_folded(model.SerializeToString()))
    [opset] = [each.version for each in model.opset_import if each.domain in ("", "ai.onnx")][:1]
    if opset < _HAS_GELU and any(node.op_type == "Erf" for node in model.graph.node):
        model = onnx.version_converter.convert_version(model, _HAS_GELU)  # so that folding makes one op of each GELU

    makers = {name: node for node in model.graph.node for name in node.output}
    node = makers.get(last := model.graph.output[0].name)
    while node and node.op_type in _PICKING:
        node = makers.get(node.input[0])
    if node and node.op_type in _SQUASHING:
        return _up_to(model, node.input[0]), shape, Ending(_SQUASHING[node.op_type], _up_to(model, last))
    return _up_to(model, last), shape, None


def _tensor(name: str, shape: tuple[int, ...] | None = None) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def _up_to(whole: onnx.ModelProto, scores: str) -> bytes:
    model = copy.deepcopy(whole)
    graph = model.graph
    renamed = {PIXELS: f"{PIXELS}/own", SCORES: f"{SCORES}/own", graph.input[0].name: PIXELS, scores: SCORES}
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [renamed.get(name, name) for name in names]
    graph.input[0].name = PIXELS
    for field in ("output", "value_info"):
        graph.ClearField(field)
    graph.output.append(_tensor(SCORES))
    return _folded(model.SerializeToString())


def _folded(content: bytes) -> bytes:
    """With shapes and BatchNorm worked out, which leaves the converter less to get wrong."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 4
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(folded := Path(folder, "folded.onnx"))
        try:
            onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's share no root
            raise ModelError(f"ONNX Runtime can't run it ({error})") from error
        return folded.read_bytes()


def unusual_operators(content: bytes) -> list[str]:
    return sorted({node.op_type for node in onnx.load_from_string(content).graph.node} - _USUAL)


def onnx_to_tflite(content: bytes, channels_first: bool) -> bytes:
    """With its channels last. In a process of its own, since onnx2tf reseeds and reconfigures TensorFlow for good."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(_converted, content, channels_first).result()
        except BrokenExecutor as error:
            raise ModelError("onnx2tf crashed as it converted it, perhaps for lack of memory") from error


def _converted(content: bytes, channels_first: bool) -> bytes:
    from mammo_export.int8.float_graph import to_tflite
    from mammo_export.networks.framework import tf

    model = onnx.load_from_string(content)
    for number, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}_{number}"
    # It would download photographs to try a colour network on.
    pictures = np.random.default_rng(0).random((1, 128, 128, 3), np.float32)
    with tempfile.TemporaryDirectory() as folder, stderr_to(), contextlib.redirect_stdout(io.StringIO()):
        os.chdir(folder)
        import onnx2tf

        if unknown := {node.op_type for node in model.graph.node if not find_spec(f"onnx2tf.ops.{node.op_type}")}:
            raise OperatorError(sorted(unknown))
        try:
            with mock.patch("onnx2tf.onnx2tf.download_test_image_data", return_value=pictures):
                network = onnx2tf.convert(
                    onnx_graph=onnx.shape_inference.infer_shapes(model),
                    keep_nwc_or_nhwc_or_ndhwc_input_names=None if channels_first else [PIXELS],
                    not_use_onnxsim=True,
                    not_use_opname_auto_generate=True,
                    replace_to_pseudo_operators=["erf"],
                    disable_model_save=True,
                    verbosity="error",
                )
            forward = tf.function(lambda pixels: network(pixels), autograph=False)
            return to_tflite(forward.get_concrete_function(tf.TensorSpec(network.input_shape)))
        except (Exception, SystemExit) as error:
            failed = [node.op_type for node in model.graph.node if node.name == getattr(error, "onnx_op_name", None)]
            if names := [name for name in failed or unusual_operators(content) if name not in _USUAL]:
                raise OperatorError(names) from None
            where = f" at a {failed[0]}" if failed else ""
            raise ModelError(f"onnx2tf can't convert it{where} ({str(error).strip()[:300]})") from None
