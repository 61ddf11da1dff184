"""Layers that match timm's, named as timm names them, so that its ImageNet weights load by name."""

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from mammo_export.networks.framework import keras, layers, tf


def conv(
    x: tf.Tensor,
    name: str,
    filters: int | None,
    kernel: int = 1,
    stride: int = 1,
    bias: bool = False,
    symmetric: bool = True,
) -> tf.Tensor:
    """Depthwise when `filters` is None. timm pads both sides, except in the networks that it took from TensorFlow."""
    padding = "same"
    if symmetric and stride > 1 and kernel > 1:
        x, padding = layers.ZeroPadding2D(kernel // 2, name=f"{name}.pad")(x), "valid"
    if filters is None:
        return layers.DepthwiseConv2D(kernel, stride, padding, use_bias=bias, name=name)(x)
    return layers.Conv2D(filters, kernel, stride, padding, use_bias=bias, name=name)(x)


def norm(x: tf.Tensor, name: str, epsilon: float = 1e-5) -> tf.Tensor:
    return layers.BatchNormalization(epsilon=epsilon, momentum=0.9, name=name)(x)


def norm_relu(x: tf.Tensor, name: str, cap: float | None = None) -> tf.Tensor:
    return layers.ReLU(cap, name=f"{name}.relu")(norm(x, name))


def stem_pool(x: tf.Tensor) -> tf.Tensor:
    return layers.MaxPool2D(3, 2)(layers.ZeroPadding2D(1)(x))


def load_weights(model: keras.Model, repository: str) -> None:
    stored = load_file(hf_hub_download(repository, "model.safetensors"))
    for layer in model.layers:
        if not layer.weights:
            continue
        weight = stored[f"{layer.name}.weight"]
        if isinstance(layer, layers.DepthwiseConv2D):
            weight = weight.transpose(2, 3, 0, 1)
        elif isinstance(layer, layers.Conv2D):
            weight = weight.transpose(2, 3, 1, 0)
            if layer.input_shape[-1] == 1:  # the same as feeding grey to all three colours
                weight = weight.sum(axis=2, keepdims=True)
        others = [f"{layer.name}.{kind}" for kind in ("bias", "running_mean", "running_var")]
        layer.set_weights([np.asarray(weight), *(stored[key] for key in others if key in stored)])
