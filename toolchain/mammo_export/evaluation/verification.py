"""Check a bundle's int8 and ONNX networks against the float ones that they were made from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pydantic import Field

from mammo_export.data.store import Lesion, StoredImage, labels_of
from mammo_export.evaluation.fidelity import Answers, answer_lesions, correlation, differences, search_images
from mammo_export.metrics.detection import sensitivity_at
from mammo_export.metrics.statistics import NEAR_CHANCE, auc, auc_change
from mammo_export.workspace.progress import progress
from mammo_export.workspace.settings import Added, StageSettings
from mammo_infer.analysis.model import Model
from mammo_infer.tasks.masses import MassTask

Checks = dict[str, dict[str, Any]]
FINDER, WHOLE_IMAGES = "finder", "whole images"


class Limits(StageSettings):
    min_correlation: float = Field(0.98, ge=-1, le=1)
    """It fails if logits or heat maps correlate less than this with the float ones."""
    max_auc_drop: float = Field(0.01, ge=0)
    """It fails if int8 loses more AUC than this, with a 95% interval that excludes zero."""
    max_change: Added[float] = Field(0.03, ge=0, le=1)
    """It fails if any two of float, LiteRT and ONNX Runtime differ in probability by more than this on average."""
    max_labels_changed: Added[float] = Field(0.05, ge=0, le=1)
    """It fails if more than this share of the labels, and more than one, change while their probability moves by
    over 0.05."""
    max_boxes_lost: Added[float] = Field(0.1, ge=0, le=1)
    """It fails if more than this share of the clearly listed marks, and more than one, have no match in the other's."""


@dataclass(frozen=True)
class Verification:
    """`exact` has the float networks, in the slots that `floats` names, under the bundle's own head and calibration."""

    exact: MassTask
    floats: set[str]
    lesions: list[Lesion]
    sets: list[str]
    images: list[StoredImage]

    @cached_property
    def _askers(self) -> dict[str, Callable[[MassTask], Answers]]:
        askers: dict[str, Callable[[MassTask], Answers]] = {
            f"classifier ({name})": partial(answer_lesions, lesions=self.lesions, set_name=name) for name in self.sets
        }
        return askers | ({WHOLE_IMAGES: partial(search_images, images=self.images)} if self.images else {})

    @cached_property
    def _wanted(self) -> dict[str, Answers]:
        return {name: self._askers[name](self.exact) for name in progress(list(self._askers), "float answers")}

    def checks(self, bundle: Path) -> Checks:
        litert, onnx = (Model.load(bundle, engine=engine, trust_bundle=True).masses for engine in ("litert", "onnx"))
        # A kept network was checked before.
        onnx = replace(litert, **{slot: getattr(onnx, slot) for slot in self.floats})
        checks: Checks = {}
        for name in progress(list(self._wanted), "comparing"):
            wanted, got, from_onnx = self._wanted[name], self._askers[name](litert), self._askers[name](onnx)
            pairs = {
                "LiteRT and float": (got, wanted),
                "ONNX and float": (from_onnx, wanted),
                "LiteRT and ONNX": (got, from_onnx),
            }
            checks[name] = {"answers": {title: differences(*pair) for title, pair in pairs.items()}}
            raw = {"correlation": correlation(wanted, got), "onnx_correlation": correlation(wanted, from_onnx)}
            if name != WHOLE_IMAGES:
                checks[name] |= raw | self._aucs(wanted, got)
            elif FINDER in self.floats:
                found = (round(sensitivity_at(each.marks, 1), 4) for each in (wanted, got))
                checks[FINDER] = raw | dict(zip(("float_sensitivity", "sensitivity"), found, strict=True))
        return checks

    def _aucs(self, wanted: Answers, got: Answers) -> dict[str, Any]:
        """Without the head, which was fitted on these patients and would flatter the bundle."""
        labels, patients = labels_of(self.lesions), [lesion.image.patient for lesion in self.lesions]
        return {
            "float_auc": round(auc(labels, wanted.raw), 4),
            "auc_change": auc_change(labels, got.raw, wanted.raw, patients),
        }


def find_fault(check: dict[str, Any], limits: Limits) -> str | None:
    for key, engine in (("correlation", "LiteRT"), ("onnx_correlation", "ONNX Runtime")):
        if check.get(key, 1) < limits.min_correlation:
            return f"correlates {check[key]:.3f} with the float one on {engine}, below {limits.min_correlation}"
    change = check.get("auc_change")
    if change and change["value"] < -limits.max_auc_drop and change["high"] < 0 and check["float_auc"] > NEAR_CHANCE:
        return f"loses {-change['value']:.3f} AUC (95% interval {-change['high']:.3f} to {-change['low']:.3f})"
    for pair, each in check.get("answers", {}).items():
        if each["mean_change"] > limits.max_change:
            return f"gives probabilities that differ by {each['mean_change']:.3f} on average between {pair}"
        if each["clear_labels_changed"] > max(limits.max_labels_changed * each["count"], 1):
            return f"gives {each['clear_labels_changed']} of {each['count']} labels that differ between {pair}"
        if each["boxes_lost"] > max(limits.max_boxes_lost * each["boxes"], 1):
            return f"gives {each['boxes_lost']} of {each['boxes']} boxes that differ between {pair}"
    return None


def faults(checks: Checks, limits: Limits) -> list[str]:
    names = {WHOLE_IMAGES: "search of whole images"}
    return [
        f"the int8 {names.get(name, name)} {fault}"
        for name, check in checks.items()
        if (fault := find_fault(check, limits))
    ]
