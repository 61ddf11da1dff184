"""Each function maps a grey image to its last feature map."""

from mammo_export.networks.framework import keras, layers, tf
from mammo_export.networks.timm import conv, norm, norm_relu, stem_pool

USUAL_WIDTH, FULL_DEPTH = 32, 4
# Filters, blocks and stride of each stage after the first.
_MOBILENET_STAGES = ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
# The cell that NASNetMobile ends with, at each depth.
_NASNET_ENDS = ("normal_concat_3", "normal_concat_6", "normal_concat_9", "normal_concat_12")


def hidden_channels(inputs: int, width: int) -> int:
    return max(round(6 * inputs * width / USUAL_WIDTH / 8), 1) * 8 if width else 0


def inverted_residual(x: tf.Tensor, name: str, filters: int, stride: int = 1, width: int = USUAL_WIDTH) -> tf.Tensor:
    if not width:
        return x
    y = norm_relu(conv(x, f"{name}.conv_pw", hidden_channels(x.shape[-1], width)), f"{name}.bn1", 6)
    y = norm_relu(conv(y, f"{name}.conv_dw", None, 3, stride), f"{name}.bn2", 6)
    y = norm(conv(y, f"{name}.conv_pwl", filters), f"{name}.bn3")
    return layers.Add(name=f"{name}.add")([x, y]) if stride == 1 and x.shape[-1] == filters else y


def mobilenet_v2_stages(
    x: tf.Tensor, stages: int, width: int = USUAL_WIDTH, widths: dict[str, int] | None = None
) -> tf.Tensor:
    """`widths` gives some blocks a width of their own."""
    x = norm_relu(conv(x, "conv_stem", 32, 3, 2), "bn1", 6)
    x = norm_relu(conv(x, "blocks.0.0.conv_dw", None, 3), "blocks.0.0.bn1", 6)
    x = norm(conv(x, "blocks.0.0.conv_pw", 16), "blocks.0.0.bn2")
    for stage, (filters, blocks, stride) in enumerate(_MOBILENET_STAGES[:stages], 1):
        for block in range(blocks):
            name = f"blocks.{stage}.{block}"
            x = inverted_residual(x, name, filters, 1 if block else stride, (widths or {}).get(name, width))
    return x


def mobilenet_v2(x: tf.Tensor, width: int = USUAL_WIDTH, depth: int = FULL_DEPTH) -> tf.Tensor:
    """Its width is that inside each block. Each step down in depth leaves out a stage, and the last widening."""
    x = mobilenet_v2_stages(x, len(_MOBILENET_STAGES) - FULL_DEPTH + depth, width)
    return norm_relu(conv(x, "conv_head", 1280), "bn2", 6) if depth == FULL_DEPTH else x


def nasnet_mobile(x: tf.Tensor, width: int = USUAL_WIDTH, depth: int = FULL_DEPTH) -> tf.Tensor:
    from tf_keras.src.applications.nasnet import NASNet  # NASNetMobile fixes its width

    filters = 96 * max(round(11 * width / USUAL_WIDTH), 1)
    whole = NASNet(tuple(x.shape[1:]), filters, 4, 32, False, include_top=False, weights=None, input_tensor=x)
    return whole.output if depth == FULL_DEPTH else layers.ReLU()(whole.get_layer(_NASNET_ENDS[depth - 1]).output)


def resnet50(x: tf.Tensor) -> tf.Tensor:
    x = stem_pool(norm_relu(conv(x, "conv1", 64, 7, 2), "bn1"))
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            name, filters, stride = f"layer{stage + 1}.{block}", 64 << stage, 2 if stage and not block else 1
            y = norm_relu(conv(x, f"{name}.conv1", filters), f"{name}.bn1")
            y = norm_relu(conv(y, f"{name}.conv2", filters, 3, stride), f"{name}.bn2")
            y = norm(conv(y, f"{name}.conv3", 4 * filters), f"{name}.bn3")
            if not block:
                x = norm(conv(x, f"{name}.downsample.0", 4 * filters, 1, stride), f"{name}.downsample.1")
            x = layers.ReLU()(layers.Add()([x, y]))
    return x


def densenet121(x: tf.Tensor) -> tf.Tensor:
    x = stem_pool(norm_relu(conv(x, "features.conv0", 64, 7, 2), "features.norm0"))
    for block, count in enumerate((6, 12, 24, 16), 1):
        for layer in range(1, count + 1):
            name = f"features.denseblock{block}.denselayer{layer}"
            y = conv(norm_relu(x, f"{name}.norm1"), f"{name}.conv1", 128)
            x = layers.Concatenate()([x, conv(norm_relu(y, f"{name}.norm2"), f"{name}.conv2", 32, 3)])
        if block < 4:
            name = f"features.transition{block}"
            x = layers.AveragePooling2D(2)(conv(norm_relu(x, f"{name}.norm"), f"{name}.conv", x.shape[-1] // 2))
    return norm_relu(x, "features.norm5")


def vgg(x: tf.Tensor, depth: int) -> tf.Tensor:
    """`depth` is the number of convolutions in each of the last three blocks."""
    index = 0
    for filters, count in ((64, 2), (128, 2), (256, depth), (512, depth), (512, depth)):
        for _ in range(count):
            x = layers.ReLU()(conv(x, f"features.{index}", filters, 3, bias=True))
            index += 2
        x = layers.MaxPool2D(2)(x)
        index += 1
    return x


def multi_kernel(x: tf.Tensor, width: int = USUAL_WIDTH) -> tf.Tensor:
    """The grey-wolf paper's 30 convolutions, built from its text. The last have 16 times `width` filters."""

    def unit(x: tf.Tensor, name: str, filters: int, kernel: int, stride: int = 1) -> tf.Tensor:
        return norm_relu(conv(x, name, filters, kernel, stride, symmetric=False), f"{name}.bn")

    x = unit(x, "stem", width, 3, 2)
    for stage in range(1, 5):
        filters = width << stage
        x = unit(x, f"down{stage}", filters, 3, 2)
        for name in (f"block{stage}a", f"block{stage}b"):
            both = layers.Concatenate()([unit(x, f"{name}.k{kernel}", filters // 2, kernel) for kernel in (3, 5)])
            x = layers.ReLU()(layers.Add()([x, norm(conv(both, f"{name}.mix", filters), f"{name}.mix.bn")]))
    return unit(x, "transition", x.shape[-1], 1)


def convolutional_top(x: tf.Tensor, filters: list[int]) -> tf.Tensor:
    """The EfficientNet paper's new layers. The first is 1x1, as a backbone's output is too wide for more."""
    for number, count in enumerate(filters):
        x = layers.LeakyReLU(0.1)(norm(conv(x, f"top{number}", count, 3 if number else 1), f"top{number}.bn"))
    return x


def small_cnn(x: tf.Tensor, width: int = USUAL_WIDTH) -> tf.Tensor:
    """The ultrasound paper's three blocks."""
    for block in range(3):
        x = layers.MaxPool2D(2)(layers.ReLU()(conv(x, f"conv{block}", width << block, 3, bias=True)))
        x = norm(x, f"bn{block}")
    return x


def from_keras(x: tf.Tensor, application: str, min_size: int = 32) -> tf.Tensor:
    if (missing := min_size - x.shape[1]) > 0:
        x = layers.ZeroPadding2D(-(-missing // 2))(x)
    build = getattr(keras.applications, application)
    return build(input_shape=tuple(x.shape[1:]), include_top=False, weights=None, input_tensor=x).output


def load_keras_weights(model: keras.Model, application: str) -> None:
    """Keras's own ImageNet weights, which it downloads from Google's storage."""
    source = getattr(keras.applications, application)(input_shape=(224, 224, 3), include_top=False, weights="imagenet")
    first, *others = source.get_weights()
    # It was trained on three colours in [-1, 1], whose spread is about a half.
    model.set_weights([first.sum(axis=2, keepdims=True) / 2, *others])
