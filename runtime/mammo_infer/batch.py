"""Run many jobs, and send each result to the screen and to the files that were asked for."""

import json
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import click

from mammo_infer.choice import Models
from mammo_infer.errors import InputError, UsageError
from mammo_infer.examination import Examination
from mammo_infer.inputs import Job
from mammo_infer.reports.dicom import require_extra
from mammo_infer.reports.files import replacing
from mammo_infer.reports.overlay import write_overlay
from mammo_infer.reports.summary import Summary
from mammo_infer.reports.table import check_destination, results_table
from mammo_infer.reports.text import describe
from mammo_infer.result import Result


@dataclass(frozen=True)
class Outputs:
    as_json: bool = False
    table: Path | None = None
    overlays: Path | None = None
    reports: Path | None = None

    def prepare(self, inputs: tuple[Path, ...], jobs: list[Job]) -> None:
        """Fail now, not after an hour's work, and never write over an input."""
        if self.reports:
            require_extra("--sr")
            self.reports.mkdir(parents=True, exist_ok=True)
        written = [self.overlays / job.overlay_name for job in jobs] if self.overlays else []
        if self.table:
            check_destination(self.table)
            written.append(self.table)
        if not written:
            return
        read = {os.path.realpath(path) for path in (*inputs, *(job.path for job in jobs if not job.problem))}
        for path in written:
            if os.path.realpath(path) in read:
                raise UsageError(f"{path} is both an input and an output; write to another place")
        for folder in {path.parent for path in written}:
            folder.mkdir(parents=True, exist_ok=True)


def run_jobs(models: Models, jobs: list[Job], outputs: Outputs, workers: int = 1) -> Summary:
    def finish(job: Job) -> Result:
        result, pixels, heat, _ = examined = job.run(models)
        if outputs.reports and not job.problem:
            result = _with_dicom_reports(examined, outputs.reports)
        if outputs.overlays and pixels is not None:
            result = replace(result, overlay=str(outputs.overlays / job.overlay_name))
            write_overlay(outputs.overlays / job.overlay_name, result, pixels, heat)
        return result

    summary = Summary()
    with ExitStack() as stack:
        sinks: list[Callable[[Result], None]] = [summary.add]
        if outputs.table:
            columns = list(dict.fromkeys(name for job in jobs for name in job.columns or ()))
            sinks.append(stack.enter_context(results_table(outputs.table, columns)))
        results = stack.enter_context(closing(_in_order(finish, jobs, workers)))
        for result, echo in _with_progress(results, len(jobs)):
            for sink in sinks:
                sink(result)
            echo(json.dumps(result.to_dict()) if outputs.as_json else describe(result))
    return summary


def _with_dicom_reports(examined: Examination, folder: Path) -> Result:
    from mammo_infer.reports.dicom.encode import report_files
    from mammo_infer.reports.dicom.source import Source

    result = examined.result
    if not (source := Source.read(Path(result.path))):
        return replace(result, notes=(*result.notes, "No DICOM report: the file names no DICOM study for one to join."))
    try:
        files = report_files(source, examined)
    except InputError:
        return Result(result.path, "error", "its header is too damaged for a DICOM report", columns=result.columns)
    for name, content in files:
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    return replace(result, sr=str(folder / files[0].name)) if files else result


def _in_order(work: Callable[[Job], Result], jobs: list[Job], workers: int) -> Generator[Result, None, None]:
    """Threads are enough, since decoders and networks release the GIL. `Executor.map` would queue every job at once."""
    if workers == 1:
        yield from map(work, jobs)
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(workers)
    submitted = (pool.submit(work, job) for job in jobs)
    try:
        pending = deque(islice(submitted, 4 * workers))
        while pending:
            yield pending.popleft().result()
            pending.extend(islice(submitted, 1))
    finally:
        pool.shutdown(cancel_futures=True)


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
