"""One part of a bundle, before it is loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from mammo_infer.engines import EngineChoice, Network
from mammo_infer.parts.index import FieldError, typed

_Settings = TypeVar("_Settings")


class _Head(Struct):
    kind: str
    files: dict[str, str] = {}


@dataclass(frozen=True)
class Part:
    """Its entry in the index, which lies at `field`, and checked access to the files that the entry names."""

    slot: str
    field: str
    kind: str
    files: dict[str, str]
    spec: dict[str, Any]
    read_file: Callable[[str], bytes]
    folder: Path
    trusted: bool

    @classmethod
    def parse(
        cls, field: str, spec: dict[str, Any], read_file: Callable[[str], bytes], folder: Path, trusted: bool
    ) -> "Part":
        head = typed(spec, _Head, field)
        return cls(field.rpartition(".")[2], field, head.kind, head.files, spec, read_file, folder, trusted)

    def settings(self, kind: type[_Settings]) -> _Settings:
        own = {name: value for name, value in self.spec.items() if name not in _Head.__struct_fields__}
        return typed(own, kind, self.field)

    def read(self, key: str) -> bytes:
        if key not in self.files:
            raise FieldError(f"`{self.field}.files`: missing `{key}`")
        return self.read_file(self.files[key])

    def network(self, engine: EngineChoice) -> Network:
        return engine.load(self.read(engine.file_key))
