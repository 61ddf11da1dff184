"""Results as a CSV table, with a row per input."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mammo_infer.domain.errors import UsageError
from mammo_infer.domain.result import Result
from mammo_infer.reports.spreadsheet import csv_writer

_OF_RESULT = ("path", "status", "label", "probability", "threshold", "side", "view", "reason", "overlay")
_OF_FINDING = ("x", "y", "width", "height", "width_mm", "height_mm", "finding_score", "finding_probability")
_HEADER = (*_OF_RESULT, "notes", "model", "findings", *_OF_FINDING)
_CLASSES = ("normal", "benign", "malignant")
# These follow a manifest's columns.
_LAST = (*(f"{name}_probability" for name in _CLASSES), "cine_frame")


def check_destination(path: Path) -> None:
    """Only an earlier table of results may be replaced: `--csv a.dcm b.dcm` is an easy slip."""
    if not path.exists():
        return
    start = ",".join(f'"{name}"' for name in _HEADER).encode("utf-8-sig")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(start)) in (start, b""):
                return
    raise UsageError(f"--csv would overwrite {path}, which is not an earlier table of results; name another file")


@contextmanager
def results_table(path: Path, manifest_columns: Sequence[str]) -> Iterator[Callable[[Result], None]]:
    passed = [f"manifest_{name}" if name in (*_HEADER, *_LAST) else name for name in manifest_columns]

    def row(result: Result) -> list[object]:
        given, classes = result.columns or {}, result.probabilities or {}
        return [*_cells(result), *map(given.get, manifest_columns), *map(classes.get, _CLASSES), result.frame]

    with csv_writer(path, [*_HEADER, *passed, *_LAST]) as write:
        yield lambda result: write(row(result))


def _cells(result: Result) -> list[object]:
    cells: list[object] = [getattr(result, name) for name in _OF_RESULT]
    model = result.model and f"{result.model.name} {result.model.version}"
    cells += [" ".join(result.notes), model, len(result.findings) if result.status == "ok" else None]
    if not result.findings:
        return cells + [None] * len(_OF_FINDING)
    worst = max(result.findings, key=lambda finding: finding.probability)
    return [*cells, *worst.box, *(worst.size_mm or (None, None)), worst.score, worst.probability]
