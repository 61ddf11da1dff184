"""DINOv2-small (Oquab et al. 2023), a vision transformer. It has no int8 form here, so it can only teach."""

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from mammo_export.networks.framework import keras, layers, tf

REPOSITORY = "facebook/dinov2-small"
_PATCH, _WIDTH, _HEADS, _DEPTH, _TRAINED_GRID = 14, 384, 6, 12, 37


class _Tokens(layers.Layer):
    """Add each cell's position, and put the class token first."""

    def build(self, shape: tf.TensorShape) -> None:
        self.first = self.add_weight("first", (1, 1, _WIDTH))
        self.positions = self.add_weight("positions", (1, *shape[1:]))

    def call(self, cells: tf.Tensor) -> tf.Tensor:
        tokens = tf.reshape(cells + self.positions, (-1, cells.shape[1] * cells.shape[2], _WIDTH))
        return tf.concat([tf.zeros_like(tokens[:, :1]) + self.first, tokens], 1)


def dinov2_small(x: tf.Tensor) -> tf.Tensor:
    """Its one cell holds the class token and the mean of the others."""
    side = round(x.shape[1] / _PATCH) * _PATCH
    x = layers.Conv2D(_WIDTH, _PATCH, _PATCH, name="cells")(layers.Resizing(side, side)(x))
    x = _Tokens(name="tokens")(x)
    for name in (f"encoder.layer.{number}" for number in range(_DEPTH)):
        y = _normalized(x, f"{name}.norm1")
        query, key, value = (
            tf.transpose(
                layers.Reshape((y.shape[1], _HEADS, -1))(_dense(y, f"{name}.attention.attention.{each}")), (0, 2, 1, 3)
            )
            for each in ("query", "key", "value")
        )
        y = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) * (_WIDTH / _HEADS) ** -0.5) @ value
        y = _dense(layers.Reshape((-1, _WIDTH))(tf.transpose(y, (0, 2, 1, 3))), f"{name}.attention.output.dense")
        x = layers.Add()([x, y])
        y = _dense(_normalized(x, f"{name}.norm2"), f"{name}.mlp.fc1", 4 * _WIDTH, "gelu")
        x = layers.Add()([x, _dense(y, f"{name}.mlp.fc2")])
    x = _normalized(x, "layernorm")
    return layers.Reshape((1, 1, -1))(tf.concat([x[:, 0], tf.reduce_mean(x[:, 1:], 1)], -1))


def _dense(x: tf.Tensor, name: str, units: int = _WIDTH, activation: str | None = None) -> tf.Tensor:
    return layers.Dense(units, activation, name=name)(x)


def _normalized(x: tf.Tensor, name: str) -> tf.Tensor:
    return layers.LayerNormalization(epsilon=1e-6, name=name)(x)


def load_weights(model: keras.Model) -> None:
    stored = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    kernel, bias = (stored[f"embeddings.patch_embeddings.projection.{kind}"] for kind in ("weight", "bias"))
    model.get_layer("cells").set_weights([kernel.sum(axis=1, keepdims=True).transpose(2, 3, 1, 0), bias])
    tokens, positions = model.get_layer("tokens"), stored["embeddings.position_embeddings"]
    grid = positions[:, 1:].reshape(1, _TRAINED_GRID, _TRAINED_GRID, _WIDTH)
    resized = tf.image.resize(grid, tokens.positions.shape[1:3], "bicubic").numpy()
    tokens.set_weights([stored["embeddings.cls_token"] + positions[:, :1], resized])
    for layer in model.layers:
        if f"{layer.name}.weight" in stored:
            # A branch's learned scale is folded into its last layer.
            scale = layer.name.replace("attention.output.dense", "layer_scale1").replace("mlp.fc2", "layer_scale2")
            factor = stored.get(f"{scale}.lambda1", np.float32(1))
            layer.set_weights([stored[f"{layer.name}.weight"].T * factor, stored[f"{layer.name}.bias"] * factor])
