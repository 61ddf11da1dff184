"""The dense finder's network: a trunk down to stride 16, and at each cell a mass's score, malignancy and box."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from mammo_export.networks import architectures, efficientnet
from mammo_export.networks.architectures import USUAL_WIDTH, inverted_residual
from mammo_export.networks.backbones import load_imagenet
from mammo_export.networks.framework import keras, layers, tf
from mammo_export.networks.timm import conv, norm_relu

NECK = "neck"
# What a device reads: is a mass here, is a malignant one here, is the mass malignant if there is one, and its box.
MAPS = ("heat", "cancer", "malignancy", "boxes")
DESCRIPTORS = "descriptors"  # guessed in training only
_STAGES = 4


class Trunk(NamedTuple):
    build: Callable[..., tf.Tensor]
    cost: float  # of training, against MobileNetV2's


TRUNKS = {
    "mobilenet_v2": Trunk(partial(architectures.mobilenet_v2_stages, stages=_STAGES), 1),
    **{
        f"efficientnet_b{version}": Trunk(
            partial(efficientnet.efficientnet, version=version, stages=_STAGES + 1), 1.5 * width**1.5 * depth
        )
        for version, (width, depth) in enumerate(efficientnet.SCALES)
    },
}


def build_dense(
    trunk: str,
    descriptors: int,
    widths: dict[str, int] | None = None,
    height: int | None = None,
    width: int | None = None,
    pretrained: bool = False,
) -> keras.Model:
    """`widths` narrows blocks, by name: 32 is the usual width, and 0 leaves a block out."""
    canvas, widths = keras.Input((height, width, 1), name="canvas"), widths or {}
    x = TRUNKS[trunk].build(canvas, **{"widths": widths} if widths else {})
    if pretrained:
        load_imagenet(trunk, keras.Model(canvas, x))
    x = inverted_residual(x, NECK, x.shape[-1], width=widths.get(NECK, USUAL_WIDTH))
    x = norm_relu(conv(x, "top", 192), "top.bn", 6)

    def output(name: str, channels: int, spread: float = 0.01, bias: float = 0) -> tf.Tensor:
        kernel, start = keras.initializers.RandomNormal(stddev=spread), keras.initializers.Constant(bias)
        return layers.Conv2D(
            channels, 1, kernel_initializer=kernel, bias_initializer=start, name=name, dtype="float32"
        )(x)

    # Masses are rare, so start from "none here": the first steps would otherwise wreck the pretrained layers.
    outputs = {name: output(name, 1, bias=-3) for name in ("heat", "cancer")}
    outputs |= {"malignancy": output("malignancy", 1), "boxes": output("boxes", 4, spread=0)}
    return keras.Model(canvas, outputs | ({DESCRIPTORS: output(DESCRIPTORS, descriptors)} if descriptors else {}))
