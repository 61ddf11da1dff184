"""Work through the queue."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from mammo_infer.service.analyst import Analyst, CrashError
from mammo_infer.service.handled import UNREPORTABLE, HandledImage
from mammo_infer.service.schedule import History, Schedule, is_suspect
from mammo_infer.service.spool import Spool, attempts, label, with_attempts

_MAX_CRASHES, _SECONDS_AFTER_A_FAULT, _SECONDS_TO_DELIVER_A_NOTICE = 2, 5, 2
_CRASHED = "the image stopped the analysis twice, and was set aside"
_INTERRUPTED = "the node was stopped again and again during the analysis; another report follows if it can finish"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Worker:
    spool: Spool
    analyst: Analyst
    destination: Path
    arrived: Event
    reported: Event

    def run(self, stopping: Event) -> None:
        schedule = Schedule(self.spool)
        while not stopping.is_set():
            self.arrived.clear()
            self.spool.tend()
            if not (queued := schedule.next_of(self.spool.files(self.spool.queue))):
                if not self.spool.files(self.spool.queue):
                    self.spool.note(write_problem=None)
                self.arrived.wait(0.5)
                continue
            try:
                self.analyst.warm_up()
                self._process(queued, schedule)
            except OSError as error:
                _log.error("%s: can't write to the spool, and will try again: %s", label(queued), error.strerror)
                self.spool.note(write_problem=error.strerror)
                schedule.postpone(queued, _SECONDS_AFTER_A_FAULT)
                stopping.wait(1)

    def _process(self, queued: Path, schedule: Schedule) -> None:
        history = schedule.history(queued)
        schedule.begin(queued)
        if is_suspect(queued) and history.notice is None and history.crashes < _MAX_CRASHES:
            history.notice = self._give_notice(queued)
            schedule.postpone(queued, _SECONDS_TO_DELIVER_A_NOTICE)
            return
        # The attempt is counted on disk first, since the image might take the whole computer down.
        begun = self.spool.move(queued, with_attempts(queued, attempts(queued) + 1))
        try:
            handled = self._handle(begun, history.crashes)
        except CrashError:
            _log.error("%s: the analysis crashed or hung", label(begun))
            schedule.history(begun).crashes += 1
            return
        try:
            self._finish(begun, handled, history)
        except OSError:
            self.spool.move(begun, queued)  # no fault of the image
            raise
        _log.info("%s: %s", label(begun), handled.words)
        self.spool.note(write_problem=None)

    def _handle(self, image: Path, crashes: int) -> HandledImage:
        if crashes >= 2 * _MAX_CRASHES:  # even its header crashes
            return UNREPORTABLE
        return self.analyst.analyse(image, _CRASHED if crashes >= _MAX_CRASHES else None)

    def _give_notice(self, queued: Path) -> list[str]:
        """From the header alone, so that the study has its "Not analysed" if the analysis never ends."""
        _log.warning(
            "%s: its analysis was interrupted %d times, and will be tried again", label(queued), attempts(queued)
        )
        try:
            return self._keep(self.analyst.analyse(queued, _INTERRUPTED))
        except CrashError:
            return []

    def _finish(self, image: Path, handled: HandledImage, history: History) -> None:
        if self._keep(handled) and history.notice:
            for path in self.spool.files(self.destination):
                if path.name in history.notice:  # outdated before it was sent
                    with suppress(OSError):
                        path.unlink()
        if history.crashes >= _MAX_CRASHES or handled == UNREPORTABLE:
            self.spool.move_into(self.spool.set_aside, image)
        else:
            image.unlink()

    def _keep(self, handled: HandledImage) -> list[str]:
        for name, content in handled.files:
            self.spool.write_into(self.destination, name, content)
        self.reported.set()
        return [name for name, _ in handled.files]
