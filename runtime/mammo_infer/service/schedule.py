"""Which queued image comes next.

A power cut and an image that takes the computer down leave the same trace. So an interrupted image is never given
up, but goes behind the others; and the more that its attempts have cost, the longer the next one waits.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from mammo_infer.service.spool import Spool, attempts, label

# Attempts that came to nothing, from which an image is a suspect.
_SUSPECT_FROM = 4
_SECONDS_AFTER_A_REBOOT, _LONGEST_PAUSE = 60, 24 * 3600
# The kernel draws it anew at each boot.
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


@dataclass
class History:
    """What this run of the node knows of an image."""

    crashes: int = 0  # of the analyst alone, which a power cut is not
    notice: list[str] | None = None  # the names of its provisional "Not analysed"
    due: float = 0
    pause: float = 0


@dataclass
class Schedule:
    spool: Spool
    boot: str = field(default_factory=lambda: _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else "")
    _histories: dict[str, History] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        for name, (boot, pause) in self.spool.noted("suspects", {}).items():
            longer = min(pause + 1 if boot == self.boot else max(4 * pause, _SECONDS_AFTER_A_REBOOT), _LONGEST_PAUSE)
            self._histories[name] = History(due=time.monotonic() + longer, pause=longer)

    def next_of(self, queued: Iterable[Path]) -> Path | None:
        """The oldest, of those that have failed least. One interruption is not held against an image."""
        images = {label(path): path for path in queued}
        self._histories = {name: history for name, history in self._histories.items() if name in images}
        if (suspects := self.spool.noted("suspects", {})).keys() - images.keys():
            self.spool.note(suspects={name: each for name, each in suspects.items() if name in images})
        now = time.monotonic()
        waiting = {name for name, history in self._histories.items() if history.due > now}
        due = (path for name, path in images.items() if name not in waiting)
        return min(due, key=lambda path: (max(attempts(path), 1), path.name), default=None)

    def history(self, queued: Path) -> History:
        return self._histories.setdefault(label(queued), History())

    def postpone(self, queued: Path, seconds: float) -> None:
        self.history(queued).due = time.monotonic() + seconds

    def begin(self, queued: Path) -> None:
        """Leave word for the next start, in case there is no end to this attempt."""
        if is_suspect(queued):
            record = {label(queued): [self.boot, self.history(queued).pause]}
            self.spool.note(suspects=self.spool.noted("suspects", {}) | record)


def is_suspect(queued: Path) -> bool:
    return attempts(queued) >= _SUSPECT_FROM
