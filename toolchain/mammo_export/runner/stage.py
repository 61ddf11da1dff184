"""What a stage is: a function from settings and input folders to one folder."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, get_args

from mammo_export.runner.workload import Workload
from mammo_export.workspace.settings import StageSettings

if TYPE_CHECKING:
    from mammo_export.runner.recipe import Recipe

_Settings = TypeVar("_Settings", bound=StageSettings)


@dataclass(frozen=True)
class Stage(Generic[_Settings]):
    """One stage of a recipe. Each kind is a subclass, whose docstring describes it in docs/settings.md.

    It has `run(self, out, ...)`, whose other parameters are its inputs, each annotated with what that folder holds.
    """

    settings: _Settings
    name: str = ""
    inputs: dict[str, str] = field(default_factory=dict)  # the stage that gives each, by the parameter's name

    kind: ClassVar[str]
    makes: ClassVar[object]
    # Raise it when a change to the code changes what the stage makes. Stored runs then make it again.
    revision: ClassVar[int] = 1
    slot: ClassVar[str] = ""  # of the bundle part that it fits
    trains: ClassVar[bool] = False
    reads_test_rows: ClassVar[bool] = False
    run: ClassVar[Callable[..., str | None]]

    @classmethod
    def settings_class(cls) -> type[StageSettings]:
        settings: type[StageSettings] = get_args(vars(cls)["__orig_bases__"][0])[0]
        return settings

    @classmethod
    def input_parameters(cls) -> list[inspect.Parameter]:
        return list(inspect.signature(cls.run).parameters.values())[2:]

    def key(self, digests: dict[str, str]) -> list[object]:
        """What its result depends on, given its inputs' digests. It holds no path."""
        return [self.kind, self.settings.to_dict(), digests, *[self.revision] * (self.revision > 1)]

    def check(self, recipe: "Recipe") -> None:
        """Raise `RecipeError` if its settings, its inputs and the other stages don't go together."""

    def expand(self, recipe: "Recipe") -> "Recipe":
        """The recipe, with any stages that this one's settings call for."""
        return recipe

    def seconds(self, work: Workload, recipe: "Recipe") -> float:
        """About how long it will take."""
        return 0

    def download(self) -> None:
        """Fetch what it will need, so that a failure comes before any stage has run."""

    def relocate(self, out: Path, inputs: dict[str, Path]) -> None:
        """Bring the paths in its finished folder up to date, since the data may have moved."""


StageKinds = Mapping[str, type[Stage[Any]]]
