"""Find masses and classify each, or judge the one that was pointed out, or the breast as a whole."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

from mammo_infer.domain.descriptors import NO_DESCRIPTORS, Descriptors
from mammo_infer.domain.errors import OutOfScopeError
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.request import Request
from mammo_infer.domain.result import Finding
from mammo_infer.domain.task import Task, Verdict
from mammo_infer.domain.view import View
from mammo_infer.engines import EngineChoice
from mammo_infer.parts.calibration import Calibration, Scale
from mammo_infer.parts.classifier import Features, FeatureSource, LesionNetwork
from mammo_infer.parts.dense_finder import DenseFinder, Survey
from mammo_infer.parts.finder import Candidate, Finder
from mammo_infer.parts.heads.head import Head
from mammo_infer.parts.index import FieldError
from mammo_infer.parts.kinds import load_part
from mammo_infer.parts.needs import DescriptorNeeds
from mammo_infer.parts.part import Part
from mammo_infer.parts.selection import Selection
from mammo_infer.preprocess.view import ViewSpec
from mammo_infer.tasks.verdict import of_candidates, of_logits, of_survey


@dataclass(frozen=True)
class MassTask(Task):
    view: ViewSpec
    features: FeatureSource
    finder: Finder | None = None
    selection: Selection | None = None
    head: Head | None = None
    calibration: Calibration = field(default_factory=Calibration)

    @classmethod
    def load(cls, view: ViewSpec, parts: dict[str, Part], engine: EngineChoice) -> "MassTask":
        if "features" not in parts:
            raise FieldError("`features`: no mass can be judged without this part")
        task = cls(view, **{slot: load_part(part, engine) for slot, part in parts.items()})
        if task.calibration.pooled and not isinstance(task.finder, DenseFinder):
            raise FieldError("`calibration.pooled`: it needs a finder of the kind `dense`")
        return task

    @property
    def enough(self) -> int | None:
        return None if self.features.reads_originals else self.view.enough

    @property
    def needs_a_box(self) -> bool:
        return bool(self.needs) or not (self.finder or self.view.whole)

    @property
    def needs(self) -> DescriptorNeeds | None:
        return self.features.needs if isinstance(self.features, LesionNetwork) else None

    def can_judge_with(self, descriptors: Descriptors) -> bool:
        return not self.needs or self.needs.met_by(descriptors)

    def without_needs(self) -> FeatureSource:
        """Its features, for checking a computer's arithmetic and speed. Never for a patient."""
        return replace(self.features, needs=None) if isinstance(self.features, LesionNetwork) else self.features

    def check(self, request: Request) -> None:
        if self.view.whole and request.points_out_a_lesion:
            raise OutOfScopeError("this bundle judges whole images; send one without a box or --cropped")
        if not self.can_judge_with(request.descriptors):
            lesion = "" if request.points_out_a_lesion else "the lesion with --roi or --cropped, and "
            raise OutOfScopeError(
                f"this bundle needs a mass's descriptors, and would guess without them; give {lesion}{self.needs} "
                "(in a manifest, as columns), and any others that are known"
            )

    def run(self, view: View, request: Request) -> Verdict:
        self.check(request)  # again, since a modality that takes no descriptors has dropped them by now
        if request.sensitivity:
            task = replace(self, calibration=self.calibration.at(request.sensitivity))
            return task.run(view, replace(request, sensitivity=None))
        if self.view.whole:
            return self._judge_whole(view)
        if request.points_out_a_lesion:
            return self._judge(view, request.roi or view.source, request.descriptors)
        return self.search(view, request.min_score)

    def search(self, view: View, min_score: float | None = None) -> Verdict:
        if not self.finder:
            raise OutOfScopeError("this bundle has no finder; give the lesion with --roi or --cropped")
        if self.calibration.pooled:
            return of_survey(cast(DenseFinder, self.finder).survey(view), self.calibration, min_score)
        return self._weigh(view, self.finder.find(view), min_score)

    def rehearse(self, view: View) -> None:
        if self.calibration.pooled:
            self.search(view)
        self.candidates(view)
        self._weigh(view, [Candidate(view.source, 0.5)] * 2, None)

    def candidates(self, view: View) -> list[Candidate]:
        return self.finder.find(view) if self.finder else []

    def survey(self, view: View) -> Survey | None:
        """What the head needs of the whole breast, if it needs anything."""
        wanted = self.head and self.head.reads_surroundings and not view.is_tiny
        return self.finder.survey(view) if wanted and isinstance(self.finder, DenseFinder) else None

    def features_of(self, view: View, lesion: Box, descriptors: Descriptors, survey: Survey | None = None) -> Features:
        """For a box in the view's pixels. A `survey` that is at hand saves making another."""
        features = self.features.features(view, lesion, descriptors)
        if view.is_crop_of(lesion) or not (survey := survey or self.survey(view)):
            return features
        return replace(features, surroundings=survey.around(lesion))

    def logit(self, view: View, lesion: Box, descriptors: Descriptors, survey: Survey | None = None) -> float:
        """Before calibration."""
        return self.corrected(self.features_of(view, lesion, descriptors, survey))

    def corrected(self, features: Features) -> float:
        return self.head.logit(self._selected(features)) if self.head else features.logit

    def normal_logit(self, features: Features) -> float | None:
        """Of normal against benign, in a bundle that has three classes."""
        return self.head.normal_logit(self._selected(features)) if self.head else features.normal

    def of_mass(self, features: Features) -> Verdict:
        return self._classified(features, self.calibration.for_mass(features.descriptors), self.calibration.normal_mass)

    def _selected(self, features: Features) -> Features:
        return self.selection(features) if self.selection else features

    def _judge(self, view: View, box: Box, descriptors: Descriptors) -> Verdict:
        verdict = self.of_mass(self.features_of(view, view.mapping.to_copy(box), descriptors))
        return verdict._replace(findings=(Finding(box.rounded(), None, verdict.probability, verdict.label),))

    def _judge_whole(self, view: View) -> Verdict:
        features = self.features.features(view, view.breast.box, NO_DESCRIPTORS)
        verdict = self._classified(features, self.calibration.image, self.calibration.normal_image)
        return verdict._replace(location=features.location and view.mapping.to_source(features.location).rounded())

    def _classified(self, features: Features, scale: Scale, normal: Scale | None) -> Verdict:
        return of_logits(self.corrected(features), scale, self.normal_logit(features), normal)

    def _weigh(self, view: View, candidates: list[Candidate], min_score: float | None) -> Verdict:
        logit_of = partial(self.logit, view, descriptors=NO_DESCRIPTORS, survey=self.survey(view))
        return of_candidates(view, candidates, logit_of, self.calibration, min_score)
