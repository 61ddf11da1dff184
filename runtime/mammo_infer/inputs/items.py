"""Turn files, folders and manifests into a list of what is asked of which image, in order."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mammo_infer.domain.errors import ManifestError, UsageError
from mammo_infer.domain.formats import format_of
from mammo_infer.domain.request import Request
from mammo_infer.inputs.tables import TABLE_SUFFIXES

_IMAGE_SUFFIXES = {".dcm", ".dicom", ".png", ".jpg", ".jpeg", ".pgm", ".tif", ".tiff"}
_OVERLAY_SUFFIX = ".overlay.png"
_OWN_SUFFIXES = (_OVERLAY_SUFFIX, ".report.dcm", ".overlay.dcm")


@dataclass(frozen=True)
class InputItem:
    """One request of one file. With a `problem`, it can only be reported."""

    path: Path
    request: Request = field(default_factory=Request)
    columns: dict[str, str] | None = None
    notes: tuple[str, ...] = ()
    problem: str | None = None

    @property
    def output_stem(self) -> str:
        """Two items share a name only if they ask the same of the same file, in this run or in another."""
        digest = hashlib.sha256(ascii((os.path.abspath(self.path), self.request)).encode()).hexdigest()
        return f"{self.path.stem[:50]}-{digest[:12]}"

    @property
    def overlay_name(self) -> str:
        return self.output_stem + _OVERLAY_SUFFIX


def collect_items(inputs: Iterable[Path], request: Request) -> tuple[list[InputItem], int]:
    """The items, and how many files in folders were skipped for not being images."""
    items: list[InputItem] = []
    skipped = 0
    for path in inputs:
        if os.path.isdir(path):
            found = list(_folder_items(path, request))
            skipped += found.count(None)
            items += [item for item in found if item] or [InputItem(path, problem="no images in this folder")]
        elif path.suffix.lower() in TABLE_SUFFIXES or (path.suffix.lower() == ".txt" and not _is_image(path)):
            items += _manifest_items(path, request)
        else:
            items.append(InputItem(path, request))
    return items, skipped


def _folder_items(folder: Path, request: Request) -> Iterator[InputItem | None]:
    """None stands for a skipped file."""
    unlisted: list[OSError] = []
    seen: set[str] = set()
    for parent, folders, names in os.walk(folder, onerror=unlisted.append, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        for name in sorted(names):
            path = Path(parent, name)
            yield InputItem(path, request) if _is_image(path) else None
    for error in unlisted:
        yield InputItem(Path(error.filename), problem=f"can't list this folder: {error.strerror}")


def _is_image(path: Path) -> bool:
    # macOS's attribute files, a disc's index, and an earlier run's output.
    if path.name.startswith("._") or path.name.upper() == "DICOMDIR" or path.name.endswith(_OWN_SUFFIXES):
        return False
    if path.suffix.lower() in _IMAGE_SUFFIXES:  # a broken image must be reported, not skipped
        return True
    if os.path.exists(path) and not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file:
            start = file.read(256)
    except OSError:
        return True
    # A failed copy is empty or all zeros, under a name such as DICOM files have: IM0002, or a UID.
    return bool(format_of(start) or (re.fullmatch(r"\w*\d(\.\d+)*", path.name) and not any(start)))


def _manifest_items(manifest: Path, request: Request) -> list[InputItem]:
    from mammo_infer.inputs.boxes import BOX_COLUMNS
    from mammo_infer.inputs.manifest import BadRow, read_rows

    if request.roi or request.descriptors:
        raise UsageError("a manifest gives each row's box and descriptors in its columns; drop those options")
    try:
        rows = read_rows(manifest)
    except ManifestError as error:
        return [InputItem(manifest, problem=str(error).removeprefix(f"{manifest}: "))]
    items = []
    for row in rows:
        columns = {name: cell for name, cell in row.columns.items() if name not in ("image", *BOX_COLUMNS)} or None
        if isinstance(row, BadRow):
            items.append(InputItem(row.image, columns=columns, problem=row.problem))
        elif row.box or request.cropped:
            lesion = Request(row.box, cropped=not row.box, descriptors=row.descriptors, sensitivity=request.sensitivity)
            items.append(InputItem(row.image, lesion, columns))
        else:
            notes = ("The row has no box, so its descriptors were not used.",) if row.descriptors else ()
            items.append(InputItem(row.image, request, columns, notes))
    return items
