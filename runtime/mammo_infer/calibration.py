"""From logits to probabilities, with the thresholds at which they are flagged."""

import math
from dataclasses import dataclass

from mammo_infer.bundle import Part
from mammo_infer.descriptors import Descriptors
from mammo_infer.engines import EngineChoice

DIGITS = 4


@dataclass(frozen=True)
class Scale:
    """Platt scaling, and the probability from which the answer is "suspicious"."""

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5

    def __post_init__(self) -> None:
        if not (self.slope > 0 and math.isfinite(self.intercept) and 0 <= self.threshold <= 1):
            raise ValueError(f"not a calibration: {self}")

    def probability(self, logit: float) -> float:
        # Rounded here, so that a label always agrees with the printed probability.
        return round(0.5 + 0.5 * math.tanh((self.slope * logit + self.intercept) / 2), DIGITS)

    def three_classes(self, malignant: float, normal_logit: float) -> dict[str, float]:
        """For a scale of normal against benign, which shares out what `malignant` leaves."""
        normal = round((1 - malignant) * self.probability(normal_logit), DIGITS)
        return {"normal": normal, "benign": abs(round(1 - malignant - normal, DIGITS)), "malignant": malignant}


@dataclass(frozen=True)
class Calibration:
    """A scale each for a mass alone, a mass with descriptors and a whole image. The defaults change nothing."""

    mass: Scale = Scale()
    described_mass: Scale = Scale()
    image: Scale = Scale()
    score_weight: float = 1.0
    min_score: float = 0.5
    candidates: int = 1
    malignant_share: float | None = None
    # With three classes.
    normal_mass: Scale | None = None
    normal_image: Scale | None = None

    def __post_init__(self) -> None:
        if not (0 <= self.min_score <= 1 and self.candidates > 0 and 0 <= (self.malignant_share or 0) <= 1):
            raise ValueError(f"not a calibration: {self}")

    @classmethod
    def load(cls, part: Part, _engine: EngineChoice) -> "Calibration":
        fields = {name: value for name, value in part.spec.items() if name != "kind"}
        for name in {"mass", "described_mass", "image"} | {"normal_mass", "normal_image"} & fields.keys():
            fields[name] = Scale(**fields[name])
        return cls(**fields)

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
