"""What the linear and the SVM head share: their form in a bundle."""

import json
from typing import TypeVar

import numpy as np

from mammo_infer.engines import EngineChoice
from mammo_infer.parts.heads.head import Head
from mammo_infer.parts.part import Part

_Head = TypeVar("_Head", bound="ArrayHead")


class ArrayHead(Head):
    """Each field is an array, in one JSON file whose key is the part's kind."""

    @classmethod
    def load(cls: type[_Head], part: Part, _engine: EngineChoice) -> _Head:
        stored = json.loads(part.read(part.kind))
        return cls(**{name: np.array(values, float) for name, values in stored.items()})
