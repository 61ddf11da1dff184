"""What the classifier is to learn of a batch of lesions."""

import numpy as np

from mammo_export.data.descriptor_sets import multi_hot, some_descriptors
from mammo_export.data.store import Lesion
from mammo_export.networks.input_settings import InputSettings
from mammo_infer.domain.descriptors import ENCODED_NAMES

# What a radiologist reads off the mass itself.
SIDE_COLUMNS = [column for column, name in enumerate(ENCODED_NAMES) if name in ("shape", "margins", "assessment")]


def lesion_targets(
    lesions: list[Lesion], input_settings: InputSettings, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each is malignant and whether it is normal, and its descriptors: a random part, if they are optional."""
    given = [
        some_descriptors(each.descriptors, rng) if input_settings.descriptors_are_optional else each.descriptors
        for each in lesions
    ]
    return np.array([(each.malignant, each.normal) for each in lesions], np.float32), input_settings.encode(given)


def side_targets(lesions: list[Lesion]) -> np.ndarray:
    """The encoded shape, margins and assessment, with -1 throughout one that nobody gave."""
    known = [[getattr(each.descriptors, name) not in (None, ()) for name in ENCODED_NAMES] for each in lesions]
    return np.where(known, multi_hot([each.descriptors for each in lesions]), -1)[:, SIDE_COLUMNS]
