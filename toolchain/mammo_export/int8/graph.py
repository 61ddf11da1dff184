"""A TFLite file as an object that can be inspected and rewritten."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils

Op = schema.BuiltinOperator
Type = schema.TensorType
Activation = schema.ActivationFunctionType
WEIGHTED = (Op.CONV_2D, Op.DEPTHWISE_CONV_2D, Op.FULLY_CONNECTED)
RECTIFIERS = {Op.RELU: Activation.RELU, Op.RELU6: Activation.RELU6}
_DTYPES = {
    Type.INT8: np.int8,
    Type.INT32: np.int32,
    Type.INT64: np.int64,
    Type.FLOAT32: np.float32,
    Type.BOOL: np.bool_,
}
_TYPES = {np.dtype(dtype): kind for kind, dtype in _DTYPES.items()}


class Graph:
    """An op is the schema's own object, and a tensor is known by its index."""

    def __init__(self, content: bytes) -> None:
        self.model = flatbuffer_utils.convert_bytearray_to_object(content)
        self.main = self.model.subgraphs[0]
        for op in self.ops:
            op.inputs, op.outputs = list(map(int, op.inputs)), list(map(int, op.outputs))

    def to_bytes(self) -> bytes:
        """Without the values and the kinds of op that are no longer used."""
        used = {index for op in self.ops for index in op.inputs}
        for index, tensor in enumerate(self.main.tensors):
            tensor.buffer = tensor.buffer if index in used else 0
        for number in {*range(len(self.model.buffers))} - {tensor.buffer for tensor in self.main.tensors}:
            self.model.buffers[number] = schema.BufferT()
        codes = sorted({op.opcodeIndex for op in self.ops})
        self.model.operatorCodes = [self.model.operatorCodes[number] for number in codes]
        for op in self.ops:
            op.opcodeIndex = codes.index(op.opcodeIndex)
        self.model.metadata = self.model.metadataBuffer = self.model.signatureDefs = None
        return bytes(flatbuffer_utils.convert_object_to_bytearray(self.model))

    def copy(self) -> "Graph":
        return copy.deepcopy(self)

    @property
    def ops(self) -> list[Any]:
        ops: list[Any] = self.main.operators or []
        return ops

    @property
    def inputs(self) -> dict[str, int]:
        return {self.name(index): int(index) for index in self.main.inputs}

    @property
    def outputs(self) -> dict[str, int]:
        return {self.name(index): int(index) for index in self.main.outputs}

    def kind(self, op: Any) -> int:
        code = self.model.operatorCodes[op.opcodeIndex]
        return int(max(code.builtinCode, code.deprecatedBuiltinCode))

    def kind_name(self, op: Any) -> str:
        return str(flatbuffer_utils.opcode_to_name(self.model, op.opcodeIndex))

    def name(self, index: int) -> str:
        name = self.main.tensors[index].name or ""
        return name.decode(errors="replace") if isinstance(name, bytes) else str(name)

    def shape(self, index: int) -> tuple[int, ...]:
        shape = self.main.tensors[index].shape
        return () if shape is None else tuple(map(int, shape))

    def is_float(self, index: int) -> bool:
        return index >= 0 and self.main.tensors[index].type == Type.FLOAT32

    def is_constant(self, index: int) -> bool:
        data = self.model.buffers[self.main.tensors[index].buffer].data
        return (data is not None and len(data) > 0) or 0 in self.shape(index)

    def has_weights(self, op: Any) -> bool:
        """Its inputs are then a map, a kernel and, perhaps, a bias."""
        return self.kind(op) in WEIGHTED and all(self.is_constant(index) for index in op.inputs[1:] if index >= 0)

    def maps(self, op: Any) -> list[int]:
        """The float tensors that it reads and makes, other than constants."""
        return [index for index in (*op.inputs, *op.outputs) if self.is_float(index) and not self.is_constant(index)]

    def makers(self) -> dict[int, Any]:
        return {index: op for op in self.ops for index in op.outputs}

    def readers(self, index: int) -> list[Any]:
        return [op for op in self.ops if index in op.inputs]

    def work(self, op: Any) -> int:
        """Its multiplications, or else the values that it handles."""
        made = self.shape(op.outputs[0])
        if self.kind(op) in WEIGHTED:
            return int(np.prod(made) * np.prod(self.shape(op.inputs[1])) // made[-1])
        if self.kind(op) == Op.BATCH_MATMUL:
            return int(np.prod(made) * self.shape(op.inputs[0])[-2 if op.builtinOptions.adjX else -1])
        return int(max(np.prod(self.shape(index)) for index in (*op.inputs[:1], *op.outputs)))

    def float_share(self) -> float:
        """Of the work of its layers with weights."""
        weighted = [op for op in self.ops if self.kind(op) in WEIGHTED]
        return sum(self.work(op) for op in weighted if self.is_float(op.outputs[0])) / sum(map(self.work, weighted))

    def rename(self, inputs: list[str], outputs: list[str]) -> None:
        """The converter drops the outputs' names, and gives the other tensors very long ones."""
        for index, tensor in enumerate(self.main.tensors):
            tensor.name = f"t{index}"
        for index, name in zip([*self.main.inputs, *self.main.outputs], [*inputs, *outputs], strict=True):
            self.main.tensors[index].name = name

    def cut(self, inputs: dict[str, int], outputs: dict[str, int]) -> None:
        """Keep only the ops between these tensors, which get these names."""
        needed, kept = set(outputs.values()), []
        for op in reversed(self.ops):
            if needed & set(op.outputs) - set(inputs.values()):
                needed |= set(op.inputs)
                kept.append(op)
        self.main.operators = kept[::-1]
        self.main.inputs, self.main.outputs = list(inputs.values()), list(outputs.values())
        for name, index in (inputs | outputs).items():
            self.main.tensors[index].name = name

    def new_op(self, kind: int, inputs: list[int], output: int, options: Any = None) -> Any:
        codes = self.model.operatorCodes
        if kind not in [code.builtinCode for code in codes]:
            codes.append(schema.OperatorCodeT(deprecatedBuiltinCode=kind, builtinCode=kind, version=1))
        return schema.OperatorT(
            opcodeIndex=[code.builtinCode for code in codes].index(kind),
            inputs=inputs,
            outputs=[output],
            builtinOptionsType=getattr(schema.BuiltinOptions, type(options).__name__[:-1]) if options else 0,
            builtinOptions=options,
        )

    def new_reshape(self, source: int, shape: tuple[int, ...]) -> Any:
        made = self.new_tensor_like(source)
        self.main.tensors[made].shape = list(shape)
        return self.new_op(Op.RESHAPE, [source, self.new_constant(np.array(shape, np.int32))], made)

    def values(self, index: int) -> np.ndarray:
        tensor = self.main.tensors[index]
        data = self.model.buffers[tensor.buffer].data
        return np.frombuffer(b"" if data is None else data, _DTYPES[tensor.type]).reshape(self.shape(index))

    def set_values(self, index: int, values: np.ndarray) -> None:
        tensor = self.main.tensors[index]
        values = values.astype(np.float32) if values.dtype.kind == "f" else values
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        tensor.shape, tensor.type, tensor.buffer = list(values.shape), _TYPES[values.dtype], len(self.model.buffers) - 1

    def set_steps(self, index: int, scale: Iterable[float], zero: int = 0, axis: int = 0) -> None:
        scales = np.array(scale, np.float32)
        self.main.tensors[index].quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=np.full(len(scales), zero, np.int64), quantizedDimension=axis
        )

    def weights(self) -> list[int]:
        """The int8 constants."""
        used = {index for op in self.ops for index in op.inputs if index >= 0}
        return [
            index for index in sorted(used) if self.main.tensors[index].type == Type.INT8 and self.is_constant(index)
        ]

    def real_values(self, index: int) -> np.ndarray:
        values, steps = self.values(index), self.main.tensors[index].quantization
        if steps is None or steps.scale is None:
            return values
        along = [-1 if axis == steps.quantizedDimension else 1 for axis in range(values.ndim)]
        return ((values - np.reshape(steps.zeroPoint, along)) * np.reshape(steps.scale, along)).astype(np.float32)

    def new_tensor_like(self, index: int, values: np.ndarray | None = None) -> int:
        made = self._added(copy.deepcopy(self.main.tensors[index]))
        if values is not None:
            self.set_values(made, values)
        return made

    def _added(self, tensor: schema.TensorT) -> int:
        tensor.name = f"t{(index := len(self.main.tensors))}"  # other tools need each to have its own
        self.main.tensors.append(tensor)
        return index

    def new_constant(self, values: np.ndarray, scale: float | None = None, channels: int = 1) -> int:
        """With `channels`, the scale is repeated along the last axis, as convolutions want."""
        self.set_values(index := self._added(schema.TensorT()), values)
        if scale:
            self.set_steps(index, [scale] * channels, axis=values.ndim - 1 if channels > 1 else 0)
        return index

    def dequantize(self) -> None:
        """Make it the float network that has the same weights."""
        for index, tensor in enumerate(self.main.tensors):
            if (steps := tensor.quantization) is None or steps.scale is None:
                continue
            if self.is_constant(index):
                self.set_values(index, self.real_values(index))
            tensor.type, tensor.quantization = Type.FLOAT32, None

        conversions = [op for op in self.ops if self.kind(op) in (Op.QUANTIZE, Op.DEQUANTIZE)]
        source: dict[int, int] = {}
        for op in conversions:
            source[op.outputs[0]] = source.get(op.inputs[0], op.inputs[0])
        for op in self.ops:
            op.inputs = [source.get(index, index) for index in op.inputs]
            if self.kind(op) == Op.FULLY_CONNECTED:
                op.builtinOptions.quantizedBiasType = Type.FLOAT32
        self.cut(self.inputs, {name: source.get(index, index) for name, index in self.outputs.items()})


def activation_of(op: Any) -> int:
    """The one that is fused into it."""
    return int(getattr(op.builtinOptions, "fusedActivationFunction", Activation.NONE))


def runs_whole_in_xnnpack(content: bytes) -> bool:
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    parts = [op for op in interpreter._get_ops_details() if op["op_name"] == "DELEGATE"]
    ends = {tensor["index"] for tensor in (*interpreter.get_input_details(), *interpreter.get_output_details())}
    return len(parts) == 1 and ends <= {*parts[0]["inputs"], *parts[0]["outputs"]}


def pads_a_maximum(graph: Graph, op: Any) -> bool:
    """With minus infinity or near it, as PyTorch's pooling does."""
    if graph.kind(op) != Op.PADV2 or not graph.is_constant(op.inputs[2]) or graph.values(op.inputs[2]).max() > -100:
        return False
    return all(graph.kind(each) == Op.MAX_POOL_2D for each in graph.readers(op.outputs[0]))
