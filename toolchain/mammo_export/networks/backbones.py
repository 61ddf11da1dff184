"""The table of backbones. Any can be a teacher, and any that can be quantized a student."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from pydantic import Field, PositiveInt

from mammo_export.networks import architectures, dinov2, efficientnet, inception, timm
from mammo_export.networks.architectures import FULL_DEPTH, USUAL_WIDTH
from mammo_export.networks.devices import mixed_precision, trains_on_cpu_with_bfloat16
from mammo_export.networks.framework import keras, layers, tf
from mammo_export.networks.weights import inherit
from mammo_export.workspace.errors import RecipeError
from mammo_export.workspace.settings import Added, Described


@dataclass(frozen=True)
class Backbone:
    build: Callable[..., tf.Tensor]
    load_imagenet: Callable[[keras.Model], None] | None
    cost: float  # of training, against MobileNetV2's
    gains_from_bfloat16: bool = False  # depthwise convolutions are slower in it
    takes_width: bool = False
    takes_depth: bool = False
    quantizable: bool = True

    def options(self, layout: "Layout") -> dict[str, int]:
        """Those that it takes, and that differ from the usual."""
        taken = {"width": self.takes_width, "depth": self.takes_depth}
        return {name: value for name, value in layout.model_dump(exclude_defaults=True).items() if taken.get(name)}

    def cost_with(self, layout: "Layout") -> float:
        return self.cost * (layout.width / USUAL_WIDTH if self.takes_width else 1) ** 1.5


class Layout(Described):
    """How a backbone differs from its entry in the table."""

    width: Added[int] = Field(default=USUAL_WIDTH, ge=1, le=128)
    """The first filters of `multi_kernel` or `small_cnn`. Of `mobilenet_v2` or `nasnet_mobile`, 16 is half as wide."""
    depth: Added[int] = Field(default=FULL_DEPTH, ge=1, le=FULL_DEPTH)
    """Less leaves out the last stages of `mobilenet_v2` or `nasnet_mobile`."""
    top: Added[list[PositiveInt]] = []
    """The filters of each new convolution above the backbone."""


def _from_hub(repository: str) -> Callable[[keras.Model], None]:
    return partial(timm.load_weights, repository=repository)


def _from_keras(application: str, cost: float, min_size: int = 32) -> Backbone:
    build = partial(architectures.from_keras, application=application, min_size=min_size)
    return Backbone(build, partial(architectures.load_keras_weights, application=application), cost)


_MOBILENET_WEIGHTS = _from_hub("timm/mobilenetv2_100.ra_in1k")
BACKBONES = {
    "mobilenet_v2": Backbone(architectures.mobilenet_v2, _MOBILENET_WEIGHTS, 1, takes_width=True, takes_depth=True),
    "mobilenet_v2_short": Backbone(partial(architectures.mobilenet_v2, depth=3), _MOBILENET_WEIGHTS, 0.9),
    "nasnet_mobile": Backbone(
        architectures.nasnet_mobile,
        partial(architectures.load_keras_weights, application="NASNetMobile"),
        3.3,
        takes_width=True,
        takes_depth=True,
    ),
    "xception": _from_keras("Xception", 8, min_size=71),
    "densenet121": Backbone(architectures.densenet121, _from_hub("timm/densenet121.tv_in1k"), 3, True),
    "resnet50": Backbone(architectures.resnet50, _from_hub("timm/resnet50.a1_in1k"), 5, True),
    "vgg16": Backbone(partial(architectures.vgg, depth=3), _from_hub("timm/vgg16.tv_in1k"), 12, True),
    "vgg19": Backbone(partial(architectures.vgg, depth=4), _from_hub("timm/vgg19.tv_in1k"), 15, True),
    "inception_v3": Backbone(inception.inception_v3, _from_hub("timm/inception_v3.tv_in1k"), 3, True),
    "dinov2_small": Backbone(dinov2.dinov2_small, dinov2.load_weights, 7, True, quantizable=False),
    "small_cnn": Backbone(architectures.small_cnn, None, 1, takes_width=True),
    "multi_kernel": Backbone(architectures.multi_kernel, None, 2, takes_width=True),
    **{
        f"efficientnet_b{version}": Backbone(
            partial(efficientnet.efficientnet, version=version),
            _from_hub(efficientnet.repository(version)),
            1.7 * width**1.5 * depth,
        )
        for version, (width, depth) in enumerate(efficientnet.SCALES)
    },
}


def known_backbone(name: str) -> str:
    if name not in BACKBONES:
        raise ValueError(f"use one of {', '.join(BACKBONES)}")
    return name


def build_backbone(
    name: str, size: int, pretrained: bool, allow_bfloat16: bool = False, layout: Layout | None = None
) -> keras.Model:
    """A model from a patch to its pooled features."""
    backbone, layout = BACKBONES[name], layout or Layout()
    patch = keras.Input((size, size, 1), name="patch")
    with mixed_precision(allow_bfloat16 and backbone.gains_from_bfloat16 and trains_on_cpu_with_bfloat16()):
        feature_map = backbone.build(patch, **backbone.options(layout))
        topped = architectures.convolutional_top(feature_map, layout.top)
    model = keras.Model(patch, layers.GlobalAveragePooling2D(name="features", dtype="float32")(topped))
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.9  # Keras's 0.9997 for NASNet would keep ImageNet's statistics for good
    if pretrained and backbone.load_imagenet and backbone.options(layout):
        inherit(keras.Model(patch, feature_map), build_backbone(name, 32, pretrained=True))
    elif pretrained:
        load_imagenet(name, keras.Model(patch, feature_map))
    return model


@cache
def download_weights(name: str) -> None:
    build_backbone(name, 32, pretrained=True)


def mobilenet_v2_trunk(image: tf.Tensor, pretrained: bool, stages: int = 4) -> tf.Tensor:
    """The feature map at stride 16. Four stages hold a quarter of the whole backbone's weights, and three a ninth."""
    features = architectures.mobilenet_v2_stages(image, stages)
    if pretrained:
        load_imagenet("mobilenet_v2", keras.Model(image, features))
    return features


def load_imagenet(name: str, model: keras.Model) -> None:
    try:
        if load := BACKBONES[name].load_imagenet:
            load(model)
    except Exception as error:  # Keras raises a bare Exception when a download fails
        raise RecipeError(
            f"can't load ImageNet weights for {name} ({error}). Check the connection and run again, "
            "or set `pretrained = false` in the recipe"
        ) from error
