"""What a stage works out its time from: the amount of data, and a short trial of this machine."""

import time
from dataclasses import dataclass
from functools import cache

from mammo_export.data.cases import Case
from mammo_export.data.roles import TEST
from mammo_export.training.embeddings import MAX_EMBEDDED
from mammo_infer.parts.bundle import Bundle

# Seconds on one core of the processor on which `_slowness` is 1.
_TRIAL = 0.0125
_PATCH = 0.0095  # to train MobileNetV2 on 128 x 128 pixels
_AUGMENTING = 0.0015  # which no GPU makes faster
BUILDING, EXAMINING = 10, 0.02  # a network; an image or a lesion
TRUNK_SHARE = 0.8  # of MobileNetV2's cost, for the finder's and the scope check's part of it


@dataclass(frozen=True)
class Workload:
    """Without the test patients."""

    images: int
    lesions: int
    megabytes: float
    base: Bundle | None

    @classmethod
    def of(cls, cases: list[Case], base: Bundle | None) -> "Workload":
        cases = [case for case in cases if case.split != TEST]
        share = 1 if any(case.split for case in cases) else 0.8
        sizes = {file: file.stat().st_size for case in cases for file in case.files[:1] if file.exists()}
        return cls(round(share * len(sizes)), round(share * len(cases)), share * sum(sizes.values()) / 1e6, base)

    # Two thirds of the patients are fit patients, and four fifths are those or validation patients.
    @property
    def fit_lesions(self) -> float:
        return 0.64 * self.lesions

    @property
    def trained_lesions(self) -> float:
        return 0.8 * self.lesions

    @property
    def trained_images(self) -> float:
        return 0.8 * self.images

    @property
    def thousand_embeddings(self) -> float:
        return min(self.trained_lesions, MAX_EMBEDDED) / 1000

    def examining_held_out(self, times: int, pooled: bool = False) -> float:
        return (1 if pooled else 0.2) * self.lesions * EXAMINING * times + 2

    def fitting_svms(self, count: int) -> float:
        return count * 0.15 * self.thousand_embeddings**2


def training_seconds(patches: float, cost: float, augmenting: float = 1) -> float:
    """`cost` is that of a patch, against MobileNetV2's at 128 px."""
    return BUILDING + patches * (cost * _PATCH * _slowness() + augmenting * _AUGMENTING)


@cache
def _slowness() -> float:
    from mammo_export.networks.architectures import inverted_residual
    from mammo_export.networks.framework import keras, start_afresh, tf

    start_afresh(0)
    source = keras.Input((32, 32, 24))
    block, batch = keras.Model(source, inverted_residual(source, "trial", 24)), tf.ones((16, 32, 32, 24))

    @tf.function
    def step(batch: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(block(batch, training=True) ** 2)
        return tape.gradient(loss, block.trainable_variables)

    times = []
    for _ in range(8):
        started = time.perf_counter()
        step(batch)[0].numpy()
        times.append(time.perf_counter() - started)
    return min(times) / _TRIAL
