"""TensorFlow and tf-keras, imported quietly. tfmot takes only tf-keras models."""

import logging
import os

from mammo_infer.quiet import stderr_to

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TF_USE_LEGACY_KERAS"] = "1"

with stderr_to():
    import tensorflow as tf
    import tensorflow_model_optimization as tfmot
    import tf_keras as keras

tf.get_logger().setLevel(logging.ERROR)
logging.getLogger("absl").setLevel(logging.ERROR)
layers = keras.layers

__all__ = ["keras", "layers", "tf", "tfmot"]
