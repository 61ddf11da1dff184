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


def by_importance(weights: dict[str, list[np.ndarray]], block: str) -> np.ndarray:
    """The channels inside a MobileNet's block, with those that add most to its output first."""
    gains, kernel = weights[f"{block}.bn2"][0], weights[f"{block}.conv_pwl"][0][0, 0]
    return np.argsort(-np.abs(gains) * np.linalg.norm(kernel, axis=1))


def inherit(model: keras.Model, full: keras.Model) -> None:
    """Each layer of a network with another width takes as many channels as it can from its namesake in the full one."""
    stored = {layer.name: layer.get_weights() for layer in full.layers if layer.weights}
    for block in [name.removesuffix(".conv_pwl") for name in stored if name.endswith(".conv_pwl")]:
        order = by_importance(stored, block)
        for part, axis in (("conv_pw", 3), ("bn1", 0), ("conv_dw", 2), ("bn2", 0), ("conv_pwl", 2)):
            stored[f"{block}.{part}"] = [each.take(order, axis) for each in stored[f"{block}.{part}"]]
        if f"{block}.se.conv_reduce" in stored:  # an EfficientNet's gate
            stored[f"{block}.se.conv_reduce"][0] = stored[f"{block}.se.conv_reduce"][0].take(order, 2)
            stored[f"{block}.se.conv_expand"] = [each.take(order, -1) for each in stored[f"{block}.se.conv_expand"]]
    for layer in model.layers:
        if weights := layer.get_weights():
            for own, given in zip(weights, stored[layer.name], strict=True):
                shared = tuple(map(slice, np.minimum(own.shape, given.shape)))
                own[shared] = given[shared]
            layer.set_weights(weights)
