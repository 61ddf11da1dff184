"""A TFLite file as an object that can be inspected and rewritten."""

import copy
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils

Op = schema.BuiltinOperator
Type = schema.TensorType
_DTYPES = {Type.INT8: np.int8, Type.INT32: np.int32}


class Graph:
    def __init__(self, content: bytes) -> None:
        self.model = flatbuffer_utils.convert_bytearray_to_object(content)
        self.main = self.model.subgraphs[0]

    def to_bytes(self) -> bytes:
        return bytes(flatbuffer_utils.convert_object_to_bytearray(self.model))

    def kind(self, op: Any) -> int:
        code = self.model.operatorCodes[op.opcodeIndex]
        return int(max(code.builtinCode, code.deprecatedBuiltinCode))

    def float_tensors(self) -> int:
        used = {int(index) for op in self.main.operators for index in (*op.inputs, *op.outputs) if index >= 0}
        return sum(self.main.tensors[index].type not in _DTYPES for index in used)

    def rename(self, inputs: list[str], outputs: list[str]) -> None:
        """The converter drops the outputs' names, and gives the other tensors very long ones."""
        for index, tensor in enumerate(self.main.tensors):
            tensor.name = f"t{index}"
        for index, name in zip([*self.main.inputs, *self.main.outputs], [*inputs, *outputs], strict=True):
            self.main.tensors[index].name = name

    def cut(self, inputs: dict[str, int], outputs: dict[str, int]) -> None:
        """Keep only the ops between these tensors."""
        needed, kept = set(outputs.values()), []
        for op in reversed(self.main.operators):
            if needed & set(op.outputs) - set(inputs.values()):
                needed |= set(op.inputs)
                kept.append(op)
        self.main.operators = kept[::-1]
        self.main.inputs, self.main.outputs = list(inputs.values()), list(outputs.values())
        self.rename(list(inputs), list(outputs))

    def new_op(self, kind: int, inputs: list[int], output: int, options: Any) -> Any:
        codes = self.model.operatorCodes
        if kind not in [code.builtinCode for code in codes]:
            codes.append(schema.OperatorCodeT(deprecatedBuiltinCode=kind, builtinCode=kind, version=3))
        return schema.OperatorT(
            opcodeIndex=[code.builtinCode for code in codes].index(kind),
            inputs=inputs,
            outputs=[output],
            builtinOptionsType=getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T")),
            builtinOptions=options,
        )

    def values(self, index: int) -> np.ndarray:
        tensor = self.main.tensors[index]
        return np.frombuffer(bytes(self.model.buffers[tensor.buffer].data), _DTYPES[tensor.type]).reshape(tensor.shape)

    def weights(self) -> list[int]:
        """The int8 constants."""
        return [
            index
            for index, tensor in enumerate(self.main.tensors)
            if tensor.type == Type.INT8 and self.model.buffers[tensor.buffer].data is not None
        ]

    def real_values(self, index: int) -> np.ndarray:
        values, steps = self.values(index), self.main.tensors[index].quantization
        along = [-1 if axis == steps.quantizedDimension else 1 for axis in range(values.ndim)]
        return ((values - np.reshape(steps.zeroPoint, along)) * np.reshape(steps.scale, along)).astype(np.float32)

    def new_tensor_like(self, index: int, values: np.ndarray | None = None) -> int:
        tensor = copy.deepcopy(self.main.tensors[index])
        if values is not None:
            tensor.shape, tensor.buffer = list(values.shape), self._new_buffer(values)
        self.main.tensors.append(tensor)
        return len(self.main.tensors) - 1

    def new_constant(self, values: np.ndarray, scale: float, channels: int = 1) -> int:
        """With `channels`, the scale is repeated along the last axis, as convolutions want."""
        quantization = schema.QuantizationParametersT(
            scale=np.full(channels, scale, np.float32),
            zeroPoint=np.zeros(channels, np.int64),
            quantizedDimension=values.ndim - 1 if channels > 1 else 0,
        )
        kind = Type.INT8 if values.dtype == np.int8 else Type.INT32
        tensor = schema.TensorT(shape=list(values.shape), type=kind, quantization=quantization)
        tensor.buffer = self._new_buffer(values)
        self.main.tensors.append(tensor)
        return len(self.main.tensors) - 1

    def dequantize(self) -> None:
        """Make it the float network that has the same weights."""
        for index, tensor in enumerate(self.main.tensors):
            if (steps := tensor.quantization) is None or steps.scale is None:
                continue
            if self.model.buffers[tensor.buffer].data is not None:
                tensor.buffer = self._new_buffer(self.real_values(index))
            tensor.type, tensor.quantization = Type.FLOAT32, None

        rescales = [op for op in self.main.operators if self.kind(op) == Op.QUANTIZE]
        source = {int(op.outputs[0]): int(op.inputs[0]) for op in rescales}
        self.main.operators = [op for op in self.main.operators if op not in rescales]
        for op in self.main.operators:
            op.inputs = [source.get(int(index), index) for index in op.inputs]
            if self.kind(op) == Op.FULLY_CONNECTED:
                op.builtinOptions.quantizedBiasType = Type.FLOAT32

    def _new_buffer(self, values: np.ndarray) -> int:
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return len(self.model.buffers) - 1


def runs_whole_in_xnnpack(content: bytes) -> bool:
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    parts = [op for op in interpreter._get_ops_details() if op["op_name"] == "DELEGATE"]
    ends = {tensor["index"] for tensor in (*interpreter.get_input_details(), *interpreter.get_output_details())}
    return len(parts) == 1 and ends <= {*parts[0]["inputs"], *parts[0]["outputs"]}
