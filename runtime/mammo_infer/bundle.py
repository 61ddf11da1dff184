"""A bundle is a folder that holds a whole model. See docs/bundles.md for the format."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mammo_models
from mammo_infer.errors import BundleError

FORMAT = 1
INDEX_FILE = "bundle.json"
CHECKSUM_FILE = "SHA256SUMS"
MAX_BUNDLE_BYTES = 500_000_000
_MAX_SETTING = 4096


@dataclass(frozen=True)
class Part:
    """One part's settings, and checked access to the files that they name."""

    spec: dict[str, Any]
    read_file: Callable[[str], bytes]
    folder: Path
    trusted: bool

    def read(self, key: str) -> bytes:
        return self.read_file(self.spec["files"][key])


@dataclass(frozen=True)
class Bundle:
    folder: Path
    index: dict[str, Any]
    checksums: dict[str, str]
    shipped: bool
    trusted: bool

    @classmethod
    def open(cls, name_or_path: str | Path, trust: bool = False) -> "Bundle":
        """A string that names a shipped bundle means that bundle, whatever the current folder holds."""
        shipped = mammo_models.bundles()
        folder = (shipped.get(name_or_path) if isinstance(name_or_path, str) else None) or Path(name_or_path)
        if folder.name == INDEX_FILE:
            folder = folder.parent
        if not (folder / INDEX_FILE).is_file():
            raise BundleError(
                f"{name_or_path}: neither a folder with a {INDEX_FILE} nor a shipped bundle ({', '.join(shipped)})"
            )
        folder = folder.resolve()
        try:
            if sum(file.stat().st_size for file in folder.iterdir()) > MAX_BUNDLE_BYTES:
                raise BundleError(f"{folder}: larger than the limit of {MAX_BUNDLE_BYTES // 10**6} MB for a bundle")
            index = json.loads((folder / INDEX_FILE).read_bytes())
            # First, since a newer format may keep its checksums another way.
            if index["format"] > FORMAT:
                raise BundleError(
                    f"{folder}: bundle format {index['format']} is newer than this runtime's ({FORMAT}); "
                    "upgrade mammo-edge"
                )
            listing = (folder / CHECKSUM_FILE).read_text(encoding="utf-8")
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            raise damaged(folder, f"can't read {INDEX_FILE} or {CHECKSUM_FILE}") from error
        checksums = {name: digest for digest, name in re.findall(r"^([0-9a-f]{64})  ([\w.-]+)$", listing, re.MULTILINE)}
        is_shipped = folder in shipped.values()
        bundle = cls(folder, index, checksums, is_shipped, trust or is_shipped)
        bundle.read(INDEX_FILE)
        return bundle

    def read(self, name: str) -> bytes:
        if name not in self.checksums:
            raise damaged(self.folder, f"{name} has no checksum")
        if not (self.folder / name).is_file():
            raise damaged(self.folder, f"{name} is missing")
        content = (self.folder / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.checksums[name]:
            raise damaged(self.folder, f"{name} does not match its checksum")
        return content

    def parts(self) -> dict[str, Part]:
        if not _numbers_are_sane(self.index["parts"]):
            raise damaged(self.folder, "a setting is out of range")
        return {slot: Part(spec, self.read, self.folder, self.trusted) for slot, spec in self.index["parts"].items()}


def _numbers_are_sane(setting: object) -> bool:
    """No size or weight comes near the limit, and one past it could exhaust the memory."""
    if isinstance(setting, dict | list):
        return all(map(_numbers_are_sane, setting.values() if isinstance(setting, dict) else setting))
    return not isinstance(setting, int | float) or abs(setting) <= _MAX_SETTING


def damaged(folder: Path, cause: str) -> BundleError:
    return BundleError(f"{folder}: damaged bundle: {cause}; copy, install or export it again")
