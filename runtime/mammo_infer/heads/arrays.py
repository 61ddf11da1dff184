"""What the linear and the SVM head share: their form in a bundle."""

import json
from typing import TypeVar

import numpy as np

from mammo_infer.bundle import Part
from mammo_infer.engines import EngineChoice

_Head = TypeVar("_Head", bound="ArrayHead")


class ArrayHead:
    """Each field is an array, in one JSON file whose key is the part's kind."""

    @classmethod
    def load(cls: type[_Head], part: Part, _engine: EngineChoice) -> _Head:
        stored = json.loads(part.read(part.spec["kind"]))
        return cls(**{name: np.array(values, float) for name, values in stored.items()})
