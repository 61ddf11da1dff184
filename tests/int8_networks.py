"""Small Keras networks, quantized on given samples."""

import numpy as np

from mammo_export.int8.export import Int8Settings, quantize
from mammo_export.int8.float_graph import from_keras
from mammo_export.int8.job import Job
from mammo_export.networks.framework import keras


def job_of(build, samples, epoch=0):
    """`build` maps the input `x` to the output `y`."""
    keras.utils.set_random_seed(0)
    source = keras.Input(samples.shape[1:])
    model = keras.Model(source, {"y": build(source)})
    exact = from_keras(model, {"x": samples.shape[1:]}, ["y"])
    return Job(exact, lambda rng, count: {"x": samples[rng.permutation(len(samples))[:count]]}, epoch=epoch)


def quantized(job, **settings):
    return quantize(job, Int8Settings(**{"float_share": 0} | settings))


def pictures(count, side=12, channels=1, seed=0):
    """Smooth, and each of another brightness."""
    rng = np.random.default_rng(seed)
    walks = rng.normal(0, 1 / side, (count, side, side, channels)).cumsum(1).cumsum(2)
    return (walks + rng.normal(0, 0.5, (count, 1, 1, 1))).astype(np.float32)
