"""A bundle's parts, chained: read, check the scope, find masses, classify them, calibrate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from mammo_infer.bundle import Bundle, damaged
from mammo_infer.calibration import Calibration, Scale
from mammo_infer.classifier import Features, LesionNetwork
from mammo_infer.descriptors import NO_DESCRIPTORS, Descriptors
from mammo_infer.engines import EngineChoice
from mammo_infer.errors import InputError, MammoError, OutOfScopeError
from mammo_infer.examination import Examination, most_suspicious, not_analysed
from mammo_infer.facts import ULTRASOUND
from mammo_infer.finder import Candidate, Finder
from mammo_infer.geometry import Box
from mammo_infer.heads.linear import LinearHead
from mammo_infer.heads.svm import SvmHead
from mammo_infer.heads.trees import TreeHead, tree_inputs
from mammo_infer.images import GreyImage, read_image
from mammo_infer.measures.source import LesionMeasures
from mammo_infer.parts import load_part
from mammo_infer.preprocess.view import View, ViewSpec
from mammo_infer.refusals import check_has_content, check_kind, check_scan
from mammo_infer.request import Request, parse_box
from mammo_infer.result import Finding, ModelName, Result
from mammo_infer.scope import ScopeCheck
from mammo_infer.selection import Selection
from mammo_infer.verdict import Verdict, of_candidates, of_logits

_SYNTHESIZED = "Synthesized 2D image: the model is not validated on these."
_NEGATIVE = "The image looked like a negative, so black and white were swapped."
_UNTAGGED = "No tag says that this is a breast, and the pixels can't prove it. Of another organ, this means nothing."
_UNDESCRIBED = "The descriptors are for mammograms, and were not used."

Reader = Callable[[Path, int, str], GreyImage]


@dataclass(frozen=True)
class Model:
    name: ModelName
    modality: str
    view: ViewSpec
    features: LesionNetwork | LesionMeasures
    scope: ScopeCheck | None = None
    finder: Finder | None = None
    head: TreeHead | SvmHead | LinearHead | None = None
    calibration: Calibration = field(default_factory=Calibration)
    engine: EngineChoice = field(default_factory=EngineChoice)
    selection: Selection | None = None

    @classmethod
    def load(
        cls,
        bundle: str | Path = "mammogram",
        *,
        engine: str = "litert",
        providers: Sequence[str] = (),
        threads: int = 1,
        trust_bundle: bool = False,
    ) -> "Model":
        """Load a shipped bundle by name, or any by path. `trust_bundle` lets the latter run its compiled head."""
        choice = EngineChoice(engine, threads, tuple(providers)).resolved()
        opened = Bundle.open(bundle, trust_bundle)
        try:
            parts = {slot: load_part(slot, part, choice) for slot, part in opened.parts().items()}
            name = ModelName(str(opened.index["name"]), str(opened.index["version"]))
            model = cls(name, str(opened.index["modality"]), engine=choice, **parts)
            if not opened.shipped:
                model._rehearse()
        except MammoError:
            raise
        except Exception as error:  # the engines and OpenCV each have their own
            raise damaged(opened.folder, f"its parts don't work ({type(error).__name__})") from error
        return model

    def predict(
        self,
        path: str | Path,
        roi: Sequence[float] | None = None,
        *,
        cropped: bool = False,
        min_score: float | None = None,
        **descriptors: str | int | None,
    ) -> Result:
        """Search an image, or judge one lesion: the box `roi` (x, y, width, height), or all of a `cropped` image.

        A lesion may be described by `shape`, `margins`, `density`, `assessment` and `subtlety`. A file that is
        unreadable or out of scope raises nothing: see the result's `status` and `reason`.
        """
        return self.examine(path, Request(parse_box(roi), cropped, Descriptors.parse(**descriptors), min_score)).result

    def examine(self, path: str | Path, request: Request, read: Reader = read_image) -> Examination:
        try:
            image = read(Path(path), self.engine.threads, self.modality)
        except InputError as error:
            return not_analysed(path, error, error.facts)
        if not image.frames:
            return self._examine_picture(path, image, request)
        if request.roi or request.cropped:
            return not_analysed(
                path, OutOfScopeError("a box belongs to one frame; export that frame alone"), image.facts
            )
        return most_suspicious(
            {number: self._examine_picture(path, each, request) for number, each in image.frames.items()}
        )

    def _examine_picture(self, path: str | Path, image: GreyImage, request: Request) -> Examination:
        facts, heat, is_scan = image.facts, None, self.modality == ULTRASOUND
        try:
            if self.view.whole and (request.roi or request.cropped):
                raise OutOfScopeError("this bundle judges whole images; send one without a box or --cropped")
            pixels, view = self._in_scope(image, request)
            if self.view.whole:
                verdict = self._judge_whole(view)
            elif request.roi or request.cropped:
                verdict = self._judge(
                    view, request.roi or view.source, NO_DESCRIPTORS if is_scan else request.descriptors
                )
            elif self.finder:
                candidates, heat = self.finder.scan(view)
                verdict = self._weigh(view, candidates, request.min_score)
            else:
                raise OutOfScopeError("this bundle has no finder; give the lesion with --roi or --cropped")
        except InputError as error:
            return not_analysed(path, error, facts)
        applying = {
            _SYNTHESIZED: facts.synthesized,
            _NEGATIVE: pixels is not image.pixels,
            _UNTAGGED: is_scan and not facts.names_the_breast,
            _UNDESCRIBED: is_scan and request.descriptors,
        }
        notes = tuple(note for note, applies in applying.items() if applies)
        result = Result(str(path), "ok", None, self.modality, self.name, notes=notes, **verdict._asdict())
        return Examination(result.with_facts(facts), pixels, heat, view)

    def candidates(self, view: View) -> list[Candidate]:
        return self.finder.find(view) if self.finder else []

    def logit(self, view: View, lesion: Box, descriptors: Descriptors) -> float:
        """Before calibration, for a box in the view's pixels."""
        return self.corrected(self.features.features(view, lesion, descriptors))

    def corrected(self, features: Features) -> float:
        features = self.selection(features) if self.selection else features
        return self.head.logit(features) if self.head else features.logit

    def normal_logit(self, features: Features) -> float | None:
        """Of normal against benign, from a model that has three classes."""
        if not (isinstance(self.head, TreeHead) and self.head.normal_trees):
            return features.normal
        features = self.selection(features) if self.selection else features
        return self.head.normal_trees(tree_inputs(features, self.head.embedding))

    def _rehearse(self) -> None:
        """Run every part once, so that a bundle whose parts don't fit fails on loading and not on a patient."""
        view = self.view.view(np.arange(64 * 64, dtype=np.uint16).reshape(64, 64))
        if self.scope:
            self.scope.kind(view)
        if self.finder:
            self.finder.scan(view)
        self._weigh(view, [Candidate(view.source, 0.5)] * 2, None)

    def _in_scope(self, image: GreyImage, request: Request) -> tuple[np.ndarray, View]:
        pixels, view = image.pixels, self.view.view(image.within_region())
        check_has_content(view)
        kind = self.scope.kind(view) if self.scope else None
        if self.modality == ULTRASOUND:
            check_scan(kind, view, image, request)
            return pixels, view
        if self.scope and kind == "negative":  # PNG has no tag for polarity, and DICOM's is sometimes wrong
            pixels = pixels.max() - pixels
            view = self.view.view(pixels)
            kind = "mammogram" if self.scope.kind(view) == "mammogram" else "other"
        check_kind(kind, view, request.roi, request.cropped)
        return pixels, view

    def _judge(self, view: View, box: Box, descriptors: Descriptors) -> Verdict:
        features = self.features.features(view, view.mapping.to_copy(box), descriptors)
        scale = self.calibration.for_mass(descriptors)
        verdict = self._classified(features, scale, self.calibration.normal_mass)
        return verdict._replace(findings=(Finding(box.rounded(), None, verdict.probability, verdict.label),))

    def _judge_whole(self, view: View) -> Verdict:
        features = self.features.features(view, view.breast.box, NO_DESCRIPTORS)
        verdict = self._classified(features, self.calibration.image, self.calibration.normal_image)
        return verdict._replace(location=features.location and view.mapping.to_source(features.location).rounded())

    def _classified(self, features: Features, scale: Scale, normal: Scale | None) -> Verdict:
        return of_logits(self.corrected(features), scale, self.normal_logit(features), normal)

    def _weigh(self, view: View, candidates: list[Candidate], min_score: float | None) -> Verdict:
        logit_of = partial(self.logit, view, descriptors=NO_DESCRIPTORS)
        return of_candidates(view, candidates, logit_of, self.calibration, min_score)
