"""The node's folder. Each step is a rename of a file that is already on disk, so a crash at any point loses nothing."""

import errno
import fcntl
import json
import math
import os
import re
import shutil
import time
import uuid
from contextlib import suppress
from pathlib import Path
from threading import RLock
from typing import Any

from mammo_infer.domain.errors import UsageError

FORMAT = 1
_STATE_FILE, _LOCK_FILE = "node.json", "lock"
_QUEUED = re.compile(r"(\d+-[0-9a-f]{8})\.(\d+)\.dcm")
# Left free on the disk, so that the reports of the images that were acknowledged can still be written.
_RESERVE_BYTES = 100_000_000


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, RLock()
        self._most_used = math.inf  # its size when last measured, and all that was written since
        self.drafts, self.queue, self.outbox, self.reports, self.set_aside = self._folders = [
            folder / name for name in ("drafts", "queue", "outbox", "reports", "set-aside")
        ]

    def claim(self) -> None:
        """Make it, or take it over from an earlier node. The lock goes when this process does."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        if not (self.folder / _LOCK_FILE).exists() and any(each.name != "lost+found" for each in self.folder.iterdir()):
            raise UsageError(f"{self.folder} holds other files; give --spool a new or empty folder")
        self.folder.chmod(0o700)
        self._held = (self.folder / _LOCK_FILE).open("a")
        try:
            fcntl.flock(self._held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another node is using {self.folder}") from None
        self.state()
        shutil.rmtree(self.drafts, ignore_errors=True)
        for folder in self._folders:
            folder.mkdir(0o700, exist_ok=True)
        _sync(self.folder)
        _sync(self.folder.resolve().parent)

    def is_claimed(self) -> bool:
        with (self.folder / _LOCK_FILE).open() as file:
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

    def note(self, **changes: object) -> None:
        with self._lock:
            self.write(self.folder / _STATE_FILE, json.dumps(self.state() | {"format": FORMAT} | changes).encode())

    def write(self, path: Path, *pieces: bytes | memoryview) -> None:
        """Whole and on disk when this returns, or not there at all."""
        draft = self.drafts / uuid.uuid4().hex
        try:
            with draft.open("wb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
            self.move(draft, path)
            with self._lock:
                self._most_used += sum(map(len, pieces))
        finally:
            draft.unlink(missing_ok=True)

    def move(self, path: Path, to: Path) -> Path:
        path.rename(to)
        _sync(to.parent)
        return to

    def enqueue(self, limit: int, *pieces: bytes | memoryview) -> Path:
        """Its name is the time, a random part, and how often analysis has begun. Nothing from the network is in it."""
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
            for entry in (entry for folder in self._folders for entry in os.scandir(folder)):
                with suppress(FileNotFoundError):  # finished meanwhile
                    total += entry.stat().st_size
            self._most_used = total
            return total


def files_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.dcm"))


def attempts(queued: Path) -> int:
    """0 for a file that someone put in the queue under a name of their own."""
    return int(match[2]) if (match := _QUEUED.fullmatch(queued.name)) else 0


def with_attempts(queued: Path, count: int) -> Path:
    match = _QUEUED.fullmatch(queued.name)
    return queued.with_name(f"{match[1] if match else _new_label()}.{count}.dcm")


def label(queued: Path) -> str:
    return queued.name.partition(".")[0]


def _new_label() -> str:
    return f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
