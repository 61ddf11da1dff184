"""The scope check's network: MobileNetV2 down to stride 16, on a thumbnail."""

from mammo_export.networks.backbones import mobilenet_v2_trunk
from mammo_export.networks.framework import keras, layers
from mammo_export.networks.timm import conv, norm_relu


def build_scope_network(size: int, pretrained: bool, kinds: int, stages: int = 4) -> keras.Model:
    thumbnail = keras.Input((size, size, 1), name="thumbnail")
    x = norm_relu(conv(mobilenet_v2_trunk(thumbnail, pretrained, stages), "top", 256), "top.bn", 6)
    return keras.Model(thumbnail, {"kind": layers.Dense(kinds)(layers.GlobalAveragePooling2D()(x))})
