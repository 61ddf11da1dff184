"""Trainable weights from an int8 network, in which each BatchNorm was folded into its convolution."""

from typing import Any

import numpy as np

from mammo_export.int8.equalize import rejoin_gates
from mammo_export.int8.graph import Graph, Op
from mammo_export.networks.framework import keras, layers, tf
from mammo_export.workspace.errors import RecipeError

# The layer for each op, and the order of axes that turns the op's kernel into the layer's.
_LAYERS = {
    Op.CONV_2D: (layers.Conv2D, (1, 2, 3, 0)),
    Op.DEPTHWISE_CONV_2D: (layers.DepthwiseConv2D, (1, 2, 3, 0)),
    Op.FULLY_CONNECTED: (layers.Dense, (1, 0)),
}
_MIN_CORRELATION = 0.95
_CHUNK = 8


def load_folded_weights(model: keras.Model, tflite: bytes, inputs: list[np.ndarray]) -> None:
    """Each layer takes the first unused op of its kind and shape. Its BatchNorm gets the statistics of `inputs`."""
    graph = Graph(tflite)
    graph.dequantize()
    rejoin_gates(graph)
    stored = _weights_by_op(graph)
    norms = {
        layer.inbound_nodes[0].inbound_layers: layer
        for layer in model.layers
        if isinstance(layer, layers.BatchNormalization)
    }
    for layer in model.layers:
        if not layer.weights or layer in norms.values():
            continue
        fits = [
            index
            for index, (kind, kernel, *_) in enumerate(stored)
            if type(layer) is kind and kernel.shape == layer.weights[0].shape
        ]
        if not fits:
            raise cannot_rebuild()
        # Outputs lie side by side, so their order tells nothing.
        _, kernel, bias, _ = stored.pop(next((index for index in fits if stored[index][-1] == layer.name), fits[0]))
        layer.set_weights([kernel, bias][: len(layer.weights)])
        if norm := norms.get(layer):
            norm.set_weights([np.ones_like(bias), bias, 0 * bias, np.ones_like(bias) - norm.epsilon])
    if not all(layer.weights for layer in norms):  # such as DenseNet's, which follow no convolution
        raise cannot_rebuild()
    if norms:
        _unfold(model, norms, inputs)


def check_agreement(rebuilt: np.ndarray, exported: np.ndarray) -> float:
    correlation = float(np.corrcoef(np.ravel(rebuilt), np.ravel(exported))[0, 1])
    if not correlation >= _MIN_CORRELATION:
        raise cannot_rebuild()
    return round(correlation, 4)


def cannot_rebuild() -> RecipeError:
    return RecipeError(
        "this bundle's network can't be rebuilt from its int8 weights. Repeat the command that made it, which skips "
        "what is finished, and give --from that run's folder"
    )


def _weights_by_op(graph: Graph) -> list[tuple[Any, np.ndarray, np.ndarray, str | None]]:
    """Each op's layer, kernel and bias, and the name of the network's output that it gives."""
    stored, names = [], {index: name for name, index in graph.outputs.items()}
    for op in graph.main.operators:
        if graph.kind(op) in _LAYERS:
            kind, axes = _LAYERS[graph.kind(op)]
            kernel = graph.values(op.inputs[1]).transpose(axes)
            width = graph.main.tensors[op.outputs[0]].shape[-1]
            has_bias = len(op.inputs) > 2 and op.inputs[2] >= 0
            bias = graph.values(op.inputs[2]) if has_bias else np.zeros(width, np.float32)
            stored.append((kind, kernel, bias, names.get(op.outputs[0])))
    return stored


def _unfold(model: keras.Model, norms: dict[layers.Layer, layers.Layer], inputs: list[np.ndarray]) -> None:
    """Leave the function as it is, but let it hold when BatchNorm uses a batch's own statistics, as in training."""
    moments = keras.Model(
        model.inputs, [tf.stack([tf.reduce_mean(each.output**n, (0, 1, 2)) for n in (1, 2)]) for each in norms]
    )
    chunks = [
        moments([array[start : start + _CHUNK] for array in inputs]) for start in range(0, len(inputs[0]), _CHUNK)
    ]
    for (convolution, norm), measured in zip(norms.items(), zip(*chunks, strict=True), strict=True):
        mean, square = np.mean(measured, axis=0)
        [kernel], bias = convolution.get_weights(), norm.get_weights()[1]
        # Folding left the channels' kernels of very different lengths, and Adam moves every weight alike.
        others = (0, 1, 3) if isinstance(convolution, layers.DepthwiseConv2D) else (0, 1, 2)
        lengths = np.maximum(np.sqrt((kernel**2).sum(others, keepdims=True)), 1e-6)
        convolution.set_weights([kernel / lengths])
        length = lengths.ravel()
        variance = np.maximum(square - mean**2, 0) / length**2
        norm.set_weights([length * np.sqrt(variance + norm.epsilon), bias + mean, mean / length, variance])
