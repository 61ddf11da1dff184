"""Where networks train: on every GPU that is present, or else on the processor."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from mammo_export.networks.framework import keras, tf

# From Ampere on, a GPU has bfloat16, which unlike float16 needs no scaling of the loss.
_BFLOAT16_CAPABILITY = (8, 0)


def describe_devices() -> str:
    if not (gpus := _gpus()):
        return "the processor"
    return f"{len(gpus)} GPU{'s' * (len(gpus) > 1)}, in {'mixed precision' if _gpus_have_bfloat16() else 'float32'}"


@contextmanager
def training_devices() -> Iterator[None]:
    """Networks that are built in here have a copy on each GPU, and compute in mixed precision where it can."""
    with _strategy().scope(), mixed_precision(bool(_gpus()) and _gpus_have_bfloat16()):
        yield


@cache  # a second strategy would number its collective ops like the first, and clash with it
def _strategy() -> tf.distribute.Strategy:
    return tf.distribute.MirroredStrategy(_gpus()) if len(_gpus()) > 1 else tf.distribute.get_strategy()


@contextmanager
def mixed_precision(wanted: bool) -> Iterator[None]:
    before = keras.mixed_precision.global_policy()
    keras.mixed_precision.set_global_policy("mixed_bfloat16" if wanted else before)
    try:
        yield
    finally:
        keras.mixed_precision.set_global_policy(before)


def trains_on_cpu_with_bfloat16() -> bool:
    cpu = Path("/proc/cpuinfo")
    return not _gpus() and cpu.exists() and "avx512_bf16" in cpu.read_text()


def _gpus() -> list[str]:
    return [f"GPU:{number}" for number, _ in enumerate(tf.config.get_visible_devices("GPU"))]


def _gpus_have_bfloat16() -> bool:
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return all(each.get("compute_capability", (0, 0)) >= _BFLOAT16_CAPABILITY for each in details)
