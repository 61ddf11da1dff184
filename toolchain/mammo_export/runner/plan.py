"""From a recipe, the rows and the command's options to the run that suits them, with its mode in words."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import cast

from mammo_export.data.cases import Case
from mammo_export.data.roles import MIN_PATIENTS_PER_CLASS, TEST, Shares, assign_roles, known_roles, patient_labels
from mammo_export.data.views import ViewSettings
from mammo_export.runner.naming import bundle_name
from mammo_export.runner.recipe import Recipe, check_recipe
from mammo_export.runner.recipe_files import Changes, Mode, RecipeFile
from mammo_export.runner.run import RecipeRun
from mammo_export.runner.stage import StageKinds
from mammo_export.workspace.contents import BASE
from mammo_export.workspace.errors import DataError, RecipeError
from mammo_export.workspace.opening import open_bundle
from mammo_infer.analysis.model import Model
from mammo_infer.domain.errors import MammoError, UsageError
from mammo_infer.domain.view import MIN_WHOLE_SIDE
from mammo_infer.modalities import DEFAULT_MODALITY, modality_named
from mammo_infer.modalities.reading import read_as
from mammo_infer.parts.bundle import Bundle


@dataclass(frozen=True)
class StartingPoint:
    """What `--from`, `--calibrate-only` and `--scope-only` ask for."""

    bundle: str | None = None
    calibrate_only: bool = False
    scope_only: bool = False

    @property
    def modes(self) -> list[Mode]:
        if self.calibrate_only and self.scope_only:
            raise UsageError("give --calibrate-only or --scope-only, not both")
        asked: dict[Mode, object] = {
            "calibrate-only": self.calibrate_only,
            "scope-only": self.scope_only,
            "fine-tune": self.bundle,
        }
        return [mode for mode, given in asked.items() if given][:1]

    def open(self, modality: str = DEFAULT_MODALITY) -> Bundle:
        bundle = open_bundle(self.bundle or modality)
        if not bundle.shipped:
            Model.load(bundle.folder)  # refuses a damaged one
        return bundle

    def suitable_recipe(self) -> str:
        bundle = self.open()
        modality, parts = modality_named(bundle.index.modality), bundle.mass_parts
        if parts["view"].kind == modality.whole_view_kind:
            return modality.whole_image_recipe
        return modality.name if "finder" in parts else modality.lesion_recipe


def plan(
    written: RecipeFile,
    title: str,
    cases: list[Case],
    start: StartingPoint,
    kinds: StageKinds,
    variant: Changes | None = None,
) -> tuple[RecipeRun, str]:
    def in_modes(*modes: Mode) -> Recipe:
        changed = written
        for mode in modes:
            if not (changes := written.modes.get(mode)):
                raise RecipeError(f"{title} has no [modes.{mode}]; extend a shipped recipe that has one")
            changed = changed.changed(changes)
        return check_recipe(changed.changed(variant) if variant else changed, title, kinds)

    plain = check_recipe(written, title, kinds)  # a slip is one even in a stage that the mode leaves out
    modes = start.modes
    viewing = plain.settings_of(ViewSettings) or ViewSettings()
    recipe, open_base = in_modes(*modes), cache(partial(start.open, viewing.modality))
    if modes and open_base().shared_parts["view"].kind not in viewing.view_kinds:
        raise RecipeError(f"{title} does not suit the bundle to start from; use the '{start.suitable_recipe()}' recipe")
    if "fine-tune" in modes and not open_base().mass_parts["features"].spec.get("backbone"):
        raise RecipeError(
            "the bundle to start from has no network to fine-tune; "
            "add --calibrate-only, or make it anew from all of the data"
        )

    need, roles = None, {}
    if shares := recipe.settings_of(Shares):
        roles = assign_roles(cases, shares, known_roles(open_base().folder.parent) if modes else {})
        if written.modes.get("breast-labels") and not (viewing.whole or start.scope_only):
            need = _need_for_marks([case for case in cases if roles[case.patient] != TEST], roles)
    if need:
        modes = [*(modes or cast(list[Mode], ["fine-tune"])), "breast-labels"]
        recipe = in_modes(*modes)
    base = open_base() if recipe.reads(BASE) else None
    recipe = replace(
        recipe, about=recipe.about | {"name": bundle_name(written, modes, base.index.name if base else None)}
    )
    words = _in_words(modes, viewing.whole, need, f"{base.index.name} {base.index.version}" if base else "")
    replaced = {name for changes in map(written.modes.get, modes) if changes for name in changes.replaced}
    replaced |= {stage.name for stage in plain.stages if modes and isinstance(stage.settings, ViewSettings)}
    if unused := [stage.name for stage in plain.stages if stage.name in replaced]:
        words += f" The recipe's settings for these stages don't apply: {', '.join(unused)}."
    return RecipeRun(recipe, cases, base, {patient for patient, role in roles.items() if role == TEST}), words


def _need_for_marks(cases: list[Case], roles: dict[str, str]) -> str | None:
    lesions = [case for case in cases if case.label != "normal"]
    unboxed = [case for case in lesions if not (case.box or case.mask)]
    if first := next(filter(_is_whole, unboxed), None):
        _refuse_forgotten_boxes(lesions, unboxed)
        return f"{len(unboxed)} of {len(lesions)} lesions have no box (the first: {first.where})"
    labels = patient_labels(cases)
    counts = Counter((roles[patient], label) for patient, label in labels.items())
    scarce = [role for role, _ in counts if counts[role, "benign"] < MIN_PATIENTS_PER_CLASS]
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
        return max(read_as(case.image, None).pixels.shape) >= MIN_WHOLE_SIDE
    except MammoError as error:
        raise DataError(f"{case.where}: {case.image}: {error}") from error


def _in_words(modes: list[Mode], whole: bool, need: str | None, base: str) -> str:
    if "calibrate-only" in modes:
        return f"Mode: calibration only. The networks and the head of {base} are kept."
    if "scope-only" in modes:
        return f"Mode: scope check only. Every other part of {base} is kept."
    if need:
        return (
            f"Mode: breast labels. {need}, so the finder of {base} is kept, "
            "and its classifier is fine-tuned on the finder's marks."
        )
    what = "whole images" if whole else "lesion boxes"
    return f"Mode: {what}, fine-tuning {base}." if modes else f"Mode: {what}, training anew."
