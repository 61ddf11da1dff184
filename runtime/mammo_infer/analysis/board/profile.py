"""A board's profile: how long each kind of layer takes on it, from which a host predicts any network's time."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Annotated, Literal

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from msgspec import Meta, Struct

from mammo_infer.analysis.board.drawn import draw_mammogram
from mammo_infer.analysis.board.timing import interleaved
from mammo_infer.domain.geometry import Box
from mammo_infer.parts.index import Size
from mammo_infer.preprocess.patches import PatchSpec
from mammo_infer.preprocess.steps import Step
from mammo_infer.preprocess.view import ViewSpec

_Milliseconds = Annotated[float, Meta(gt=0)]
_COPIES, _ROUNDS = 4, 9
_PATCH_SIZES = (64, 128)
_STEPS: dict[str, list[Step]] = {
    "": [],
    "nlm": [{"step": "nlm", "strength": 2}],
    "clahe": [{"step": "clahe", "clip": 2}],
}


class Layer(Struct, frozen=True, array_like=True):
    """`side` is that of its output. An `add` stands for any layer that handles each value once."""

    kind: Literal["pointwise", "convolution", "depthwise", "add"]
    side: Size
    inputs: Size
    outputs: Size
    kernel: Size = 1
    stride: Size = 1

    @property
    def weights(self) -> int:
        return (self.kind != "add") * self.kernel**2 * self.outputs * (1 if self.kind == "depthwise" else self.inputs)


class Profile(Struct, frozen=True):
    threads: Size
    layers: list[tuple[Layer, _Milliseconds, _Milliseconds]]  # in int8, and in float
    patches: list[tuple[str, Size, _Milliseconds]]  # cutting one of this size, with this step or none


_PROBES = [
    *(Layer("pointwise", *each) for each in ((32, 16, 96), (32, 32, 16), (16, 24, 144), (16, 144, 24), (16, 44, 44))),
    *(Layer("pointwise", *each) for each in ((8, 64, 384), (8, 384, 64), (4, 160, 960), (3, 576, 96), (1, 256, 128))),
    *(Layer("convolution", *each) for each in ((48, 1, 32, 3, 2), (24, 1, 32, 3, 2), (4, 64, 64, 3), (12, 16, 32, 3))),
    *(
        Layer("depthwise", side, width, width, 3, stride)
        for side, width, stride in ((40, 32, 1), (20, 96, 2), (8, 384, 1))
    ),
    *(Layer("depthwise", side, width, width, size) for side, width, size in ((3, 576, 3), (16, 44, 5), (4, 176, 5))),
    *(Layer("add", side, width, width) for side, width in ((48, 48), (16, 32), (4, 96))),
]


def measure_profile(threads: int) -> Profile:
    view = ViewSpec(1024, []).view(draw_mammogram())
    lesion = Box.around(*view.breast.box.centre, *[0.1 * view.breast.box.side] * 2)
    patches = [(step, size) for step in _STEPS for size in _PATCH_SIZES]
    calls: dict[Hashable, Callable[[], object]] = {
        (step, size): partial(PatchSpec(size, 1.8, _STEPS[step]).batch, view, lesion) for step, size in patches
    }
    for layer in _PROBES:
        for in_int8 in (True, False):
            interpreter = Interpreter(model_content=_probe(layer, in_int8), num_threads=threads)
            interpreter.allocate_tensors()
            source = interpreter.get_input_details()[0]
            interpreter.set_tensor(source["index"], np.ones(source["shape"], source["dtype"]))
            calls[layer, in_int8] = interpreter.invoke
    times = {name: max(each["median"], 1e-4) for name, each in interleaved(calls, _ROUNDS).items()}
    layers = [(layer, times[layer, True] / _COPIES, times[layer, False] / _COPIES) for layer in _PROBES]
    return Profile(threads, layers, [(step, size, times[step, size]) for step, size in patches])


def _probe(layer: Layer, in_int8: bool) -> bytes:
    """A TFLite network of a few copies of the layer, side by side, so that starting it hardly counts."""
    tensors, buffers = list[schema.TensorT](), [schema.BufferT()]

    def tensor(shape: list[int], is_constant: bool = False, is_bias: bool = False) -> int:
        dtype = ("int32" if is_bias else "int8") if in_int8 else "float32"
        made = schema.TensorT(shape=shape, type=getattr(schema.TensorType, dtype.upper()), name=f"t{len(tensors)}")
        if in_int8:
            count, axis = (layer.outputs, 3 * (layer.kind == "depthwise" and not is_bias)) if is_constant else (1, 0)
            scales = [0.01 if is_bias else 0.1] * count
            made.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=[0] * count, quantizedDimension=axis
            )
        if is_constant:
            # Each its own, or the engine would keep one copy of them.
            made.buffer = len(buffers)
            buffers.append(schema.BufferT(data=np.full(np.prod(shape), len(buffers), dtype).view(np.uint8)))
        tensors.append(made)
        return len(tensors) - 1

    window = {"strideW": layer.stride, "strideH": layer.stride}
    code, options, kernel = {
        "add": ("ADD", schema.AddOptionsT(), None),
        "depthwise": ("DEPTHWISE_CONV_2D", schema.DepthwiseConv2DOptionsT(depthMultiplier=1, **window), 1),
    }.get(layer.kind, ("CONV_2D", schema.Conv2DOptionsT(**window), layer.outputs))
    source, ops = tensor([1, *[layer.side * layer.stride] * 2, layer.inputs]), []
    for _ in range(_COPIES):
        others = [source]
        if kernel:
            others = [
                tensor([kernel, layer.kernel, layer.kernel, layer.inputs], True),
                tensor([layer.outputs], True, True),
            ]
        kind = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        made = tensor([1, layer.side, layer.side, layer.outputs])
        ops.append(schema.OperatorT(0, [source, *others], [made], builtinOptionsType=kind, builtinOptions=options))
    number = getattr(schema.BuiltinOperator, code)
    graph = schema.SubGraphT(tensors, [source], [op.outputs[0] for op in ops], ops)
    model = schema.ModelT(3, [schema.OperatorCodeT(number, builtinCode=number, version=1)], [graph], buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
