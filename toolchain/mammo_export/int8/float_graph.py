"""The form in which every network is quantized: float TFLite, for one sample, with every shape fixed."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from mammo_export.int8.graph import RECTIFIERS, Graph, Op, Type, activation_of, pads_a_maximum
from mammo_export.int8.operators import OPERATORS
from mammo_export.networks.framework import keras, tf
from mammo_export.workspace.errors import OperatorError
from mammo_infer.engines.quiet import stderr_to


def from_keras(model: keras.Model, shapes: dict[str, tuple[int, ...]], outputs: list[str]) -> Graph:
    """`shapes` are those of one sample's inputs, in the model's order."""

    @tf.function(input_signature=[tf.TensorSpec((1, *shape)) for shape in shapes.values()], autograph=False)
    def forward(*inputs: tf.Tensor) -> list[tf.Tensor]:
        results = model(list(inputs), training=False)
        return [results[name] for name in outputs]

    graph = prepared(to_tflite(forward.get_concrete_function()))
    graph.rename(list(shapes), outputs)
    return graph


def to_tflite(function: tf.types.experimental.ConcreteFunction) -> bytes:
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])  # from_keras_model is 20 times slower
    converter.allow_custom_ops = True  # so that `prepared` can name them
    with stderr_to():
        return bytes(converter.convert())


def prepared(content: bytes) -> Graph:
    graph = Graph(content)
    foreign = [op for op in graph.ops if graph.kind(op) in (Op.CUSTOM, Op.WHILE, Op.IF)]
    codes = graph.model.operatorCodes
    _refuse([(codes[op.opcodeIndex].customCode or graph.kind_name(op).encode()).decode() for op in foreign])
    _fix_constants(graph, content)
    _refuse(
        [
            graph.kind_name(op)
            for op in graph.ops
            if graph.kind(op) not in OPERATORS
            or any(graph.main.tensors[index].type not in (Type.FLOAT32, Type.BOOL) for index in op.outputs)
        ]
    )
    _pad_with_zeros(graph)
    for op in graph.ops:  # layers may share a constant, and each is about to change its own
        op.inputs = [
            graph.new_tensor_like(index) if graph.is_float(index) and graph.is_constant(index) else index
            for index in op.inputs
        ]
        if graph.has_weights(op) and min([*op.inputs, -1][:3]) < 0:
            op.inputs[2:] = [graph.new_constant(np.zeros(graph.shape(op.outputs[0])[-1], np.float32))]
    return graph


def _refuse(names: list[str]) -> None:
    if names:
        raise OperatorError(sorted(set(names)))


def _fix_constants(graph: Graph, content: bytes) -> None:
    """Work out once whatever does not depend on the pixels, such as shapes, and weights stored in half precision."""
    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    for tensor in interpreter.get_input_details():
        interpreter.set_tensor(tensor["index"], np.ones(tensor["shape"], tensor["dtype"]))
    interpreter.invoke()
    varying = []
    for op in graph.ops:
        is_fixed = graph.kind(op) == Op.SHAPE or all(graph.is_constant(index) for index in op.inputs if index >= 0)
        varying += [op] * (not is_fixed)
        for index in op.outputs:
            values = interpreter.get_tensor(index)
            graph.main.tensors[index].shape = list(values.shape)
            if is_fixed:
                graph.set_values(index, values)
    graph.main.operators = varying
    for tensor in graph.main.tensors:
        tensor.shapeSignature = None


def _pad_with_zeros(graph: Graph) -> None:
    """After a ReLU zero does as well as minus infinity, and XNNPACK takes that."""
    makers = graph.makers()
    for place, op in enumerate(graph.ops):
        before = makers.get(op.inputs[0])
        is_rectified = before and (activation_of(before) in RECTIFIERS.values() or graph.kind(before) in RECTIFIERS)
        if is_rectified and pads_a_maximum(graph, op):
            graph.ops[place] = graph.new_op(Op.PAD, op.inputs[:2], op.outputs[0])
