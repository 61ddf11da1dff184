"""The sets of descriptors that figures are reported for: none, some or all."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from mammo_infer.domain.descriptors import DESCRIPTOR_NAMES, Descriptors
from mammo_infer.parts.needs import NeededName

# The assessment is the radiologist's own verdict, so it is reported apart from what describes the mass.
DESCRIPTOR_SETS: dict[str, tuple[str, ...]] = {
    "image": (),
    "described": ("shape", "margins", "density", "subtlety"),
    "assessed": ("shape", "margins", "density", "subtlety", "assessment"),
}
_RARE = 0.01


def given_sets(descriptors: Sequence[Descriptors]) -> list[str]:
    """The sets for which at least one of these has something to give."""
    return [set_name for set_name, names in DESCRIPTOR_SETS.items() if any(each.only(names) for each in descriptors)]


def always_given(descriptors: Sequence[Descriptors]) -> list[str]:
    """Of a mass's own descriptors, those that too few of these lack for a network to learn what their absence means."""
    lacking = {name: sum(not each.only([name]) for each in descriptors) for name in get_args(NeededName)}
    return [name for name, count in lacking.items() if count < _RARE * len(descriptors)]


def some_descriptors(descriptors: Descriptors, rng: np.random.Generator) -> Descriptors:
    return descriptors.only([name for name in DESCRIPTOR_NAMES if rng.random() < 0.7])


def multi_hot(descriptors: Sequence[Descriptors]) -> np.ndarray:
    return np.array([each.encode() for each in descriptors], np.float32)


def in_each_set(descriptors: Descriptors, rng: np.random.Generator) -> dict[str, Descriptors]:
    """A lesion's descriptors in each reported set, and a random part of them."""
    return {set_name: descriptors.only(names) for set_name, names in DESCRIPTOR_SETS.items()} | {
        "some": some_descriptors(descriptors, rng)
    }
