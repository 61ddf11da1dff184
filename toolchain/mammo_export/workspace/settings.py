"""A stage's settings. Each is described by its docstring, from which docs/settings.md is generated."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

_Value = TypeVar("_Value")
_KEYED_IF_GIVEN = "keyed if given"
# Marks a setting that a released stage gained, whose default does what the stage did before. It is in the stage's key
# only if a recipe gives it, so that stored runs stay finished. A change of its default needs a new revision.
Added = Annotated[_Value, _KEYED_IF_GIVEN]


class Described(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    def to_dict(self) -> dict[str, Any]:
        fields = type(self).model_fields
        added = {name for name, field in fields.items() if _KEYED_IF_GIVEN in field.metadata}
        return self.model_dump(mode="json", exclude=added - self.model_fields_set)

    def only(self, kind: "type[_Part]") -> "_Part":
        """The settings that it inherits from `kind`, by themselves."""
        return kind(**{name: getattr(self, name) for name in self.model_fields_set & kind.model_fields.keys()})


_Part = TypeVar("_Part", bound=Described)


class StageSettings(Described):
    seed: int = Field(default=0, ge=0, lt=2**31)
    """The seed of its random numbers. It is the recipe's own `seed`, unless the stage gives one."""
