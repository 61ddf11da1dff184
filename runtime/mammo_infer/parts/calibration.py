"""From logits to probabilities, with the thresholds at which they are flagged."""

import math
from typing import Annotated

from msgspec import Meta, Struct, structs

from mammo_infer.domain.descriptors import Descriptors
from mammo_infer.engines import EngineChoice
from mammo_infer.parts.index import Share, Size
from mammo_infer.parts.part import Part

DIGITS = 4


class Scale(Struct, frozen=True, forbid_unknown_fields=True):
    """Platt scaling, and the probability from which the answer is "suspicious"."""

    slope: Annotated[float, Meta(gt=0)] = 1.0
    intercept: float = 0.0
    threshold: Share = 0.5
    # The thresholds that flagged 1%, 2% and so on up to all of the held-out cancers.
    curve: tuple[Share, ...] = ()

    def at(self, sensitivity: float) -> "Scale":
        """With the highest threshold that flagged at least this share of them."""
        step = math.ceil(round(sensitivity * len(self.curve), 6))
        return structs.replace(self, threshold=self.curve[max(step, 1) - 1])

    def probability(self, logit: float) -> float:
        # Rounded here, so that a label always agrees with the printed probability.
        return round(0.5 + 0.5 * math.tanh((self.slope * logit + self.intercept) / 2), DIGITS)

    def three_classes(self, malignant: float, normal_logit: float) -> dict[str, float]:
        """For a scale of normal against benign, which shares out what `malignant` leaves."""
        normal = round((1 - malignant) * self.probability(normal_logit), DIGITS)
        return {"normal": normal, "benign": abs(round(1 - malignant - normal, DIGITS)), "malignant": malignant}


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """A scale each for a mass alone, a mass with descriptors and a whole image. The defaults change nothing."""

    mass: Scale = Scale()
    described_mass: Scale = Scale()
    image: Scale = Scale()
    score_weight: float = 1.0
    min_score: Share = 0.5
    candidates: Size = 1
    malignant_share: Share | None = None
    # An image's evidence is a dense finder's pooled score, and not the classifier's logit at its likeliest mark.
    pooled: bool = False
    # With three classes.
    normal_mass: Scale | None = None
    normal_image: Scale | None = None

    @classmethod
    def load(cls, part: Part, _engine: EngineChoice) -> "Calibration":
        return part.settings(cls)

    @property
    def has_curves(self) -> bool:
        """For each scale that was fitted."""
        return bool(self.mass.curve) and all(
            each.curve for each in (self.described_mass, self.image) if each != Scale()
        )

    def at(self, sensitivity: float) -> "Calibration":
        scales = {name: getattr(self, name) for name in ("mass", "described_mass", "image")}
        return structs.replace(self, **{name: each.at(sensitivity) for name, each in scales.items() if each.curve})

    def for_mass(self, descriptors: Descriptors) -> Scale:
        return self.described_mass if descriptors.describe_the_mass else self.mass

    def counts(self, rank: int, score: float) -> bool:
        """Whether a candidate has a say in the whole image's probability."""
        return rank < self.candidates or score >= self.min_score

    def evidence(self, score: float, logit: float) -> float:
        """For a cancer at a candidate: it has to be a mass, and a malignant one. An image takes its highest."""
        return logit + self.score_weight * log_score(score)


def log_score(score: float) -> float:
    return math.log(max(score, 1e-6))
