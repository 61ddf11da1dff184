"""The kinds of part that a bundle may declare in each slot."""

from pkgutil import resolve_name
from typing import Any

from mammo_infer.engines import EngineChoice
from mammo_infer.parts.bundle import too_new
from mammo_infer.parts.part import Part
from mammo_infer.parts.view import VIEW_KINDS

# A loader takes the part and the engine. It is named, so that only the kinds in use are imported.
LOADERS = {
    **{("view", kind): "view:load_view" for kind in VIEW_KINDS},
    ("scope", "thumbnail"): "scope:ScopeCheck.load",
    ("scope", "framing"): "scope:FramingCheck.load",
    ("scope", "scan"): "scope:ScanScopeCheck.load",
    ("finder", "heat-map"): "finder:Finder.load",
    ("finder", "dense"): "dense_finder:DenseFinder.load",
    ("finder", "outlines"): "outline_finder:OutlineFinder.load",
    ("features", "network"): "classifier:LesionNetwork.load",
    ("features", "one-hot-network"): "classifier:LesionNetwork.load",
    ("features", "imported-network"): "imported:ImportedNetwork.load",
    ("features", "measures"): "measures.source:LesionMeasures.load",
    ("selection", "indices"): "selection:Selection.load",
    ("head", "trees"): "heads.trees:TreeHead.load",
    ("head", "three-class-trees"): "heads.trees:TreeHead.load",
    ("head", "context-trees"): "heads.context:ContextHead.load",
    ("head", "linear"): "heads.linear:LinearHead.load",
    ("head", "svm"): "heads.svm:SvmHead.load",
    ("calibration", "platt"): "calibration:Calibration.load",
    ("calibration", "three-class-platt"): "calibration:Calibration.load",
}


def load_part(part: Part, engine: EngineChoice) -> Any:
    if (part.slot, part.kind) not in LOADERS:
        raise too_new(part.folder, f"{part.slot} of kind {part.kind!r}")
    return resolve_name(f"{__package__}.{LOADERS[part.slot, part.kind]}")(part, engine)
