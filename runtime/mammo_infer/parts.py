"""The kinds of part that a bundle may declare in each slot."""

from collections.abc import Callable
from typing import Any

from mammo_infer.bundle import Part
from mammo_infer.calibration import Calibration
from mammo_infer.classifier import LesionNetwork
from mammo_infer.engines import EngineChoice
from mammo_infer.errors import BundleError
from mammo_infer.finder import Finder
from mammo_infer.heads.linear import LinearHead
from mammo_infer.heads.svm import SvmHead
from mammo_infer.heads.trees import TreeHead
from mammo_infer.measures.source import LesionMeasures
from mammo_infer.outline_finder import OutlineFinder
from mammo_infer.preprocess.view import ScanViewSpec, ViewSpec
from mammo_infer.scope import ScopeCheck
from mammo_infer.selection import Selection

LOADERS: dict[tuple[str, str], Callable[[Part, EngineChoice], Any]] = {
    ("view", "trimmed"): ViewSpec.load,
    ("view", "whole"): ViewSpec.load,
    ("view", "scan"): ScanViewSpec.load,
    ("view", "whole-scan"): ScanViewSpec.load,
    ("scope", "thumbnail"): ScopeCheck.load,
    ("scope", "scan"): ScopeCheck.load,
    ("finder", "heat-map"): Finder.load,
    ("finder", "outlines"): OutlineFinder.load,
    ("features", "network"): LesionNetwork.load,
    ("features", "one-hot-network"): LesionNetwork.load_one_hot,
    ("features", "measures"): LesionMeasures.load,
    ("selection", "indices"): Selection.load,
    ("head", "trees"): TreeHead.load,
    ("head", "three-class-trees"): TreeHead.load,
    ("head", "linear"): LinearHead.load,
    ("head", "svm"): SvmHead.load,
    ("calibration", "platt"): Calibration.load,
    ("calibration", "three-class-platt"): Calibration.load,
}


def load_part(slot: str, part: Part, engine: EngineChoice) -> Any:
    kind = part.spec["kind"]
    if (slot, kind) not in LOADERS:
        raise BundleError(f"{part.folder}: this runtime knows no {slot} of kind {kind!r}; upgrade mammo-edge")
    return LOADERS[slot, kind](part, engine)
