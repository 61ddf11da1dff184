"""EfficientNet B0 to B7 (Tan and Le 2019)."""

import math

from mammo_export.networks.architectures import USUAL_WIDTH, hidden_channels
from mammo_export.networks.framework import layers, tf
from mammo_export.networks.timm import conv, norm

# B0's expansion, kernel, stride, filters and blocks in each stage.
_STAGES = (
    (1, 3, 1, 16, 1),
    (6, 3, 2, 24, 2),
    (6, 5, 2, 40, 2),
    (6, 3, 2, 80, 3),
    (6, 5, 1, 112, 3),
    (6, 5, 2, 192, 4),
    (6, 3, 1, 320, 1),
)
# Width and depth, against B0's.
SCALES = ((1, 1), (1, 1.1), (1.1, 1.2), (1.2, 1.4), (1.4, 1.8), (1.6, 2.2), (1.8, 2.6), (2, 3.1))


def repository(version: int) -> str:
    """timm trained its own B0. Only its ports from TensorFlow cover all of the others."""
    return f"timm/tf_efficientnet_b{version}.aa_in1k" if version else "timm/efficientnet_b0.ra_in1k"


def efficientnet(
    x: tf.Tensor, version: int, stages: int | None = None, widths: dict[str, int] | None = None
) -> tf.Tensor:
    """With `stages`, it ends after that many. `widths` narrows some blocks, as it does MobileNetV2's."""
    (width, depth), ported = SCALES[version], version > 0

    def widened(filters: int) -> int:
        rounded = max(int(filters * width + 4) // 8 * 8, 8)
        return rounded + 8 * (rounded < 0.9 * filters * width)

    def unit(x: tf.Tensor, names: tuple[str, str], filters: int | None, kernel: int = 1, stride: int = 1) -> tf.Tensor:
        return norm(
            conv(x, names[0], filters, kernel, stride, symmetric=not ported), names[1], 1e-3 if ported else 1e-5
        )

    def block(x: tf.Tensor, name: str, expansion: int, kernel: int, stride: int, filters: int) -> tf.Tensor:
        norms, y = (f"{name}.bn{number}" for number in (1, 2, 3)), x
        if expansion > 1:
            if not (hidden := hidden_channels(x.shape[-1], (widths or {}).get(name, USUAL_WIDTH))):
                return x
            y = _swish(unit(y, (f"{name}.conv_pw", next(norms)), hidden))
        y = _swish(unit(y, (f"{name}.conv_dw", next(norms)), None, kernel, stride))
        y = _squeeze_and_excite(y, f"{name}.se", x.shape[-1] // 4)
        y = unit(y, (f"{name}.conv_pwl" if expansion > 1 else f"{name}.conv_pw", next(norms)), filters)
        return layers.Add()([x, y]) if stride == 1 and x.shape[-1] == filters else y

    x = _swish(unit(x, ("conv_stem", "bn1"), widened(32), 3, 2))
    for stage, (expansion, kernel, stride, filters, blocks) in enumerate(_STAGES[:stages]):
        for number in range(math.ceil(blocks * depth)):
            x = block(x, f"blocks.{stage}.{number}", expansion, kernel, 1 if number else stride, widened(filters))
    return x if stages else _swish(unit(x, ("conv_head", "bn2"), widened(1280)))


def _swish(x: tf.Tensor) -> tf.Tensor:
    return layers.Activation("swish")(x)


def _squeeze_and_excite(x: tf.Tensor, name: str, filters: int) -> tf.Tensor:
    squeezed = _swish(conv(layers.GlobalAveragePooling2D(keepdims=True)(x), f"{name}.conv_reduce", filters, bias=True))
    gate = layers.Conv2D(x.shape[-1], 1, activation="sigmoid", name=f"{name}.conv_expand")(squeezed)
    return layers.Multiply()([x, gate])
