"""The finder's network: MobileNetV2 down to stride 16, then a heat map and boxes, or points of outlines."""

from pathlib import Path
from typing import Any

from mammo_export.networks.architectures import inverted_residual
from mammo_export.networks.backbones import mobilenet_v2_trunk
from mammo_export.networks.dense import build_dense
from mammo_export.networks.framework import keras, layers
from mammo_export.networks.timm import conv, norm_relu
from mammo_export.networks.weights import load_weights, save_weights
from mammo_export.workspace.files import read_json, write_json
from mammo_infer.parts.outline_finder import POINTS


def build_finder(
    pretrained: bool,
    height: int | None = None,
    width: int | None = None,
    outlines: bool = False,
    dense: dict[str, Any] | None = None,
) -> keras.Model:
    """`dense` is the layout of a dense finder."""
    if dense:
        return build_dense(**dense, height=height, width=width, pretrained=pretrained)
    canvas = keras.Input((height, width, 1), name="canvas")
    x = mobilenet_v2_trunk(canvas, pretrained)
    x = norm_relu(conv(inverted_residual(x, "neck", 96), "top", 192), "top.bn", 6)
    # Masses are rare, so start from "none here": the first steps would otherwise wreck the pretrained layers.
    small = keras.initializers.RandomNormal(stddev=0.01, seed=0)
    heat = layers.Conv2D(
        POINTS**2 if outlines else 1,
        1,
        kernel_initializer=small,
        bias_initializer=keras.initializers.Constant(-3),
        name="heat",
        dtype="float32",
    )
    if outlines:
        return keras.Model(canvas, {"heat": heat(x)})
    boxes = layers.Conv2D(4, 1, kernel_initializer="zeros", name="boxes", dtype="float32")
    return keras.Model(canvas, {"heat": heat(x), "boxes": boxes(x)})


def save_finder(model: keras.Model, canvas: dict[str, Any], folder: Path) -> None:
    save_weights(model, folder / "finder.npz")
    write_json(folder / "network.json", canvas)


def finder_shape(folder: Path) -> dict[str, Any]:
    """The arguments that build it."""
    return dict(read_json(folder / "network.json"))


def of_any_size(shape: dict[str, Any]) -> dict[str, Any]:
    return shape | {"height": None, "width": None}


def load_finder(folder: Path, any_size: bool = False) -> keras.Model:
    shape = finder_shape(folder)
    model = build_finder(False, **(of_any_size(shape) if any_size else shape))
    load_weights(model, folder / "finder.npz")
    return model
