"""The scope check: a small network that says what kind of picture a view is."""

from dataclasses import dataclass

import cv2
import numpy as np

from mammo_infer.bundle import Part
from mammo_infer.engines import EngineChoice, Network
from mammo_infer.facts import ULTRASOUND
from mammo_infer.preprocess.patches import z_score
from mammo_infer.preprocess.view import View

# "negative" is a whole mammogram with black and white swapped.
PICTURE_KINDS = ("mammogram", "negative", "crop", "other")
SCAN_KINDS = ("ultrasound", "split-screen", "other")
_MIN_SCAN_CHANCE = 0.25  # an unfamiliar scanner is likelier than any of the drawn decoys


def thumbnail(view: View, size: int) -> np.ndarray:
    # Area averaging enlarges in blocks, which look like nothing real.
    method = cv2.INTER_AREA if min(view.pixels.shape) >= size else cv2.INTER_LINEAR
    return z_score(cv2.resize(view.pixels, (size, size), interpolation=method).astype(np.float32))


@dataclass(frozen=True)
class ScopeCheck:
    network: Network
    size: int
    kinds: tuple[str, ...] = PICTURE_KINDS

    @classmethod
    def load(cls, part: Part, engine: EngineChoice) -> "ScopeCheck":
        return cls(engine.load(part), part.spec["size"], SCAN_KINDS if part.spec["kind"] == "scan" else PICTURE_KINDS)

    def chances(self, view: View) -> dict[str, float]:
        small = thumbnail(view, self.size)
        logits = self.network(thumbnail=np.stack([small, small[:, ::-1]])[..., None])["kind"].mean(axis=0)
        weights = np.exp(logits - logits.max())
        return dict(zip(self.kinds, (weights / weights.sum()).tolist(), strict=True))

    def kind(self, view: View) -> str:
        """The kind that is more likely than all of the others together, if there is one."""
        chances = self.chances(view)
        if chances.get(ULTRASOUND, 0) > _MIN_SCAN_CHANCE:
            return ULTRASOUND
        return next((kind for kind, chance in chances.items() if chance > 0.5), "other")
