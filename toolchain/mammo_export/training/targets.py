"""What the classifier is to learn of a batch of lesions."""

import numpy as np

from mammo_export.data.store import Lesion
from mammo_export.data.ways import encode, some_descriptors
from mammo_export.networks.feeding import Feeding
from mammo_infer.descriptors import ENCODED_NAMES

# What a radiologist reads off the mass itself.
SIDE_COLUMNS = [column for column, name in enumerate(ENCODED_NAMES) if name in ("shape", "margins", "assessment")]


def lesion_targets(lesions: list[Lesion], feeding: Feeding, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Whether each is malignant and whether it is normal, and its descriptors: a random part, if they are optional."""
    given = [each.descriptors if feeding.branches else some_descriptors(each.descriptors, rng) for each in lesions]
    return np.array([(each.malignant, each.normal) for each in lesions], np.float32), feeding.encode(given)


def side_targets(lesions: list[Lesion]) -> np.ndarray:
    """The encoded shape, margins and assessment, with -1 throughout one that nobody gave."""
    known = [[getattr(each.descriptors, name) not in (None, ()) for name in ENCODED_NAMES] for each in lesions]
    return np.where(known, encode([each.descriptors for each in lesions]), -1)[:, SIDE_COLUMNS]
