"""TensorFlow and tf-keras, imported quietly."""

import ctypes
import gc
import logging
import os
import platform

from mammo_infer.engines.quiet import stderr_to

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or it takes all of a GPU that others may share
os.environ["TF_USE_LEGACY_KERAS"] = "1"
if platform.machine() == "x86_64":  # TensorFlow uses oneDNN only with AVX-512, but it is faster with AVX2 too
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
if platform.libc_ver()[0] == "glibc":  # keep freed memory, or a third of each step goes on faulting it back in
    for option, value in {-1: 2**31 - 1, -4: 0, -8: 1}.items():  # M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX
        ctypes.CDLL(None).mallopt(option, value)

gc.disable()  # the collector would take a third of the import's time, on objects that all stay
with stderr_to():
    import tensorflow as tf
    import tf_keras as keras
gc.freeze()
gc.enable()

tf.get_logger().setLevel(logging.ERROR)
logging.getLogger("absl").setLevel(logging.ERROR)
layers = keras.layers

keras.backend.experimental.enable_tf_random_generator()  # dropout then has a state that a checkpoint can hold

__all__ = ["keras", "layers", "start_afresh", "tf"]


def start_afresh(seed: int) -> None:
    """What is built next does not depend on what this process built before."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
