"""Run many jobs, and send each result to the screen and to the files that were asked for."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import click

from mammo_infer.errors import UsageError
from mammo_infer.inputs import Job
from mammo_infer.model import Model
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

    def prepare(self, inputs: tuple[Path, ...], jobs: list[Job]) -> None:
        """Fail now, not after an hour's work, and never write over an input."""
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


def run_jobs(model: Model, jobs: list[Job], outputs: Outputs) -> Summary:
    summary = Summary()
    with ExitStack() as stack:
        sinks: list[Callable[[Result], None]] = [summary.add]
        if outputs.table:
            columns = list(dict.fromkeys(name for job in jobs for name in job.columns or ()))
            sinks.append(stack.enter_context(results_table(outputs.table, columns)))
        for job, echo in _with_progress(jobs):
            result, pixels, heat = job.run(model)
            if outputs.overlays and pixels is not None:
                result = replace(result, overlay=str(outputs.overlays / job.overlay_name))
                write_overlay(outputs.overlays / job.overlay_name, result, pixels, heat)
            del pixels  # or two full-size images would be in memory at once
            for sink in sinks:
                sink(result)
            echo(json.dumps(result.to_dict()) if outputs.as_json else describe(result))
    return summary


def _with_progress(jobs: list[Job]) -> Iterator[tuple[Job, Callable[[str], None]]]:
    """Each job, and a way to print that does not tear the progress bar."""
    if len(jobs) == 1 or not sys.stderr.isatty():
        yield from ((job, click.echo) for job in jobs)
        return
    from tqdm import tqdm

    def echo(text: str) -> None:
        with tqdm.external_write_mode():
            click.echo(text)

    yield from ((job, echo) for job in tqdm(jobs, unit="image", leave=False))
