"""TFLite's float operators in TensorFlow, so that a network can be run on many samples at once, and differentiated.

Every value has one more axis than in the file: the first, for the samples. A constant's has length one.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from mammo_export.int8.graph import Activation, Op
from mammo_export.networks.framework import tf


class Call(NamedTuple):
    options: Any
    shape: tuple[int, ...]  # of the first output, for one sample


def activate(values: tf.Tensor, options: Any) -> tf.Tensor:
    return _ACTIVATIONS[getattr(options, "fusedActivationFunction", Activation.NONE)](values)


def _plain(function: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    def apply(call: Call, *values: tf.Tensor) -> tf.Tensor:
        rank = max(len(each.shape) for each in values)
        lacking = [(each, rank - len(each.shape)) for each in values]
        return function(*(each[(slice(None), *[None] * count)] if count else each for each, count in lacking))

    return apply


def _on_images(function: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    def apply(call: Call, images: tf.Tensor, *constants: tf.Tensor) -> tf.Tensor:
        merged = tf.reshape(images, [-1, *images.shape[2:]])
        return _reshape(call, function(call, merged, *(each[0] for each in constants)))

    return apply


def _reshape(call: Call, values: tf.Tensor, *_: object) -> tf.Tensor:
    return tf.reshape(values, [-1, *call.shape])


def _padding(call: Call) -> str:
    return "SAME" if call.options.padding == schema.Padding.SAME else "VALID"


def _window(call: Call) -> dict[str, Any]:
    options = call.options
    dilations = [options.dilationHFactor, options.dilationWFactor]
    return {"strides": [1, options.strideH, options.strideW, 1], "padding": _padding(call), "dilations": dilations}


def _convolve(call: Call, images: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor | float = 0.0) -> tf.Tensor:
    groups, kernel = images.shape[-1] // kernel.shape[-1], tf.transpose(kernel, (1, 2, 3, 0))
    if groups == 1:
        return tf.nn.conv2d(images, kernel, **_window(call)) + bias
    # On a processor, TensorFlow has no gradient for a convolution in groups.
    pairs = zip(tf.split(images, groups, -1), tf.split(kernel, groups, -1), strict=True)
    return tf.concat([tf.nn.conv2d(*pair, **_window(call)) for pair in pairs], -1) + bias


def _depthwise(call: Call, images: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor | float = 0.0) -> tf.Tensor:
    kernel = tf.reshape(kernel, [*kernel.shape[1:3], images.shape[-1], -1])
    return tf.nn.depthwise_conv2d(images, kernel, **_window(call)) + bias


def _dense(call: Call, values: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor | float = 0.0) -> tf.Tensor:
    return _reshape(call, tf.matmul(tf.reshape(values, [-1, kernel.shape[-1]]), kernel[0], transpose_b=True) + bias)


def _pool(function: Callable[..., tf.Tensor], call: Call, images: tf.Tensor) -> tf.Tensor:
    window = call.options
    return function(images, (window.filterHeight, window.filterWidth), (window.strideH, window.strideW), _padding(call))


def _resize(function: Callable[..., tf.Tensor], call: Call, images: tf.Tensor, size: np.ndarray) -> tf.Tensor:
    return function(images, size, call.options.alignCorners, half_pixel_centers=call.options.halfPixelCenters)


def _axis(axis: Any) -> Any:
    return np.where(np.less(axis, 0), axis, np.add(axis, 1)).tolist()


def _reduce(function: Callable[..., tf.Tensor], call: Call, values: tf.Tensor, axes: np.ndarray) -> tf.Tensor:
    return _reshape(call, function(values, _axis(axes.ravel())))


def _pad(_: Call, values: tf.Tensor, widths: np.ndarray, fill: tf.Tensor | float = 0.0) -> tf.Tensor:
    return tf.pad(values, [[0, 0], *widths[0].tolist()], constant_values=tf.reshape(fill, ()))


def _mirror(call: Call, values: tf.Tensor, widths: np.ndarray) -> tf.Tensor:
    return tf.pad(values, [[0, 0], *widths[0].tolist()], "SYMMETRIC" if call.options.mode else "REFLECT")


def _join(function: Callable[..., tf.Tensor], call: Call, *values: tf.Tensor) -> tf.Tensor:
    count = max(each.shape[0] for each in values)
    return function([tf.broadcast_to(each, [count, *each.shape[1:]]) for each in values], _axis(call.options.axis))


def _strided_slice(call: Call, values: tf.Tensor, *bounds: np.ndarray) -> tf.Tensor:
    masks = call.options
    begin, end, strides = ([1, *each[0].tolist()] for each in bounds)
    others = (2 * mask for mask in (masks.ellipsisMask, masks.newAxisMask, masks.shrinkAxisMask))
    return tf.strided_slice(values, begin, end, strides, 2 * masks.beginMask + 1, 2 * masks.endMask + 1, *others)


def _matmul(call: Call, *values: tf.Tensor) -> tf.Tensor:
    return _plain(partial(tf.matmul, adjoint_a=call.options.adjX, adjoint_b=call.options.adjY))(call, *values)


_ACTIVATIONS = {
    Activation.NONE: lambda values: values,
    Activation.RELU: tf.nn.relu,
    Activation.RELU6: tf.nn.relu6,
    Activation.RELU_N1_TO_1: partial(tf.clip_by_value, clip_value_min=-1, clip_value_max=1),
    Activation.TANH: tf.tanh,
}
_ELEMENTWISE = {
    Op.ABS: tf.abs,
    Op.ADD: tf.add,
    Op.ADD_N: lambda *values: reduce(tf.add, values),
    Op.CAST: partial(tf.cast, dtype=tf.float32),
    Op.DIV: tf.divide,
    Op.ELU: tf.nn.elu,
    Op.EQUAL: tf.equal,
    Op.EXP: tf.exp,
    Op.GREATER: tf.greater,
    Op.GREATER_EQUAL: tf.greater_equal,
    Op.HARD_SWISH: lambda values: values * tf.nn.relu6(values + 3) / 6,
    Op.LESS: tf.less,
    Op.LESS_EQUAL: tf.less_equal,
    Op.LOG: tf.math.log,
    Op.LOG_SOFTMAX: tf.nn.log_softmax,
    Op.LOGISTIC: tf.sigmoid,
    Op.L2_NORMALIZATION: partial(tf.math.l2_normalize, axis=-1),
    Op.MAXIMUM: tf.maximum,
    Op.MINIMUM: tf.minimum,
    Op.MUL: tf.multiply,
    Op.NEG: tf.negative,
    Op.POW: tf.pow,
    Op.PRELU: lambda values, slope: tf.where(values < 0, slope * values, values),
    Op.RELU: tf.nn.relu,
    Op.RELU6: tf.nn.relu6,
    Op.RELU_0_TO_1: partial(tf.clip_by_value, clip_value_min=0, clip_value_max=1),
    Op.RELU_N1_TO_1: _ACTIVATIONS[Activation.RELU_N1_TO_1],
    Op.RSQRT: tf.math.rsqrt,
    Op.SELECT: tf.where,
    Op.SELECT_V2: tf.where,
    Op.SIGN: tf.sign,
    Op.SQRT: tf.sqrt,
    Op.SQUARE: tf.square,
    Op.SQUARED_DIFFERENCE: tf.math.squared_difference,
    Op.SUB: tf.subtract,
    Op.TANH: tf.tanh,
}
# Each takes a `Call` and the op's inputs, and leaves any fused activation to its caller.
OPERATORS: dict[int, Callable[..., Any]] = {
    **{kind: _plain(function) for kind, function in _ELEMENTWISE.items()},
    **dict.fromkeys((Op.RESHAPE, Op.SQUEEZE, Op.EXPAND_DIMS), _reshape),
    Op.AVERAGE_POOL_2D: _on_images(partial(_pool, tf.nn.avg_pool2d)),
    Op.BATCH_MATMUL: _matmul,
    Op.CONCATENATION: partial(_join, tf.concat),
    Op.CONV_2D: _on_images(_convolve),
    Op.DEPTH_TO_SPACE: _on_images(lambda call, images: tf.nn.depth_to_space(images, call.options.blockSize)),
    Op.DEPTHWISE_CONV_2D: _on_images(_depthwise),
    Op.FULLY_CONNECTED: _dense,
    Op.GATHER: lambda call, values, places: tf.gather(values, places[0], axis=_axis(call.options.axis)),
    Op.GELU: lambda call, values: tf.nn.gelu(values, bool(call.options and call.options.approximate)),
    Op.LEAKY_RELU: lambda call, values: tf.nn.leaky_relu(values, call.options.alpha),
    Op.MAX_POOL_2D: _on_images(partial(_pool, tf.nn.max_pool2d)),
    Op.MEAN: partial(_reduce, tf.reduce_mean),
    Op.MIRROR_PAD: _mirror,
    Op.PACK: partial(_join, tf.stack),
    Op.PAD: _pad,
    Op.PADV2: _pad,
    Op.REDUCE_MAX: partial(_reduce, tf.reduce_max),
    Op.REDUCE_MIN: partial(_reduce, tf.reduce_min),
    Op.RESIZE_BILINEAR: _on_images(partial(_resize, tf.compat.v1.image.resize_bilinear)),
    Op.RESIZE_NEAREST_NEIGHBOR: _on_images(partial(_resize, tf.compat.v1.image.resize_nearest_neighbor)),
    Op.SLICE: lambda call, values, begin, _: tf.slice(values, [0, *begin[0].tolist()], [-1, *call.shape]),
    Op.SOFTMAX: lambda call, values: tf.nn.softmax(call.options.beta * values),
    Op.SPACE_TO_DEPTH: _on_images(lambda call, images: tf.nn.space_to_depth(images, call.options.blockSize)),
    Op.SPLIT: lambda call, axis, values: tf.split(values, call.options.numSplits, _axis(axis.item())),
    Op.SPLIT_V: lambda call, values, sizes, axis: tf.split(values, sizes[0].tolist(), _axis(axis.item())),
    Op.STRIDED_SLICE: _strided_slice,
    Op.SUM: partial(_reduce, tf.reduce_sum),
    Op.TILE: lambda call, values, times: tf.tile(values, [1, *times[0].tolist()]),
    Op.TRANSPOSE: lambda call, values, order: tf.transpose(values, [0, *(order[0] % len(call.shape) + 1).tolist()]),
    Op.UNPACK: lambda call, values: tf.unstack(values, axis=_axis(call.options.axis)),
}
