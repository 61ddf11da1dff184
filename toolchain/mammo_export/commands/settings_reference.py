"""Print the reference of recipe settings: `python -m mammo_export.commands.settings_reference > docs/settings.md`."""

import inspect
import json
from typing import Any, get_args

from mammo_export.runner.stage import Stage, StageKinds
from mammo_export.stages import STAGES
from mammo_export.templates.tables import table
from mammo_export.workspace.settings import StageSettings

_Schema = dict[str, Any]
_INTRODUCTION = """\
# Recipe settings

This page lists every kind of stage that a recipe can name in `run`, with the inputs that it reads and the settings that
it takes. [Recipes](recipes.md) explains how to write a recipe, and the [glossary](glossary.md) explains the terms.

A default applies only where the recipe gives no value. The shipped recipes give many, so a recipe that extends one
starts from that recipe's values.

The page is generated from the stages' code. To change it, edit their docstrings, and then run
`python -m mammo_export.commands.settings_reference > docs/settings.md`.
"""
_TYPES = {"integer": "whole number", "number": "number", "string": "text", "boolean": "`true` or `false`"}
_BOUNDS = {
    "minimum": "at least {:.10g}",
    "exclusiveMinimum": "above {:.10g}",
    "maximum": "at most {:.10g}",
    "exclusiveMaximum": "below {:.10g}",
    "multipleOf": "a multiple of {}",
}


def settings_reference(kinds: StageKinds) -> str:
    sections = [
        _INTRODUCTION,
        "The stages are " + ", ".join(f"[`{kind}`](#{kind})" for kind in kinds) + ".\n",
        "## Every stage\n",
        _settings_table(StageSettings, list(StageSettings.model_fields)),
    ]
    return "\n".join(sections + [_section(kind, stage) for kind, stage in kinds.items()])


def _section(kind: str, stage: type[Stage[Any]]) -> str:
    own = [name for name in stage.settings_class().model_fields if name not in StageSettings.model_fields]
    return "\n".join(
        [
            f"## {kind}\n",
            f"{_one_line(stage.__doc__)} Its folder holds {_content(stage.makes)}.\n",
            table(["Input", "What it must hold", "Required"], map(_input_row, stage.input_parameters())),
            _settings_table(stage.settings_class(), own) if own else "It has no settings of its own.\n",
        ]
    )


def _input_row(parameter: inspect.Parameter) -> tuple[str, str, str]:
    if parameter.kind == parameter.VAR_KEYWORD:
        return "Any others", "anything", "no"
    required = "yes" if parameter.default is parameter.empty else "no"
    return f"`{parameter.name}`", _content(parameter.annotation), required


def _content(annotation: object) -> str:
    """The words that an annotation from `workspace.contents` carries, or those of each in a union."""
    members = get_args(annotation)
    if isinstance(members[-1], str):
        return members[-1]
    return " or ".join(_content(member) for member in members if member is not type(None))


def _settings_table(settings: type[StageSettings], names: list[str]) -> str:
    schema = settings.model_json_schema()
    rows = [
        (f"`{name}`", _values(field, schema.get("$defs", {})), _default(field), _one_line(field["description"]))
        for name, field in schema["properties"].items()
        if name in names
    ]
    return table(["Setting", "Values", "Default", "Meaning"], rows)


def _values(schema: _Schema, definitions: dict[str, _Schema]) -> str:
    if "$ref" in schema:
        return _values(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return "; or ".join(_values(each, definitions) for each in schema["anyOf"])
    if "enum" in schema or "const" in schema:
        return ", ".join(map(_as_toml, schema.get("enum") or [schema["const"]]))
    if schema["type"] == "array":
        items = schema.get("prefixItems") or [schema["items"]]
        length = f" of {len(items)}" if "prefixItems" in schema else ""
        each = " or ".join(dict.fromkeys(_values(item, definitions) for item in items))
        return f"{'non-empty ' if schema.get('minItems') and not length else ''}list{length} (each: {each})"
    if schema["type"] == "object":
        keys = " and ".join(f"`{key}`" for key in schema.get("properties", ()))
        return f"table of {keys}" if keys else "table"
    bounds = [words.format(schema[key]) for key, words in _BOUNDS.items() if key in schema]
    return ", ".join([_TYPES[schema["type"]], *bounds])


def _default(schema: _Schema) -> str:
    return _as_toml(schema["default"]) if "default" in schema else "required"


def _as_toml(value: object) -> str:
    # On one line, TOML differs from JSON only in how a table joins a key to its value.
    return f"`{json.dumps(value, separators=(', ', ' = '))}`"


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())


if __name__ == "__main__":
    print(settings_reference(STAGES), end="")
