"""A bundle's parts, chained: read, find masses, classify them, calibrate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mammo_infer.bundle import Bundle, damaged
from mammo_infer.calibration import DIGITS, Calibration, Scale
from mammo_infer.classifier import LesionNetwork
from mammo_infer.descriptors import Descriptors
from mammo_infer.engines import EngineChoice
from mammo_infer.errors import OutOfScopeError, UnreadableError, UsageError
from mammo_infer.finder import Finder
from mammo_infer.geometry import Box
from mammo_infer.heads.trees import TreeHead
from mammo_infer.images import read_image
from mammo_infer.parts import load_part
from mammo_infer.preprocess.view import View, ViewSpec
from mammo_infer.result import Finding, Label, ModelName, Result

# The evidence in an image without a single candidate.
NO_EVIDENCE = -30.0


class Verdict(NamedTuple):
    probability: float
    threshold: float
    label: Label
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Model:
    name: ModelName
    modality: str
    view: ViewSpec
    features: LesionNetwork
    finder: Finder | None = None
    head: TreeHead | None = None
    calibration: Calibration = field(default_factory=Calibration)

    @classmethod
    def load(
        cls, bundle: str | Path = "mammogram", *, engine: str = "litert", threads: int = 1, trust_bundle: bool = False
    ) -> "Model":
        """Load a shipped bundle by name, or any by path. `trust_bundle` lets the latter run its compiled head."""
        choice = EngineChoice(engine, threads)
        opened = Bundle.open(bundle, trust_bundle)
        try:
            parts = {slot: load_part(slot, part, choice) for slot, part in opened.parts().items()}
            return cls(ModelName(opened.index["name"], opened.index["version"]), opened.index["modality"], **parts)
        except (LookupError, TypeError, ValueError, AttributeError, RuntimeError, OSError) as error:
            raise damaged(opened.folder, f"a part can't be loaded ({error!r})") from error

    def predict(
        self,
        path: str | Path,
        roi: Sequence[float] | None = None,
        *,
        cropped: bool = False,
        min_score: float | None = None,
        descriptors: Descriptors | None = None,
        **described: str | int | None,
    ) -> Result:
        """Search a mammogram, or judge one lesion: the box `roi` (x, y, width, height), or all of a `cropped` image.

        A lesion may be described by `shape`, `margins`, `density`, `assessment` and `subtlety`. A file that is
        unreadable or out of scope raises nothing: see the result's `status` and `reason`.
        """
        descriptors = descriptors or Descriptors.parse(**described)  # type: ignore[arg-type]
        box = check_request(roi, cropped, descriptors, min_score)
        try:
            view = self.view.view(read_image(Path(path)).pixels)
            if box or cropped:
                verdict = self.judge(view, box or view.source, descriptors)
            else:
                verdict = self.search(view, min_score)
        except OutOfScopeError as error:
            return Result(str(path), "refused", str(error))
        except UnreadableError as error:
            return Result(str(path), "error", str(error))
        return Result(str(path), "ok", modality=self.modality, model=self.name, **verdict._asdict())

    def logit(self, view: View, lesion: Box, descriptors: Descriptors) -> float:
        """Before calibration, for a box in the view's pixels."""
        features = self.features.features(view, lesion, descriptors)
        return self.head.logit(features) if self.head else features.logit

    def judge(self, view: View, box: Box, descriptors: Descriptors) -> Verdict:
        """One lesion, by its box in the input's pixels."""
        if not view.source.contains(*box.centre):
            raise OutOfScopeError(
                f"the box lies outside the {view.source.width}x{view.source.height} image; "
                "give X,Y,W,H in its pixels, from the top left"
            )
        scale = self.calibration.for_mass(descriptors)
        finding = _finding(box, None, scale, self.logit(view, view.mapping.to_copy(box), descriptors))
        return Verdict(finding.probability, scale.threshold, finding.label, (finding,))

    def search(self, view: View, min_score: float | None = None) -> Verdict:
        if self.finder is None:
            raise OutOfScopeError("this bundle has no finder; give the lesion with --roi or --cropped")
        calibration = self.calibration
        cut_off = calibration.min_score if min_score is None else min_score
        listed: dict[int, Finding] = {}
        strongest, decisive = NO_EVIDENCE, {}
        for rank, (box, score) in enumerate(self.finder.find(view)):
            score = round(score, DIGITS)
            counts = calibration.counts(rank, score)
            if not counts and score < cut_off:
                break
            logit = self.logit(view, box, Descriptors())
            finding = _finding(view.mapping.to_source(box).intersection(view.source), score, calibration.mass, logit)
            if score >= cut_off:
                listed[rank] = finding
            if counts and (evidence := calibration.evidence(score, logit)) > strongest:
                strongest, decisive = evidence, {rank: finding}

        probability = calibration.image.probability(strongest)
        label: Label = "likely benign" if listed else "no mass found"
        if probability >= calibration.image.threshold:
            label = "suspicious"
            if min_score is None:  # never flag an image without showing why
                listed |= decisive
        return Verdict(probability, calibration.image.threshold, label, tuple(listed[rank] for rank in sorted(listed)))


def check_request(
    roi: Sequence[float] | None, cropped: bool, descriptors: Descriptors, min_score: float | None
) -> Box | None:
    if roi is not None and cropped:
        raise UsageError("give a box (roi) or say that the image is cropped, not both")
    if descriptors and roi is None and not cropped:
        raise UsageError("descriptors describe one lesion: give its box (roi), or say that the image is cropped")
    if min_score is not None and not 0 <= min_score <= 1:
        raise UsageError("the minimum score is between 0 and 1")
    if roi is None:
        return None
    if len(roi) != len(Box._fields) or not all(math.isfinite(value) for value in roi) or min(roi[2:]) <= 1:
        raise UsageError("a box is X,Y,W,H in pixels, with a width and height above 1")
    return Box(*map(float, roi))


def _finding(box: Box, score: float | None, scale: Scale, logit: float) -> Finding:
    probability = scale.probability(logit)
    return Finding(
        box.rounded(), score, probability, "suspicious" if probability >= scale.threshold else "likely benign"
    )
