"""Analyse many inputs, and send each result to the screen and to the files that were asked for."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import click

from mammo_infer.analysis.chooser import ModelChooser
from mammo_infer.analysis.examination import Examination
from mammo_infer.analysis.parallel import map_in_order
from mammo_infer.domain.errors import InputError, UsageError
from mammo_infer.domain.result import Result
from mammo_infer.images.files import ImageFile
from mammo_infer.inputs.items import InputItem
from mammo_infer.reports.dicom import require_extra
from mammo_infer.reports.files import replacing
from mammo_infer.reports.summary import Summary
from mammo_infer.reports.table import check_destination, results_table
from mammo_infer.reports.text import describe

_NO_STUDY = "No DICOM report: the file names no DICOM study for one to join."


@dataclass(frozen=True)
class Outputs:
    as_json: bool = False
    table: Path | None = None
    overlays: Path | None = None
    reports: Path | None = None

    def prepare(self, inputs: tuple[Path, ...], items: list[InputItem]) -> None:
        """Fail now, not after an hour's work, and never write over an input."""
        if self.reports:
            require_extra("--sr")
            self.reports.mkdir(parents=True, exist_ok=True)
        written = [self.overlays / item.overlay_name for item in items] if self.overlays else []
        if self.table:
            check_destination(self.table)
            written.append(self.table)
        if not written:
            return
        read = {os.path.realpath(path) for path in (*inputs, *(item.path for item in items if not item.problem))}
        for path in written:
            if os.path.realpath(path) in read:
                raise UsageError(f"{path} is both an input and an output; write to another place")
        for folder in {path.parent for path in written}:
            folder.mkdir(parents=True, exist_ok=True)


def run_batch(models: ModelChooser, items: list[InputItem], outputs: Outputs, workers: int = 1) -> Summary:
    finish = partial(_finish, models, outputs)
    summary = Summary()
    with ExitStack() as stack:
        sinks: list[Callable[[Result], None]] = [summary.add]
        if outputs.table:
            columns = list(dict.fromkeys(name for item in items for name in item.columns or ()))
            sinks.append(stack.enter_context(results_table(outputs.table, columns)))
        results = stack.enter_context(closing(map_in_order(finish, items, workers)))
        for result, echo in _with_progress(results, len(items)):
            for sink in sinks:
                sink(result)
            echo(json.dumps(result.to_dict()) if outputs.as_json else describe(result))
    return summary


def _finish(models: ModelChooser, outputs: Outputs, item: InputItem) -> Result:
    if item.problem:
        return Result(str(item.path), "error", item.problem, columns=item.columns)
    file = ImageFile(item.path)
    write_reports = _report_writer(file, outputs.reports) if outputs.reports else None
    examined = models.examine(file, item.request)
    result = replace(examined.result, columns=item.columns, notes=examined.result.notes + item.notes)
    if write_reports:
        result = write_reports(examined._replace(result=result))
    if outputs.overlays and examined.image:
        from mammo_infer.reports.overlay import write_overlay

        result = replace(result, overlay=str(outputs.overlays / item.overlay_name))
        write_overlay(outputs.overlays / item.overlay_name, result, examined.image)
    return result


def _report_writer(file: ImageFile, folder: Path) -> Callable[[Examination], Result]:
    from mammo_infer.reports.dicom.encode import report_files
    from mammo_infer.reports.dicom.source import SourceImage

    source = SourceImage.read(file)

    def write(examined: Examination) -> Result:
        result = examined.result
        if not source:
            return replace(result, notes=(*result.notes, _NO_STUDY))
        try:
            files = report_files(source, examined)
        except InputError:
            return Result(result.path, "error", "its header is too damaged for a DICOM report", columns=result.columns)
        for name, content in files:
            with replacing(folder / name) as draft:
                draft.write_bytes(content)
        return replace(result, sr=str(folder / files[0].name)) if files else result

    return write


def _with_progress(results: Iterator[Result], count: int) -> Iterator[tuple[Result, Callable[[str], None]]]:
    """Each result, and a way to print that does not tear the progress bar."""
    if count == 1 or not sys.stderr.isatty():
        yield from ((result, click.echo) for result in results)
        return
    from tqdm import tqdm

    def echo(text: str) -> None:
        with tqdm.external_write_mode():
            click.echo(text)

    yield from ((result, echo) for result in tqdm(results, total=count, unit="image", leave=False))
