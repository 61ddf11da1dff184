"""What a classifier is given besides its patch, and how. A teacher and its students share one."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from mammo_infer.descriptors import Descriptors
from mammo_infer.errors import UsageError
from mammo_infer.one_hot import OneHot


class Categories(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    shapes: list[str]
    margins: list[str]

    @model_validator(mode="after")
    def _terms_are_known(self) -> "Categories":
        try:
            OneHot(self.shapes, self.margins)
        except UsageError as error:
            raise ValueError(str(error)) from error
        return self


class Feeding(BaseModel):
    # Unset, the network learns to answer with or without descriptors.
    branches: Literal["image", "descriptors", "both"] | None = None
    # Unset, the descriptors are multi-hot.
    one_hot: Categories | None = None
    # Unset, patches also vary in angle, scale, place, tone and sharpness; "digital" adds to that.
    augment: Literal["flips", "one-change", "digital"] | None = None
    # Whether to draw each class equally often.
    balance: bool | None = None

    def encode(self, descriptors: Sequence[Descriptors]) -> np.ndarray:
        code = OneHot(self.one_hot.shapes, self.one_hot.margins) if self.one_hot else Descriptors.encode
        return np.array([code(each) for each in descriptors], np.float32)
