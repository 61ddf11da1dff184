"""A U-Net that paints a patch of a given class from a coarse sketch of one, and the critic that judges it."""

from mammo_export.networks.framework import keras, layers, tf

# A sketch has this many cells a side: enough for where a mass lies, and too few for its margin.
_SKETCH = 8
# The U-Net halves a patch four times.
MULTIPLE = 16
# The sketch, and whether the class is malignant and whether normal.
_PLANES = 3


def sketch(patches: tf.Tensor) -> tf.Tensor:
    """At half the size."""
    cells = tf.nn.avg_pool2d(patches, patches.shape[1] // _SKETCH, patches.shape[1] // _SKETCH, "VALID")
    return tf.image.resize(cells, [patches.shape[1] // 2] * 2)


def brief(patches: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    """All that the generator is told of real patches."""
    coarse = sketch(patches)
    return tf.concat([coarse, tf.ones_like(coarse) * classes[:, None, None]], -1)


def build_generator(size: int, width: int) -> keras.Model:
    """It draws only the detail, which is added to the sketch."""
    told, noise = keras.Input((size // 2, size // 2, _PLANES)), keras.Input((size, size, 1))
    x = layers.Concatenate()([told, 2 * layers.AveragePooling2D()(noise)])
    skipped = [x := _rectified(layers.Conv2D(width, 3, padding="same")(x))]
    for multiple in (2, 4, 4):
        skipped.append(x := _rectified(layers.Conv2D(multiple * width, 3, 2, "same")(x)))
    for across in reversed(skipped[:-1]):
        # Bilinear, since a transposed convolution leaves stripes that a classifier would learn.
        x = _doubled(_rectified(layers.Conv2D(across.shape[-1], 3, padding="same")(x))) + across
    drawn = layers.Conv2D(2, 1)(_rectified(layers.Conv2D(width, 3, padding="same")(x)))
    smooth, graininess = _doubled(told[..., :1] + drawn[..., :1]), _doubled(drawn[..., 1:])
    return keras.Model([told, noise], smooth + graininess * layers.AveragePooling2D(2, 1, "same")(noise))


def build_critic(size: int, width: int) -> keras.Model:
    patch, told = keras.Input((size, size, 1)), keras.Input((size // 2, size // 2, _PLANES))
    x = layers.Concatenate()([tf.nn.space_to_depth(patch, 2) - told[..., :1], told])
    for multiple in (2, 4, 4):
        x = _rectified(layers.Conv2D(multiple * width, 4, 2, "same")(x))
    return keras.Model([patch, told], layers.Conv2D(1, 3, padding="same")(x))


def _doubled(x: tf.Tensor) -> tf.Tensor:
    return layers.UpSampling2D(interpolation="bilinear")(x)


def _rectified(x: tf.Tensor) -> tf.Tensor:
    return layers.LeakyReLU(0.2)(x)
