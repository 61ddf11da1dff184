"""From a recipe, the rows and the command's options to the job that suits them, with its mode in words."""

from collections import Counter
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import cast

from mammo_export.data import split
from mammo_export.data.cases import Case
from mammo_export.errors import DataError, RecipeError
from mammo_export.recipe import Recipe, check_recipe
from mammo_export.recipe_files import Changes, Mode, Written
from mammo_export.run import Job
from mammo_export.run_folder import open_bundle
from mammo_export.stage import BASE
from mammo_infer.bundle import Bundle
from mammo_infer.errors import MammoError
from mammo_infer.facts import MAMMOGRAM
from mammo_infer.images import read_image
from mammo_infer.model import Model
from mammo_infer.preprocess.view import MIN_WHOLE_SIDE

_RECIPE_FOR_VIEW = {"whole": "whole-image", "scan": "ultrasound", "whole-scan": "ultrasound-active-learning"}


@dataclass(frozen=True)
class Start:
    """What `--from` and `--calibrate-only` ask for."""

    bundle: str | None = None
    calibrate_only: bool = False

    def open(self, modality: str = MAMMOGRAM) -> Bundle:
        bundle = open_bundle(self.bundle or modality)
        if not bundle.shipped:
            Model.load(bundle.folder)  # refuses a damaged one
        return bundle

    def suitable_recipe(self) -> str:
        parts = self.open().index["parts"]
        return _RECIPE_FOR_VIEW.get(parts["view"]["kind"]) or ("mammogram" if "finder" in parts else "lesion")


def plan(
    written: Written, title: str, cases: list[Case], start: Start, variant: Changes | None = None
) -> tuple[Job, str]:
    def checked(*modes: Mode) -> Recipe:
        changed = written
        for mode in modes:
            if not (changes := written.modes.get(mode)):
                raise RecipeError(f"{title} has no [modes.{mode}]; extend a shipped recipe that has one")
            changed = changed.changed(changes)
        return check_recipe(changed.changed(variant) if variant else changed, title)

    plain = check_recipe(written, title)  # a slip is one even in a stage that the mode leaves out
    modes: list[Mode] = ["calibrate-only"] if start.calibrate_only else ["fine-tune"] if start.bundle else []
    modality = next((stage["modality"] for stage in written.stages.values() if "modality" in stage), MAMMOGRAM)
    recipe, open_base = checked(*modes), cache(partial(start.open, modality))
    whole = any(stage.get("whole") for stage in written.stages.values())
    if modes and (whole, modality) != (
        (index := open_base().index)["parts"]["view"]["kind"].startswith("whole"),
        index["modality"],
    ):
        raise RecipeError(f"{title} does not suit the bundle to start from; use the '{start.suitable_recipe()}' recipe")
    if "fine-tune" in modes and "backbone" not in open_base().index["parts"]["features"]:
        raise RecipeError("the bundle to start from has no network to fine-tune; run its recipe on all of the data")

    need = None
    if stage := recipe.last("split"):
        earlier = split.known_roles(open_base().folder.parent) if modes else {}
        roles = split.assign_roles(cases, cast(split.Settings, stage.settings), earlier)
        if written.modes.get("breast-labels") and not whole:
            need = _need_for_marks([case for case in cases if roles[case.patient] != split.TEST], roles)
    if need:
        modes = [*(modes or cast(list[Mode], ["fine-tune"])), "breast-labels"]
        recipe = checked(*modes)
    job = Job(recipe, cases, open_base() if recipe.reads(BASE) else None)
    words = _in_words(modes, whole, need, f"{job.base.index['name']} {job.base.index['version']}" if job.base else "")
    replaced = {name for changes in map(written.modes.get, modes) if changes for name in changes.replaced}
    if unused := [stage.name for stage in plain.stages if stage.name in replaced or (modes and stage.kind == "views")]:
        words += f" The recipe's settings for these stages don't apply: {', '.join(unused)}."
    return job, words


def _need_for_marks(cases: list[Case], roles: dict[str, str]) -> str | None:
    lesions = [case for case in cases if case.label != "normal"]
    unboxed = [case for case in lesions if not (case.box or case.mask)]
    if first := next(filter(_is_whole, unboxed), None):
        _refuse_forgotten_boxes(lesions, unboxed)
        return f"{len(unboxed)} of {len(lesions)} lesions have no box (the first: {first.where})"
    labels = split.patient_labels(cases)
    counts = Counter((roles[patient], label) for patient, label in labels.items())
    scarce = [role for role, _ in counts if counts[role, "benign"] < split.MIN_PATIENTS_PER_CLASS]
    return "Too few lesions are benign to learn from those alone" if scarce and "normal" in labels.values() else None


def _refuse_forgotten_boxes(lesions: list[Case], unboxed: list[Case]) -> None:
    """In a manifest where most lesions have a box, one without is a slip, and must not change the whole run."""
    for manifest, boxed in Counter(case.manifest for case in lesions if case.box or case.mask).items():
        without = list(islice(filter(_is_whole, (case for case in unboxed if case.manifest == manifest)), boxed))
        if 0 < len(without) < boxed:
            raise DataError(
                f"{without[0].where}: a {without[0].label} row needs a box or a mask, as most in its manifest have. "
                "To train on the labels of breasts without one, move their rows to a manifest of their own"
            )


def _is_whole(case: Case) -> bool:
    try:
        return max(read_image(Path(case.image), modality=None).pixels.shape) >= MIN_WHOLE_SIDE
    except MammoError as error:
        raise DataError(f"{case.where}: {case.image}: {error}") from error


def _in_words(modes: list[Mode], whole: bool, need: str | None, base: str) -> str:
    if "calibrate-only" in modes:
        return f"Mode: calibration only. The networks and the head of {base} are kept."
    if need:
        return (
            f"Mode: breast labels. {need}, so the finder of {base} is kept, "
            "and its classifier is fine-tuned on the finder's marks."
        )
    what = "whole images" if whole else "lesion boxes"
    return f"Mode: {what}, fine-tuning {base}." if modes else f"Mode: {what}, training anew."
