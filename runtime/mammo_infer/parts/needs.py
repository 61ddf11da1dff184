"""The descriptors without which a classifier gives no sound answer."""

from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from mammo_infer.domain.descriptors import Descriptors
from mammo_infer.parts.index import BundleIndex, typed

# A mass's own descriptors. Density and subtlety say too little of malignancy to be missed.
NeededName = Literal["shape", "margins", "assessment"]
# A recipe's `branches` with which the classifier never learns to do without descriptors.
ALWAYS_DESCRIBED = ("both", "descriptors")


@dataclass(frozen=True)
class DescriptorNeeds:
    """Each of `names`, which its training masses all had. With no names, any one that describes the mass."""

    names: tuple[NeededName, ...] = ()

    def met_by(self, given: Descriptors) -> bool:
        return given.describe_the_mass and all(given.only([name]) for name in self.names)

    def __str__(self) -> str:
        return " and ".join(f"--{name}" for name in self.names) or "--shape, --margins or --assessment"


class _Stage(Struct):
    run: str = ""
    inputs: dict[str, str] = {}
    branches: str | None = None


def with_stated_needs(spec: dict[str, Any], index: BundleIndex) -> dict[str, Any]:
    """A `features` part. In an older bundle, only the recipe or the lineage says that it needs descriptors."""
    if spec.get("backbone") and "needs" not in spec and _branches(index) in ALWAYS_DESCRIBED:
        return spec | {"needs": []}
    return spec


class _Lineage(Struct):
    feeding: _Stage | None = None


class _Report(Struct):
    base: _Lineage | None = None


def _branches(index: BundleIndex) -> str | None:
    """Of the stage that prepared the exported classifier's inputs, in this run or in its base's."""
    stages = typed(index.recipe.get("stages", {}), dict[str, _Stage], "recipe.stages")
    stage = next((each for each in reversed(stages.values()) if each.run == "quantize-classifier"), None)
    while stage and stage.run != "choose-preprocessing":
        sources = (stage.inputs[role] for role in ("student", "start", "preprocessing") if role in stage.inputs)
        stage = stages.pop(next(sources, ""), None)  # taken out, so that a circle ends
    if stage:
        return stage.branches
    reports = typed(index.results.get("training", {}), dict[str, _Report], "results.training")
    return next((each.base.feeding.branches for each in reports.values() if each.base and each.base.feeding), None)
