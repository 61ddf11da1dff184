"""The model card, written from a bundle's index so that it can't drift from the model."""

from typing import Any

from msgspec import convert

from mammo_export.data.roles import HELD_OUT, Shares
from mammo_export.metrics.statistics import SHOWN_SENSITIVITIES
from mammo_export.templates.environment import render
from mammo_infer.modalities import modality_named
from mammo_infer.parts.calibration import Scale
from mammo_infer.parts.index import BundleIndex
from mammo_infer.parts.needs import DescriptorNeeds, with_stated_needs


def model_card(index: BundleIndex) -> str:
    parts, stages, reports = index.mass_specs, index.recipe["stages"], index.results["training"]
    modality, counts = modality_named(index.modality), _counts_by_role(index)
    judges_whole = parts["view"]["kind"] == modality.whole_view_kind
    stage_kinds = {stage["run"] for stage in stages.values()}
    needed = with_stated_needs(parts["features"], index).get("needs")
    return render(
        "card/card.md.j2",
        index=index,
        modality=modality,
        parts=parts,
        calibration=parts.get("calibration", {}),
        steps=[
            _step_text(step) for step in [*parts["view"]["steps"], *parts["features"].get("patch", {}).get("steps", [])]
        ],
        judges_whole=judges_whole,
        guesses_location=any(stage.get("locate") for stage in stages.values()),
        takes_descriptors=modality.takes_descriptors and not judges_whole and "feeding" not in parts["features"],
        imported=_reported(index, "imported") or _reported(index, "base").get("imported"),
        needs=DescriptorNeeds(tuple(needed)) if needed is not None else None,
        stages=stages,
        stage_kinds=stage_kinds,
        has_fitted_head=bool(stage_kinds & {"fit-svm", "fit-linear", "tune-trees"}),
        folded=_folded_shares(index),
        counts=counts,
        has_unboxed=any(each.get("unboxed_images") for each in counts.values()),
        trained_on_normals=trained_on_normals(index),
        base=_reported(index, "base"),
        validation_aucs={name: each["validation_auc"] for name, each in reports.items() if "validation_auc" in each},
        finder_steps=_finder_steps(reports),
        spared=_reported(index, "spared"),
        thresholds={
            name: [convert(scale, Scale).at(each).threshold for each in SHOWN_SENSITIVITIES]
            for name, scale in parts.get("calibration", {}).items()
            if isinstance(scale, dict) and scale.get("curve")
        },
        sensitivities=SHOWN_SENSITIVITIES,
        no_pixel_auc=_reported(index, "no_pixel_auc"),
    )


def trained_on_normals(index: BundleIndex) -> bool:
    """Whether its networks did, in this run or an earlier one."""
    counts = [each for role, each in _counts_by_role(index).items() if role != HELD_OUT]
    base = _reported(index, "base")
    return any(each["normal_images"] for each in counts) or bool(base and base["trained_on_normals"])


def _finder_steps(reports: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """What was measured of a dense finder after each step, by the stage's name, with its helpers first."""
    steps = {name: each for name, each in reports.items() if each.keys() & {"finder", "ensemble"} and each["held_out"]}
    return dict(sorted(steps.items(), key=lambda step: any(other.startswith(f"{step[0]}-") for other in steps)))


def _reported(index: BundleIndex, key: str) -> dict[str, Any]:
    """From the first stage that has any."""
    return next((report[key] for report in index.results["training"].values() if report.get(key)), {})


def _folded_shares(index: BundleIndex) -> Shares | None:
    """The split's settings, if it dealt folds."""
    splits = (stage for stage in index.recipe["stages"].values() if stage["run"] == "split")
    stored = (Shares(**{name: split[name] for name in split.keys() & Shares.model_fields.keys()}) for split in splits)
    return next((shares for shares in stored if shares.fold_count), None)


def _counts_by_role(index: BundleIndex) -> dict[str, dict[str, int]]:
    counts, folded = _reported(index, "counts"), _folded_shares(index)
    if counts and folded and not folded.one_finder:
        return {"training": {key: sum(each[key] for each in counts.values()) for key in counts[HELD_OUT]}}
    return counts


def _step_text(step: dict[str, Any]) -> str:
    return " ".join(
        str(value) if key == "step" else f"{key}={value if isinstance(value, str) else format(value, 'g')}"
        for key, value in step.items()
    )
