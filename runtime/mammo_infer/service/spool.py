"""The node's folder. Each step is a rename of a file that is already on disk, so a crash at any point loses nothing."""

import errno
import fcntl
import json
import logging
import math
import os
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from threading import RLock
from typing import Any

from mammo_infer.domain.errors import UsageError
from mammo_infer.service.folders import DRAFT_SUFFIX, fault_of, files_in, mend, sync, write_whole

FORMAT = 1
_STATE_FILE, _LOCK_FILE = "node.json", "lock"
_QUEUED = re.compile(r"(\d+-[0-9a-f]{8})\.(\d+)\.dcm")
# Left free on the disk, so that the reports of the images that were acknowledged can still be written.
_RESERVE_BYTES = 100_000_000
_log = logging.getLogger(__name__)


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, RLock()
        self._most_used = math.inf  # its size when last measured, and all that was written since
        self._state: dict[str, Any] = {}
        self._is_state_on_disk = False
        self.drafts, self.queue = folder / "drafts", folder / "queue"
        outputs = [folder / name for name in ("outbox", "reports", "set-aside", "parked")]
        self.outbox, self.reports, self.set_aside, self.parked = outputs
        self._folders = [self.drafts, self.queue, *outputs]
        # Each stands in for an output folder while that can't be written, and is made only then.
        self._spares = {each: each.with_name(f"{each.name}.spare") for each in outputs}

    def claim(self) -> None:
        """Make it, or take it over from an earlier node. The lock goes when this process does."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        if not (self.folder / _LOCK_FILE).exists() and any(each.name != "lost+found" for each in self.folder.iterdir()):
            raise UsageError(f"{self.folder} holds other files; give --spool a new or empty folder")
        self.folder.chmod(0o700)
        try:
            self._take_lock()
        except BlockingIOError:
            raise UsageError(f"another node is using {self.folder}") from None
        self._state = self.state() | {"format": FORMAT}
        for folder in self._folders:
            with suppress(OSError):
                mend(folder)
        for folder in (self.folder, *self._folders, *self._spares.values()):
            with suppress(OSError):
                for draft in folder.glob("*" if folder == self.drafts else f"*{DRAFT_SUFFIX}"):
                    draft.unlink()
        sync(self.folder.resolve().parent)

    def _take_lock(self) -> None:
        self._held = (self.folder / _LOCK_FILE).open("a")
        fcntl.flock(self._held, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def is_claimed(self) -> bool:
        with suppress(FileNotFoundError), (self.folder / _LOCK_FILE).open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def state(self) -> dict[str, Any]:
        path = self.folder / _STATE_FILE
        try:
            state: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else {}
        except ValueError:
            raise UsageError(f"{path} is damaged; delete it, which loses no image and no report") from None
        if state.get("format", FORMAT) > FORMAT:
            raise UsageError(f"{self.folder}: spool format {state['format']} is newer than this node's; upgrade it")
        return state

    def last_state(self) -> dict[str, Any]:
        if not (state := self.state()):
            raise UsageError(f"no node has run in {self.folder}; give the same --spool as it has")
        return state

    def noted(self, name: str, default: Any) -> Any:
        return self._state.get(name, default)

    def note(self, **changes: object) -> None:
        """Never fails, since on a full disk the node must go on: sending is what makes room. `tend` tries again."""
        with self._lock:
            state = self._state | changes
            if state != self._state or not self._is_state_on_disk:
                self._state, self._is_state_on_disk = state, False
                with suppress(OSError):
                    self.write(self.folder / _STATE_FILE, json.dumps(state).encode())
                    self._is_state_on_disk = True

    def tend(self) -> None:
        """Mend what can be mended, and empty each spare folder whose own can be written again."""
        self._mend()
        self.note(faults=self.faults())
        for folder, spare in self._spares.items():
            if os.path.isdir(spare) and not fault_of(folder):
                with suppress(OSError), self._lock:
                    for path in files_in(spare):
                        self.move(path, folder / path.name)
                    spare.rmdir()

    def faults(self) -> dict[str, str]:
        """By the folder's name. Spools from before there was parking have no folder for it."""
        folders = (each for each in self._folders if each != self.parked or os.path.lexists(each))
        return {folder.name: fault for folder in folders if (fault := fault_of(folder))}

    def _mend(self) -> None:
        with self._lock:
            mended = []
            for folder in (self.folder, *self._folders):
                with suppress(OSError):  # it shows among the faults
                    if fault := mend(folder):
                        mended.append(f"{'the spool' if folder == self.folder else folder.name} {fault}")
            with suppress(OSError):
                if not (self.folder / _LOCK_FILE).exists():
                    self._take_lock()
                self._is_state_on_disk &= (self.folder / _STATE_FILE).exists()
            if mended:
                _log.warning("mended: %s", "; ".join(mended))
                self.note(last_repair=f"{timestamp()}, {'; '.join(mended)}")

    def files(self, folder: Path) -> list[Path]:
        """With those in its spare."""
        return files_in(folder) + (files_in(self._spares[folder]) if folder in self._spares else [])

    def write(self, path: Path, *pieces: bytes | memoryview) -> None:
        try:
            write_whole(path, self.drafts, *pieces)
        except OSError:  # the fault may be that of `drafts`, or the two may be on different disks
            write_whole(path, path.parent, *pieces)
        with self._lock:
            self._most_used += sum(map(len, pieces))

    def move(self, path: Path, to: Path) -> Path:
        try:
            path.rename(to)
            sync(to.parent)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            self.write(to, path.read_bytes())
            path.unlink()
        return to

    def write_into(self, folder: Path, name: str, content: bytes) -> None:
        self._put(folder, lambda into: self.write(into / name, content))

    def move_into(self, folder: Path, path: Path) -> None:
        self._put(folder, lambda into: self.move(path, into / path.name))

    def _put(self, folder: Path, put: Callable[[Path], object]) -> None:
        self._mend()
        try:
            put(folder)
        except OSError:
            with self._lock:  # or `tend` might remove the spare, as empty
                mend(self._spares[folder])
                put(self._spares[folder])

    def resend(self) -> int:
        """For a process that has not claimed it. It makes nothing, since it may be another user's."""
        self.last_state()
        parked = self.files(self.parked)
        for path in parked:
            self.move(path, self.outbox / path.name)
        return len(parked)

    def enqueue(self, limit: int, *pieces: bytes | memoryview) -> Path:
        """Its name is the time, a random part, and how often analysis has begun. Nothing from the network is in it."""
        self._mend()
        if not self.has_room(sum(map(len, pieces)), limit):
            raise OSError(errno.ENOSPC, "the spool or its disk is full")
        self.write(path := self.queue / f"{_new_label()}.0.dcm", *pieces)
        return path

    def has_room(self, needed: float, limit: int) -> bool:
        """Measuring lists every file, so it waits until the limit might be passed."""
        with self._lock:
            if self._most_used + needed > limit:
                self.size()
            return needed <= min(limit - self._most_used, shutil.disk_usage(self.folder).free - _RESERVE_BYTES)

    def size(self) -> int:
        with self._lock:
            total = 0
            for folder in (*self._folders, *self._spares.values()):
                with suppress(OSError):  # it shows among the faults
                    for entry in list(os.scandir(folder)):
                        with suppress(FileNotFoundError):  # finished meanwhile
                            total += entry.stat().st_size
            self._most_used = total
            return total


def timestamp() -> str:
    return datetime.now().astimezone().isoformat(" ", "seconds")


def attempts(queued: Path) -> int:
    """0 for a file that someone put in the queue under a name of their own."""
    return int(match[2]) if (match := _QUEUED.fullmatch(queued.name)) else 0


def with_attempts(queued: Path, count: int) -> Path:
    match = _QUEUED.fullmatch(queued.name)
    return queued.with_name(f"{match[1] if match else _new_label()}.{count}.dcm")


def label(queued: Path) -> str:
    """A name of someone's own may hold a patient's, so it is given as a digest."""
    match = _QUEUED.fullmatch(queued.name)
    return match[1] if match else f"0-{zlib.crc32(os.fsencode(queued.name)):08x}"


def _new_label() -> str:
    return f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
