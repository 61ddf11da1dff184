"""A process that keeps the models warm, and turns images into reports. If it dies or hangs, the node does not."""

import logging
import multiprocessing
import os
import signal
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from mammo_infer.errors import MammoError, OutOfScopeError, UsageError
from mammo_infer.facts import MODALITIES, ULTRASOUND

if TYPE_CHECKING:
    from mammo_infer.choice import Models

_SECONDS_FOR_AN_IMAGE, _SECONDS_TO_LOAD = 120, 300
_CRASHED = "the image stopped the analysis twice, and was set aside"
_UNTAGGED = "ignored: ultrasound that no tag says is of the breast"
UNREPORTABLE = "set aside: its header is too damaged for a report to join its study"


class Outcome(NamedTuple):
    """`words` go to the log, so they hold nothing of the patient, not even the result."""

    words: str
    files: tuple[tuple[str, bytes], ...] = ()


class CrashError(Exception):
    pass


class Analyst:
    def __init__(self, bundles: list[str], threads: int, trusted: bool) -> None:
        self._settings = bundles, threads, trusted
        self._process: multiprocessing.process.BaseProcess | None = None

    def warm_up(self) -> None:
        if self._process and self._process.is_alive():
            return
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, *self._settings), daemon=True)
        self._process.start()
        theirs.close()
        try:
            problem = self._answer(_SECONDS_TO_LOAD).words
        except CrashError:
            problem = "the models could not be loaded; try mammo-infer --benchmark"
        if problem:
            self.stop()
            raise UsageError(problem)

    def analyse(self, image: Path, header_only: bool) -> Outcome:
        with suppress(OSError):  # it died just now, which the wait will show
            self._pipe.send((image, header_only))
        return self._answer(_SECONDS_FOR_AN_IMAGE)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._pipe.close()

    def _answer(self, seconds: float) -> Outcome:
        with suppress(EOFError, OSError):
            if self._pipe.poll(seconds):
                return cast(Outcome, self._pipe.recv())
        self.stop()
        raise CrashError


def _serve(pipe: Connection, bundles: list[str], threads: int, trusted: bool) -> None:
    """It ends with its pipe, and never writes to the spool, so it is harmless if it outlives a killed node."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # a library's warning or traceback may quote a header
    try:
        models = _load(bundles, threads, trusted)
    except MammoError as error:
        return pipe.send(Outcome(str(error)))
    pipe.send(Outcome(""))
    while True:
        pipe.send(_report_on(models, *pipe.recv()))


def _load(bundles: list[str], threads: int, trusted: bool) -> "Models":
    import cv2

    from mammo_infer.choice import Models
    from mammo_infer.model import Model

    import_module("mammo_infer.reports.dicom.encode")
    cv2.setNumThreads(threads)
    loaded = (Model.load(bundle, threads=threads, trust_bundle=trusted) for bundle in (*MODALITIES, *bundles))
    by_modality = {model.modality: model for model in loaded}
    if not all(model.finder or model.view.whole for model in by_modality.values()):
        raise UsageError("--model names a bundle that needs a box, and a PACS sends none")
    return Models(by_modality.__getitem__)


def _report_on(models: "Models", image: Path, header_only: bool) -> Outcome:
    from mammo_infer.examination import not_analysed
    from mammo_infer.reports.dicom.encode import report_files
    from mammo_infer.reports.dicom.source import Source
    from mammo_infer.request import Request

    if not (source := Source.read(image)):
        return Outcome(UNREPORTABLE)
    if header_only:
        examined = not_analysed(image, OutOfScopeError(_CRASHED), source.facts)
    elif source.facts.modality == ULTRASOUND and not source.is_breast:
        return Outcome(_UNTAGGED)
    else:
        examined = models.examine(image, Request())
    if examined.result.modality == ULTRASOUND and not source.facts.names_the_breast:  # known only by its pixels
        return Outcome(_UNTAGGED)
    files, reason = tuple(report_files(source, examined)), examined.result.reason
    return Outcome(f"{'not analysed' if files else 'ignored'}: {reason}" if reason else "analysed", files)
