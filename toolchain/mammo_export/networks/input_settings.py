"""What a classifier is given besides its patch, and how. A teacher and its students share one."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from mammo_export.workspace.settings import Added, Described
from mammo_infer.domain.descriptors import Descriptors
from mammo_infer.domain.errors import UsageError
from mammo_infer.parts.one_hot import OneHot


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


class InputSettings(Described):
    branches: Added[Literal["either", "image", "descriptors", "both"]] = "either"
    """What the classifier always gets. With `either`, it learns to answer with or without descriptors."""
    one_hot: Added[Categories | Literal[False]] = False
    """Lists of `shapes` and `margins`, each of which gets a column. Without them, descriptors are multi-hot."""
    augment: Added[Literal["varied", "flips", "one-change", "digital"]] = "varied"
    """How training patches differ. `varied` changes angle, scale, place, tone and sharpness; ultrasound stays upright,
    and varies in gain, speckle and calipers. `flips` only flips and turns by right angles, with four copies to an
    epoch. `one-change` flips, and adds one of a turn, a scale, noise or a gamma. `digital`, for mammograms, adds
    sharper, flatter and softer copies to `varied`, of which a tenth go through NLM."""
    balance: Added[bool] = False
    """Draw each class equally often, and not each lesion."""

    @property
    def descriptors_are_optional(self) -> bool:
        return self.branches == "either"

    @cached_property
    def _code(self) -> Callable[[Descriptors], Sequence[float]]:
        return OneHot(self.one_hot.shapes, self.one_hot.margins) if self.one_hot else Descriptors.encode

    def encode(self, descriptors: Sequence[Descriptors]) -> np.ndarray:
        return np.array(list(map(self._code, descriptors)), np.float32)
