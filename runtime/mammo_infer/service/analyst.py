"""A process that keeps the models warm and analyses each image. If it dies or hangs, the node does not."""

import logging
import multiprocessing
import os
import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import cast

from mammo_infer.domain.errors import MammoError, UsageError
from mammo_infer.domain.request import Request
from mammo_infer.service.handled import HandledImage

_SECONDS_FOR_AN_IMAGE, _SECONDS_TO_LOAD = 120, 300


class CrashError(Exception):
    pass


class Analyst:
    def __init__(self, bundles: list[str], threads: int, trusted: bool, request: Request) -> None:
        self._settings = bundles, threads, trusted, request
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

    def analyse(self, image: Path, excuse: str | None) -> HandledImage:
        """With an excuse, only the header is read, for a "Not analysed" that gives it as the reason."""
        with suppress(OSError):  # it died just now, which the wait will show
            self._pipe.send((image, excuse))
        return self._answer(_SECONDS_FOR_AN_IMAGE)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._pipe.close()

    def _answer(self, seconds: float) -> HandledImage:
        with suppress(EOFError, OSError):
            if self._pipe.poll(seconds):
                return cast(HandledImage, self._pipe.recv())
        self.stop()
        raise CrashError


def _serve(pipe: Connection, bundles: list[str], threads: int, trusted: bool, request: Request) -> None:
    """It ends with its pipe, and never writes to the spool, so it is harmless if it outlives a killed node."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    with suppress(OSError):  # when memory runs out, the kernel ends this process, and not the node
        Path("/proc/self/oom_score_adj").write_text("1000")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # a library's warning or traceback may quote a header
    from mammo_infer.service.reporting import load_models, report_on

    try:
        models = load_models(bundles, threads, trusted, request)
    except MammoError as error:
        return pipe.send(HandledImage(str(error)))
    pipe.send(HandledImage(""))
    while True:
        pipe.send(report_on(models, request, *pipe.recv()))
