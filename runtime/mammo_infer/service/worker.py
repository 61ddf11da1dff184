"""Work through the queue, oldest first."""

import logging
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from mammo_infer.service.analyst import Analyst, CrashError
from mammo_infer.service.handled import UNREPORTABLE
from mammo_infer.service.spool import Spool, attempts, files_in, label, with_attempts

_MAX_CRASHES, _SECONDS_AFTER_A_FAULT = 2, 10
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Worker:
    spool: Spool
    analyst: Analyst
    destination: Path
    arrived: Event
    reported: Event

    def run(self, stopping: Event) -> None:
        while not stopping.is_set():
            self.arrived.clear()
            try:
                if queued := files_in(self.spool.queue):
                    self.analyst.warm_up()
                    self._process(queued[0])
                else:
                    self.arrived.wait(0.5)
            except OSError as error:
                _log.error("can't write to the spool, and will try again: %s", error.strerror)
                stopping.wait(_SECONDS_AFTER_A_FAULT)

    def _process(self, queued: Path) -> None:
        """The attempt is counted on disk first, since the image might take the whole computer down."""
        crashes = attempts(queued)
        begun = self.spool.move(queued, with_attempts(queued, crashes + 1))
        try:
            is_hopeless = crashes > _MAX_CRASHES  # even its header crashes
            handled = UNREPORTABLE if is_hopeless else self.analyst.analyse(begun, crashes == _MAX_CRASHES)
        except CrashError:
            _log.error("%s: the analysis crashed or hung", label(begun))
            return
        try:
            for name, content in handled.files:
                self.spool.write(self.destination / name, content)
        except OSError:
            self.spool.move(begun, queued)  # no fault of the image
            raise
        if crashes >= _MAX_CRASHES or handled == UNREPORTABLE:
            self.spool.move(begun, self.spool.set_aside / begun.name)
        else:
            begun.unlink()
        _log.info("%s: %s", label(begun), handled.words)
        self.reported.set()
