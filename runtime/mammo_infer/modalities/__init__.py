"""The table of modalities. Each is a module here, loaded on first use so that `--help` needs no NumPy."""

from importlib import import_module
from typing import TYPE_CHECKING

from mammo_infer.domain.errors import UsageError
from mammo_infer.domain.facts import Facts

if TYPE_CHECKING:
    from mammo_infer.domain.modality import Modality

# An untagged picture is offered to them in this order.
MODALITIES = ("mammogram", "ultrasound")
DEFAULT_MODALITY = MODALITIES[0]


def modality_named(name: str) -> "Modality":
    if name not in MODALITIES:
        raise UsageError(f"unknown modality {name!r}; use {' or '.join(MODALITIES)}")
    modality: Modality = import_module(f"{__name__}.{name}").MODALITY
    return modality


def every_modality() -> "list[Modality]":
    return list(map(modality_named, MODALITIES))


def tagged_modality(facts: Facts) -> "Modality | None":
    return next((each for each in map(modality_named, MODALITIES) if each.is_named_by(facts)), None)
