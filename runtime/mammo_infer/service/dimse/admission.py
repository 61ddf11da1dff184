"""Share out the node's places, so that callers who send nothing can't shut out one who has images.

A connection waits in a lobby, where it costs a sleeping thread, until it has spoken and a place is free. Only then
does pynetdicom get it. While anyone waits, an association that is idle or trickles gives up its place.
"""

import math
import select
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Condition

PLACES, _LOBBY_SIZE = 10, 256
# Those that stored an image last keep their places, as a PACS that holds its association open between images.
_KEPT_PLACES = 3
# Less than this, in the time allowed, is a trickle.
_PROGRESS_BYTES = 1 << 15
_SECONDS_TO_BEGIN, _SECONDS_TO_GO_ON = 1.5, 4


@dataclass(eq=False)
class Connection:
    socket: socket.socket
    idle_from: float = math.inf
    last_stored: float = 0
    is_cut: bool = False
    _uncounted_bytes: int = 0

    def await_first_image(self) -> None:
        self.idle_from = time.monotonic() + _SECONDS_TO_BEGIN

    def count(self, received: int) -> None:
        self._uncounted_bytes += received
        if self._uncounted_bytes >= _PROGRESS_BYTES:
            self._uncounted_bytes, self.idle_from = 0, time.monotonic() + _SECONDS_TO_GO_ON

    @contextmanager
    def storing(self) -> Iterator[None]:
        """The wait for the disk is not the caller's idleness."""
        self.idle_from = math.inf
        try:
            yield
        finally:
            self.last_stored = time.monotonic()
            self.idle_from = self.last_stored + _SECONDS_TO_GO_ON

    def has_hung_up(self) -> bool:
        (watch := select.poll()).register(self.socket, select.POLLRDHUP)
        return bool(watch.poll(0))

    def cut(self) -> None:
        """Wakes whichever thread is reading it. An SSLSocket's own shutdown would drop its TLS under that thread."""
        self.is_cut = True
        with suppress(OSError):
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)


@dataclass
class Admission:
    _silent: list[Connection] = field(default_factory=list)
    _waiting: list[Connection] = field(default_factory=list)
    _placed: list[Connection] = field(default_factory=list)
    _changed: Condition = field(default_factory=Condition)
    _is_newests_turn: bool = False

    @contextmanager
    def lobby(self, connection: Connection) -> Iterator[None]:
        with self._changed:
            if len(self._silent) + len(self._waiting) >= _LOBBY_SIZE:
                # Never the last few silent ones, who have had no time to speak.
                (self._silent if len(self._silent) > _LOBBY_SIZE // 4 else self._waiting).pop(0).cut()
            self._silent.append(connection)
        try:
            yield
        finally:
            with self._changed:
                for each in (self._silent, self._waiting, self._placed):
                    with suppress(ValueError):
                        each.remove(connection)
                self._changed.notify_all()

    def wait_for_a_place(self, connection: Connection) -> bool:
        """The oldest and the newest take turns, so neither a backlog nor a stream of newcomers keeps a caller out."""
        with self._changed:
            if not connection.is_cut:
                self._silent.remove(connection)
                self._waiting.append(connection)
            while not (connection.is_cut or connection.has_hung_up()):
                if len(self._placed) >= PLACES:
                    self._make_room()
                elif connection is self._waiting[-1 if self._is_newests_turn else 0]:
                    self._waiting.remove(connection)
                    self._placed.append(connection)
                    self._is_newests_turn = not self._is_newests_turn
                    self._changed.notify_all()
                    return True
                self._changed.wait(0.25)
            return False

    def cut_all(self) -> None:
        with self._changed:
            for connection in (*self._silent, *self._waiting, *self._placed):
                connection.cut()

    def _make_room(self) -> None:
        if sum(each.is_cut for each in self._placed) >= len(self._waiting):
            return
        kept = sorted((each for each in self._placed if each.last_stored), key=lambda each: -each.last_stored)
        others = (each for each in self._placed if not each.is_cut and each not in kept[:_KEPT_PLACES])
        idlest = min(others, key=lambda each: each.idle_from, default=None)
        if idlest and idlest.idle_from < time.monotonic():
            idlest.cut()
