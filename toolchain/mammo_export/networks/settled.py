"""A faster way to train a network whose statistics have settled.

On a CPU, BatchNorm takes two fifths of a MobileNet's training step, and the first few layers nearly half of the rest.
"""

from collections.abc import Callable

from mammo_export.networks.framework import keras, layers, tf


class _Folded(layers.Layer):
    """A convolution, with its BatchNorm's stored statistics folded into the kernel. Both keep learning."""

    def __init__(self, convolution: layers.Conv2D, norm: layers.BatchNormalization) -> None:
        super().__init__(name=convolution.name, dtype="float32", autocast=False)  # in mixed precision too
        self.convolution, self.norm = convolution, norm

    def call(self, x: tf.Tensor) -> tf.Tensor:
        convolution, norm = self.convolution, self.norm
        x, gain = tf.cast(x, convolution.compute_dtype), norm.gamma * tf.math.rsqrt(norm.moving_variance + norm.epsilon)
        if isinstance(convolution, layers.DepthwiseConv2D):
            convolve, kernel = tf.nn.depthwise_conv2d, convolution.depthwise_kernel * gain[:, None]
        else:
            convolve, kernel = tf.nn.conv2d, convolution.kernel * gain
        y = convolve(x, tf.cast(kernel, x.dtype), (1, *convolution.strides, 1), convolution.padding.upper())
        return tf.nn.bias_add(y, tf.cast(norm.beta - norm.moving_mean * gain, x.dtype))


def settled(model: keras.Model, frozen_before: str) -> keras.Model:
    """A twin that shares the model's weights. Only the BatchNorm that ends each block still looks at the batch.

    The layers before the first whose name is `frozen_before` or later are frozen, in the model too.
    """
    first = next(
        number
        for number, layer in enumerate(model.layers)
        if layer.name.startswith("blocks.") and layer.name >= frozen_before
    )
    for layer in model.layers[:first]:
        layer.trainable = False
    return _with_folded(model, lambda norm: not norm.trainable or norm.name.endswith((".bn1", ".bn2")))


def folded(model: keras.Model) -> keras.Model:
    """A twin that gives the same answers faster, and is not for training."""
    return _with_folded(model, lambda _norm: True)


def _with_folded(model: keras.Model, is_folded: Callable[[layers.Layer], bool]) -> keras.Model:
    replaced: dict[str, layers.Layer] = {}
    for norm in model.layers:
        if isinstance(norm, layers.BatchNormalization) and is_folded(norm):
            convolution = norm.inbound_nodes[0].inbound_layers
            replaced[convolution.name] = _Folded(convolution, norm)
            replaced[norm.name] = layers.Activation("linear", name=norm.name, dtype=norm.dtype_policy)
    return keras.models.clone_model(model, clone_function=lambda layer: replaced.get(layer.name, layer))
