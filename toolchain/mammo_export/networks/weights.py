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
