"""Turn files, folders and manifests into jobs, in order."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from mammo_infer.choice import Models
from mammo_infer.errors import ManifestError, UnreadableError, UsageError
from mammo_infer.examination import Examination
from mammo_infer.images.formats import detect_format
from mammo_infer.manifest import BOX_COLUMNS, BadRow, read_rows
from mammo_infer.request import Request
from mammo_infer.result import Result
from mammo_infer.tables import TABLE_SUFFIXES

_IMAGE_SUFFIXES = {".dcm", ".dicom", ".png", ".jpg", ".jpeg", ".pgm", ".tif", ".tiff"}
_OVERLAY_SUFFIX = ".overlay.png"
_OWN_SUFFIXES = (_OVERLAY_SUFFIX, ".report.dcm", ".overlay.dcm")


@dataclass(frozen=True)
class Job:
    path: Path
    request: Request = field(default_factory=Request)
    columns: dict[str, str] | None = None
    notes: tuple[str, ...] = ()
    problem: str | None = None

    @property
    def output_stem(self) -> str:
        """Two jobs share a name only if they ask the same of the same file, in this run or in another."""
        digest = hashlib.sha256(ascii((os.path.abspath(self.path), self.request)).encode()).hexdigest()
        return f"{self.path.stem[:50]}-{digest[:12]}"

    @property
    def overlay_name(self) -> str:
        return self.output_stem + _OVERLAY_SUFFIX

    def run(self, models: Models) -> Examination:
        if self.problem:
            return Examination(Result(str(self.path), "error", self.problem, columns=self.columns))
        examined = models.examine(self.path, self.request)
        notes = examined.result.notes + self.notes
        return examined._replace(result=replace(examined.result, columns=self.columns, notes=notes))


def collect_jobs(inputs: Iterable[Path], request: Request) -> tuple[list[Job], int]:
    """The jobs, and how many files in folders were skipped for not being images."""
    jobs: list[Job] = []
    skipped = 0
    for path in inputs:
        if os.path.isdir(path):
            found = list(_folder_jobs(path, request))
            skipped += found.count(None)
            jobs += [job for job in found if job] or [Job(path, problem="no images in this folder")]
        elif path.suffix.lower() in TABLE_SUFFIXES:
            jobs += _manifest_jobs(path, request)
        else:
            jobs.append(Job(path, request))
    return jobs, skipped


def _folder_jobs(folder: Path, request: Request) -> Iterator[Job | None]:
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
            yield Job(path, request) if _is_image(path) else None
    for error in unlisted:
        yield Job(Path(error.filename), problem=f"can't list this folder: {error.strerror}")


def _is_image(path: Path) -> bool:
    # macOS's attribute files, a disc's index, and an earlier run's output.
    if path.name.startswith("._") or path.name.upper() == "DICOMDIR" or path.name.endswith(_OWN_SUFFIXES):
        return False
    try:
        # A broken image must be reported, not skipped.
        return path.suffix.lower() in _IMAGE_SUFFIXES or detect_format(path) is not None or _is_failed_copy(path)
    except UnreadableError:
        return False
    except OSError:
        return True


def _is_failed_copy(path: Path) -> bool:
    """Empty or all zeros, under a name such as DICOM files have: IM0002, or a UID."""
    with path.open("rb") as file:
        return bool(re.fullmatch(r"\w*\d(\.\d+)*", path.name)) and not any(file.read(256))


def _manifest_jobs(manifest: Path, request: Request) -> list[Job]:
    if request.roi or request.descriptors:
        raise UsageError("a manifest gives each row's box and descriptors in its columns; drop those options")
    try:
        rows = read_rows(manifest)
    except ManifestError as error:
        return [Job(manifest, problem=str(error).removeprefix(f"{manifest}: "))]
    jobs = []
    for row in rows:
        columns = {name: cell for name, cell in row.columns.items() if name not in ("image", *BOX_COLUMNS)} or None
        if isinstance(row, BadRow):
            jobs.append(Job(row.image, columns=columns, problem=row.problem))
        elif row.box or request.cropped:
            lesion = Request(row.box, cropped=not row.box, descriptors=row.descriptors)
            jobs.append(Job(row.image, lesion, columns))
        else:
            notes = ("The row has no box, so its descriptors were not used.",) if row.descriptors else ()
            jobs.append(Job(row.image, request, columns, notes))
    return jobs
