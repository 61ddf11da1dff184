"""The ways in which descriptors may be given: none, some or all."""

from collections.abc import Sequence

import numpy as np

from mammo_infer.descriptors import DESCRIPTOR_NAMES, Descriptors

# The assessment is the radiologist's own verdict, so it is reported apart from what describes the mass.
WAYS: dict[str, tuple[str, ...]] = {
    "image": (),
    "described": ("shape", "margins", "density", "subtlety"),
    "assessed": ("shape", "margins", "density", "subtlety", "assessment"),
}


def described_ways(descriptors: Sequence[Descriptors]) -> list[str]:
    """The ways for which at least one of these has something to give."""
    return [way for way, names in WAYS.items() if any(each.only(names) for each in descriptors)]


def some_descriptors(descriptors: Descriptors, rng: np.random.Generator) -> Descriptors:
    return descriptors.only([name for name in DESCRIPTOR_NAMES if rng.random() < 0.7])


def encode(descriptors: Sequence[Descriptors]) -> np.ndarray:
    return np.array([each.encode() for each in descriptors], np.float32)


def descriptor_sets(descriptors: Descriptors, rng: np.random.Generator) -> dict[str, Descriptors]:
    """A lesion's descriptors in each reported way, and a random part of them."""
    return {way: descriptors.only(names) for way, names in WAYS.items()} | {"some": some_descriptors(descriptors, rng)}
