"""Weights as plain arrays, which outlive Keras's own formats."""

from pathlib import Path

import numpy as np

from mammo_export.networks.framework import keras


def save_weights(model: keras.Model, path: Path) -> None:
    np.savez(path, *model.get_weights())


def load_weights(model: keras.Model, path: Path) -> None:
    with np.load(path) as stored:
        model.set_weights([stored[f"arr_{index}"] for index in range(len(stored.files))])


def freeze_lowest(layers: list[keras.layers.Layer], share: float) -> None:
    for layer in layers[: round(share * len(layers))]:
        layer.trainable = False


def inherit(model: keras.Model, full: keras.Model) -> None:
    """Each layer of a network with another width takes as many channels as it can from its namesake in the full one."""
    stored = {layer.name: layer.get_weights() for layer in full.layers if layer.weights}
    for block in [name.removesuffix(".conv_pwl") for name in stored if name.endswith(".conv_pwl")]:
        # In a MobileNet's block, the channels that add most to its output go first.
        order = np.argsort(
            -np.abs(stored[f"{block}.bn2"][0]) * np.linalg.norm(stored[f"{block}.conv_pwl"][0][0, 0], axis=1)
        )
        for part, axis in (("conv_pw", 3), ("bn1", 0), ("conv_dw", 2), ("bn2", 0), ("conv_pwl", 2)):
            stored[f"{block}.{part}"] = [each.take(order, axis) for each in stored[f"{block}.{part}"]]
    for layer in model.layers:
        if weights := layer.get_weights():
            for own, given in zip(weights, stored[layer.name], strict=True):
                shared = tuple(map(slice, np.minimum(own.shape, given.shape)))
                own[shared] = given[shared]
            layer.set_weights(weights)
