"""The scope check: a small network that says what kind of picture a view is."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np
from msgspec import Struct

from mammo_infer.domain.view import View
from mammo_infer.engines import EngineChoice, Network
from mammo_infer.parts.index import Size
from mammo_infer.parts.part import Part
from mammo_infer.preprocess.patches import z_score

SIDEWAYS, UPSIDE_DOWN, SCREENSHOT = "sideways", "upside-down", "screenshot"
# Of a whole mammogram's chance, the share from which it is not taken as it is. A CC view looks alike either way up.
_MIN_SHARES = {SCREENSHOT: 0.5, SIDEWAYS: 0.6, UPSIDE_DOWN: 0.8}
_MIN_SCAN_CHANCE = 0.25  # an unfamiliar scanner is likelier than any of the drawn decoys


def thumbnail(view: View, size: int) -> np.ndarray:
    # Area averaging enlarges in blocks, which look like nothing real.
    method = cv2.INTER_AREA if min(view.pixels.shape) >= size else cv2.INTER_LINEAR
    return z_score(cv2.resize(view.pixels, (size, size), interpolation=method).astype(np.float32))


class _Settings(Struct):
    size: Size


@dataclass(frozen=True)
class ScopeCheck:
    network: Network
    size: int
    # The first is a whole image of the right modality. "negative" is one with black and white swapped.
    kinds: ClassVar[tuple[str, ...]] = ("mammogram", "negative", "crop", "other")

    @classmethod
    def load(cls, part: Part, engine: EngineChoice) -> "ScopeCheck":
        return cls(part.network(engine), part.settings(_Settings).size)

    def chances(self, view: View) -> dict[str, float]:
        small = thumbnail(view, self.size)
        logits = self.network(thumbnail=np.stack([small, small[:, ::-1]])[..., None])["kind"].mean(axis=0)
        weights = np.exp(logits - logits.max())
        return dict(zip(self.kinds, (weights / weights.sum()).tolist(), strict=True))

    def kind(self, view: View) -> str:
        """The kind that is more likely than all of the others together, if there is one."""
        return self._decide(self.chances(view))

    def accepts(self, view: View) -> bool:
        """As a whole image of its modality."""
        return self.kind(view) in (self.kinds[0], UPSIDE_DOWN)

    def _decide(self, chances: dict[str, float]) -> str:
        return next((kind for kind, chance in chances.items() if chance > 0.5), "other")


class FramingCheck(ScopeCheck):
    """It also tells how a whole mammogram lies in its picture."""

    kinds = (*ScopeCheck.kinds, SIDEWAYS, UPSIDE_DOWN, SCREENSHOT)

    def _decide(self, chances: dict[str, float]) -> str:
        whole = sum(chances[kind] for kind in (self.kinds[0], *_MIN_SHARES))
        if whole <= 0.5:
            return super()._decide(chances)
        return next((kind for kind, share in _MIN_SHARES.items() if chances[kind] > share * whole), self.kinds[0])


class ScanScopeCheck(ScopeCheck):
    kinds = ("ultrasound", "split-screen", "other")

    def _decide(self, chances: dict[str, float]) -> str:
        return self.kinds[0] if chances[self.kinds[0]] > _MIN_SCAN_CHANCE else super()._decide(chances)
