"""A bundle, ready to run: read a picture, check its scope, and pass it to each task."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from mammo_infer.analysis.examination import Examination, most_suspicious, not_analysed
from mammo_infer.domain.errors import InputError, MammoError, OutOfScopeError, UsageError
from mammo_infer.domain.image import Image
from mammo_infer.domain.modality import Modality
from mammo_infer.domain.request import Request
from mammo_infer.domain.result import ModelName, Result
from mammo_infer.domain.task import Grade, Task, Verdict, combine_verdicts
from mammo_infer.engines import EngineChoice
from mammo_infer.images.sources import Source, name_of
from mammo_infer.modalities import DEFAULT_MODALITY, MODALITIES, modality_named
from mammo_infer.modalities.reading import read_as
from mammo_infer.modalities.refusals import check_has_content
from mammo_infer.parts.bundle import INDEX_FILE, Bundle, damaged, too_new
from mammo_infer.parts.index import MASSES, FieldError
from mammo_infer.parts.kinds import load_part
from mammo_infer.parts.scope import ScopeCheck
from mammo_infer.preprocess.view import ViewSpec
from mammo_infer.tasks import load_task
from mammo_infer.tasks.masses import MassTask

_SYNTHESIZED = "Synthesized 2D image: the model is not validated on these."


@dataclass(frozen=True)
class Model:
    """One bundle. Several threads may use it at once."""

    name: ModelName
    modality: Modality
    view: ViewSpec
    scope: ScopeCheck | None
    tasks: dict[str, Task]
    engine: EngineChoice = field(default_factory=EngineChoice)

    @classmethod
    def load(
        cls,
        bundle: str | Path = DEFAULT_MODALITY,
        *,
        engine: str = "litert",
        providers: Sequence[str] = (),
        delegate: str | Path | None = None,
        threads: int = 1,
        trust_bundle: bool = False,
    ) -> "Model":
        """Load a shipped bundle by name, or any by path. `trust_bundle` lets the latter run its compiled head."""
        choice = EngineChoice(engine, threads, tuple(providers), None if delegate is None else str(delegate)).resolved()
        opened = Bundle.open(bundle, trust_bundle)
        try:
            model = cls._of(opened, choice)
            if not opened.shipped:
                model._rehearse()
        except FieldError as error:
            raise damaged(opened.folder, f"{INDEX_FILE}: {error}") from error
        except MammoError:
            raise
        except Exception as error:  # the engines and OpenCV each have their own
            raise damaged(opened.folder, f"its parts don't work ({type(error).__name__})") from error
        return model

    @classmethod
    def _of(cls, bundle: Bundle, engine: EngineChoice) -> "Model":
        index = bundle.index
        if index.modality not in MODALITIES:
            raise too_new(bundle.folder, f"modality {index.modality!r}")
        shared = {slot: load_part(part, engine) for slot, part in bundle.shared_parts.items()}
        tasks = {name: load_task(bundle, name, shared["view"], engine) for name in bundle.task_parts}
        name, modality = ModelName(index.name, index.version), modality_named(index.modality)
        return cls(name, modality, shared["view"], shared.get("scope"), tasks, engine)

    def _rehearse(self) -> None:
        ramp = np.arange(64 * 64, dtype=np.uint16).reshape(64, 64)
        if self.scope:
            self.scope.kind(self.view.view(ramp))
        for task in self.tasks.values():
            task.rehearse(task.view.view(ramp))

    @property
    def masses(self) -> MassTask:
        """Every bundle has this task."""
        return cast(MassTask, self.tasks[MASSES])

    @property
    def enough(self) -> int | None:
        """The long side beyond which a picture need not be decoded, or None if it takes every pixel."""
        sides = [self.view.enough, *(task.enough for task in self.tasks.values())]
        return None if None in sides else max(filter(None, sides))

    def with_masses(self, **parts: Any) -> "Model":
        """A copy in which these parts of the mass task are replaced."""
        return replace(self, tasks=self.tasks | {MASSES: replace(self.masses, **parts)})

    def predict(
        self,
        source: Source,
        roi: Sequence[float] | None = None,
        *,
        cropped: bool = False,
        min_score: float | None = None,
        sensitivity: float | None = None,
        **descriptors: str | int | None,
    ) -> Result:
        """Search an image, or judge one lesion: the box `roi` (x, y, width, height), or all of a `cropped` image.

        `source` is a path, bytes, an open file, a pydicom `Dataset` or a NumPy array. A lesion may be described by
        `shape`, `margins`, `density`, `assessment` and `subtlety`. A `sensitivity` picks the threshold from the
        bundle's curve. A picture that is unreadable or out of scope raises nothing: see the result's `status` and
        `reason`.
        """
        return self.examine(source, Request.parse(roi, cropped, min_score, sensitivity, **descriptors)).result

    def check_sensitivity(self, sensitivity: float | None) -> None:
        if sensitivity and not self.masses.calibration.has_curves:
            raise UsageError(
                f"{self.name.name} {self.name.version} stores no curve to pick a sensitivity from; leave that out, "
                "or calibrate the bundle again with mammo-export run --calibrate-only"
            )

    def read(self, source: Source) -> Image:
        return read_as(source, self.modality, self.engine.threads, lambda _facts: self.enough)

    def examine(self, source: Source, request: Request) -> Examination:
        self.check_sensitivity(request.sensitivity)
        path = name_of(source)
        try:
            image = self.read(source)
        except InputError as error:
            return not_analysed(path, error, error.facts)
        return self.examine_image(path, image, request)

    def examine_image(self, path: str, image: Image, request: Request) -> Examination:
        """One that has been read already."""
        try:
            if not image.frames:
                return self._examine_picture(path, image, request)
            if request.points_out_a_lesion:
                raise OutOfScopeError("a box belongs to one frame; export that frame alone")
        except InputError as error:
            return not_analysed(path, error, image.facts)
        return most_suspicious(
            {number: self.examine_image(path, each, request) for number, each in image.frames.items()}
        )

    def _examine_picture(self, path: str, image: Image, request: Request) -> Examination:
        for task in self.tasks.values():
            task.check(request)
        view = self.view.view_of(image)
        check_has_content(view)
        image, view, request, notes = self.modality.admit(image, view, self.view, self.scope, request)
        answers = {
            name: task.run(view if task.view is self.view else task.view.view_of(image), request)
            for name, task in self.tasks.items()
        }
        verdict = combine_verdicts([each for each in answers.values() if isinstance(each, Verdict)])._asdict()
        grades = {name: each.value for name, each in answers.items() if isinstance(each, Grade)}
        notes = (_SYNTHESIZED,) * image.facts.synthesized + image.notes + notes
        result = Result(path, "ok", None, self.modality.name, self.name, notes=notes, grades=grades, **verdict)
        return Examination(result.with_facts(image.facts), image, view)
