"""InceptionV3, with timm's names."""

from mammo_export.networks.framework import layers, tf

_MIN_SIDE = 75
_ROW, _COLUMN = (1, 7), (7, 1)
# The end of its name, its filters, its kernel, and a stride if it has no padding.
Unit = tuple[str, int, int | tuple[int, int]] | tuple[str, int, int, int]


def inception_v3(x: tf.Tensor) -> tf.Tensor:
    if (missing := _MIN_SIDE - x.shape[1]) > 0:
        x = layers.ZeroPadding2D(((0, missing), (0, missing)))(x)
    x = _units(x, "Conv2d_", ("1a_3x3", 32, 3, 2), ("2a_3x3", 32, 3, 1), ("2b_3x3", 64, 3))
    x = layers.MaxPool2D(3, 2)(_units(layers.MaxPool2D(3, 2)(x), "Conv2d_", ("3b_1x1", 80, 1), ("4a_3x3", 192, 3, 1)))
    for name, pooled in (("5b", 32), ("5c", 64), ("5d", 64)):
        x = _block(
            x,
            name,
            pooled,
            [("1x1", 64, 1)],
            [("5x5_1", 48, 1), ("5x5_2", 64, 5)],
            [("3x3dbl_1", 64, 1), ("3x3dbl_2", 96, 3), ("3x3dbl_3", 96, 3)],
        )
    x = _block(x, "6a", None, [("3x3", 384, 3, 2)], [("3x3dbl_1", 64, 1), ("3x3dbl_2", 96, 3), ("3x3dbl_3", 96, 3, 2)])
    for name, n in (("6b", 128), ("6c", 160), ("6d", 160), ("6e", 192)):
        double: list[Unit] = [("7x7dbl_1", n, 1), ("7x7dbl_2", n, _COLUMN), ("7x7dbl_3", n, _ROW)]
        x = _block(
            x,
            name,
            192,
            [("1x1", 192, 1)],
            [("7x7_1", n, 1), ("7x7_2", n, _ROW), ("7x7_3", 192, _COLUMN)],
            [*double, ("7x7dbl_4", n, _COLUMN), ("7x7dbl_5", 192, _ROW)],
        )
    x = _block(
        x,
        "7a",
        None,
        [("3x3_1", 192, 1), ("3x3_2", 320, 3, 2)],
        [("7x7x3_1", 192, 1), ("7x7x3_2", 192, _ROW), ("7x7x3_3", 192, _COLUMN), ("7x7x3_4", 192, 3, 2)],
    )
    return _forked_block(_forked_block(x, "Mixed_7b.branch"), "Mixed_7c.branch")


def _units(x: tf.Tensor, prefix: str, *units: Unit) -> tf.Tensor:
    for ending, filters, kernel, *stride in units:
        name, placing = prefix + ending, (stride[0], "valid") if stride else (1, "same")
        x = layers.Conv2D(filters, kernel, *placing, use_bias=False, name=f"{name}.conv")(x)
        x = layers.ReLU()(layers.BatchNormalization(epsilon=1e-3, name=f"{name}.bn")(x))
    return x


def _pooled(x: tf.Tensor, prefix: str, filters: int) -> tf.Tensor:
    # PyTorch counts the padding in the average.
    return _units(layers.AveragePooling2D(3, 1)(layers.ZeroPadding2D(1)(x)), prefix, ("_pool", filters, 1))


def _block(x: tf.Tensor, name: str, pooled: int | None, *branches: list[Unit]) -> tf.Tensor:
    """With `pooled` None, it halves the map."""
    prefix = f"Mixed_{name}.branch"
    last = _pooled(x, prefix, pooled) if pooled else layers.MaxPool2D(3, 2)(x)
    return layers.Concatenate()([*(_units(x, prefix, *branch) for branch in branches), last])


def _forked_block(x: tf.Tensor, prefix: str) -> tf.Tensor:
    stems = {
        "3x3_2": _units(x, prefix, ("3x3_1", 384, 1)),
        "3x3dbl_3": _units(x, prefix, ("3x3dbl_1", 448, 1), ("3x3dbl_2", 384, 3)),
    }
    forks = [
        _units(stem, prefix, (name + side, 384, kernel))
        for name, stem in stems.items()
        for side, kernel in (("a", (1, 3)), ("b", (3, 1)))
    ]
    return layers.Concatenate()([_units(x, prefix, ("1x1", 320, 1)), *forks, _pooled(x, prefix, 192)])
