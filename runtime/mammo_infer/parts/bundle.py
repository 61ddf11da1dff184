"""A bundle is a folder that holds a whole model. See docs/bundles.md for the format."""

import hashlib
import os
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

import mammo_models
from mammo_infer.domain.errors import BundleError, UsageError
from mammo_infer.parts.index import FORMAT, MASSES, SHARED_SLOTS, BundleIndex, FieldError, PartSpecs, format_of_index
from mammo_infer.parts.needs import with_stated_needs
from mammo_infer.parts.part import Part

INDEX_FILE = "bundle.json"
CHECKSUM_FILE = "SHA256SUMS"
MAX_BUNDLE_BYTES = 500_000_000


@dataclass(frozen=True)
class Bundle:
    folder: Path
    index: BundleIndex
    checksums: dict[str, str]
    shipped: bool
    trusted: bool
    shared_parts: dict[str, Part]
    task_parts: dict[str, dict[str, Part]]

    @classmethod
    def open(cls, name_or_path: str | Path, trust: bool = False) -> "Bundle":
        folder = find_bundle(name_or_path)
        try:
            if sum(file.stat().st_size for file in folder.iterdir()) > MAX_BUNDLE_BYTES:
                raise BundleError(f"{folder}: larger than the limit of {MAX_BUNDLE_BYTES // 10**6} MB for a bundle")
            content = msgspec.json.decode(stored := (folder / INDEX_FILE).read_bytes())
            # First, since a newer format may keep its checksums another way.
            if (stated := format_of_index(content)) > FORMAT:
                raise BundleError(
                    f"{folder}: bundle format {stated} is newer than this runtime's ({FORMAT}); upgrade mammo-edge"
                )
            listing = (folder / CHECKSUM_FILE).read_text(encoding="utf-8")
            checksums = {name: each for each, name in re.findall(r"^([0-9a-f]{64})  ([\w.-]+)$", listing, re.MULTILINE)}
            _read_checked(folder, checksums, INDEX_FILE, stored)
            return cls._of(folder, BundleIndex.parse(content), checksums, trust)
        except FieldError as error:
            raise damaged(folder, f"{INDEX_FILE}: {error}") from error
        except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
            raise damaged(folder, f"can't read {INDEX_FILE} or {CHECKSUM_FILE}") from error

    @classmethod
    def _of(cls, folder: Path, index: BundleIndex, checksums: dict[str, str], trust: bool) -> "Bundle":
        shipped, read = folder in mammo_models.bundles().values(), partial(_read_checked, folder, checksums)

        def parsed(field: str, specs: PartSpecs) -> dict[str, Part]:
            return {
                slot: Part.parse(
                    f"{field}.{slot}",
                    with_stated_needs(spec, index) if slot == "features" else spec,
                    read,
                    folder,
                    trust or shipped,
                )
                for slot, spec in specs.items()
            }

        shared, tasks = (
            parsed("parts", index.parts),
            {name: parsed(f"tasks.{name}", specs) for name, specs in index.tasks.items()},
        )
        if not tasks:
            tasks = {MASSES: {slot: shared.pop(slot) for slot in index.parts if slot not in SHARED_SLOTS}}
        if "view" not in shared or shared.keys() - SHARED_SLOTS:
            raise FieldError("`parts`: every task shares a `view`, perhaps a `scope`, and nothing else")
        return cls(folder, index, checksums, shipped, trust or shipped, shared, tasks)

    @property
    def mass_parts(self) -> dict[str, Part]:
        """All that a mass is judged by."""
        return self.shared_parts | self.task_parts[MASSES]

    def read(self, name: str) -> bytes:
        return _read_checked(self.folder, self.checksums, name)


def find_bundle(name_or_path: str | Path) -> Path:
    """A string that names a shipped bundle means that bundle, whatever the current folder holds."""
    if not isinstance(name_or_path, str | os.PathLike):
        raise UsageError("a bundle is given by its shipped name, or by the path of its folder")
    shipped = mammo_models.bundles()
    folder = (shipped.get(name_or_path) if isinstance(name_or_path, str) else None) or Path(name_or_path)
    if folder.name == INDEX_FILE:
        folder = folder.parent
    if not (folder / INDEX_FILE).is_file():
        raise BundleError(
            f"{name_or_path}: neither a folder with a {INDEX_FILE} nor a shipped bundle ({', '.join(shipped)})"
        )
    return folder.resolve()


def _read_checked(folder: Path, checksums: dict[str, str], name: str, content: bytes | None = None) -> bytes:
    if name not in checksums:
        raise damaged(folder, f"{name} has no checksum")
    if not (folder / name).is_file():
        raise damaged(folder, f"{name} is missing")
    content = content or (folder / name).read_bytes()
    if hashlib.sha256(content).hexdigest() != checksums[name]:
        raise damaged(folder, f"{name} does not match its checksum")
    return content


def damaged(folder: Path, cause: str) -> BundleError:
    return BundleError(f"{folder}: damaged bundle: {cause}; copy, install or export it again")


def too_new(folder: Path, what: str) -> BundleError:
    return BundleError(f"{folder}: this runtime knows no {what}; upgrade mammo-edge")
