"""Send the outbox to the PACS. A report leaves it once the PACS has said that it has it, or refuses it for good."""

import logging
import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

from pydicom import Dataset, dcmread, uid
from pynetdicom import AE, Association, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import code_to_category

from mammo_infer.service.dimse.peers import Destination, Tls
from mammo_infer.service.spool import Spool, timestamp

_SENT = (uid.ComprehensiveSRStorage, uid.SecondaryCaptureImageStorage)
_ALREADY_THERE = 0x0111
# Out of resources (PS3.4 B.2.3); processing failure, duplicate invocation, resource limitation and cancel (PS3.7 C).
# These speak of the PACS's state. Every other failure speaks of the object, its class or its sender, and would recur.
_PASSING = {*range(0xA700, 0xA800), 0x0110, 0x0210, 0x0213, 0xFE00}
_SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE, _LONGEST_PAUSE = 10, 60, 30
_log = logging.getLogger(__name__)


class _RefusedError(Exception):
    """For good."""


@dataclass(frozen=True)
class Pacs:
    """As the node, under its own `title`, calls it."""

    title: str
    address: Destination
    tls: Tls

    def answers(self) -> bool:
        with self.association(Verification) as association:
            return bool(association and association.is_established and association.send_c_echo().get("Status") == 0)

    @contextmanager
    def association(self, *sop_classes: str) -> Iterator[Association | None]:
        """None unless the PACS has said which of the classes it takes. If it takes none, it is not established."""
        entity, context = AE(self.title), self.tls.client()
        entity.connection_timeout = _SECONDS_TO_CONNECT
        for sop_class in sop_classes:
            entity.add_requested_context(sop_class, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
        title, host, port = self.address
        # pynetdicom would wait for ever on a PACS that stops reading.
        handlers: list[Any] = [
            (evt.EVT_CONN_OPEN, lambda event: event.assoc.dul.socket.socket.settimeout(_SECONDS_OF_SILENCE))
        ]
        try:
            association = entity.associate(
                host, port, ae_title=title, tls_args=(context, host) if context else None, evt_handlers=handlers
            )
        except OSError:  # its name is unknown, for now
            yield None
            return
        try:
            yield association if association.accepted_contexts or association.rejected_contexts else None
        finally:
            association.release()


@dataclass
class Sender:
    pacs: Pacs
    spool: Spool
    reported: Event
    # What a read-only outbox does not let go of, so that it is not sent over and over: whether each was delivered.
    _settled: dict[Path, bool] = field(default_factory=dict, init=False)

    def run(self, stopping: Event) -> None:
        pause, last_problem, next_inquiry = 1, None, 0.0
        while not stopping.is_set():
            self.reported.clear()
            self._clear_settled()
            waiting = [path for path in self.spool.files(self.spool.outbox) if path not in self._settled]
            should_inquire = self.spool.noted("refused_classes", []) and time.monotonic() > next_inquiry
            if not (waiting or (should_inquire and self.spool.files(self.spool.parked))):
                last_problem = None
                self.spool.note(problem=None)
                self.reported.wait(0.5)
                continue
            if last_problem:  # one that makes the PACS break off must not always come first
                random.shuffle(waiting)
            problem, next_inquiry = self._deliver(waiting, stopping), time.monotonic() + _LONGEST_PAUSE
            if problem and problem != last_problem:
                _log.warning("can't deliver, and will keep trying: %s", problem)
            self.spool.note(problem=problem)
            if problem:
                stopping.wait(pause)
            pause, last_problem = min(2 * pause, _LONGEST_PAUSE) if problem else 1, problem

    def _deliver(self, waiting: list[Path], stopping: Event) -> str | None:
        """What went wrong for now, if anything. One that the PACS refuses does not hold up the rest."""
        problem, delivered = None, 0
        with self.pacs.association(*_SENT) as association:
            if not association:
                return "the PACS does not answer, or rejects this node"
            self._follow_classes(association)
            for path in waiting:
                if stopping.is_set():
                    break
                try:
                    if passing := _send(association, path):
                        problem = passing
                        if not association.is_established:
                            break
                        continue
                    delivered += 1
                    self._settle(path, is_delivered=True)
                except FileNotFoundError:  # taken back meanwhile
                    continue
                except _RefusedError as refusal:
                    _log.warning("parked an object: %s", refusal)
                    self.spool.note(refusal=str(refusal))
                    self._settle(path, is_delivered=False)
        if delivered:
            _log.info("delivered %d object(s)", delivered)
            self.spool.note(last_delivery=timestamp())
        return problem

    def _follow_classes(self, association: Association) -> None:
        """Once the PACS takes a class that it did not, what is parked of that class gets another try."""
        refused = sorted(str(context.abstract_syntax) for context in association.rejected_contexts)
        if now_taken := set(self.spool.noted("refused_classes", [])) - set(refused):
            for path in self.spool.files(self.spool.parked):
                with suppress(OSError, _RefusedError):
                    if _read(path).SOPClassUID in now_taken:
                        self.spool.move_into(self.spool.outbox, path)
        self.spool.note(refused_classes=refused)

    def _settle(self, path: Path, is_delivered: bool) -> None:
        self._settled[path] = is_delivered
        with suppress(OSError):
            if not is_delivered:
                self.spool.move_into(self.spool.parked, path)
            else:
                path.unlink(missing_ok=True)
            del self._settled[path]
            if is_delivered:  # an earlier copy
                (self.spool.parked / path.name).unlink(missing_ok=True)

    def _clear_settled(self) -> None:
        for path, is_delivered in list(self._settled.items()):
            if not os.path.lexists(path):
                del self._settled[path]
            elif os.access(path.parent, os.W_OK):
                self._settle(path, is_delivered)


def _read(path: Path) -> Dataset:
    try:
        dataset = dcmread(path)
        if dataset.SOPClassUID in _SENT and dataset.SOPInstanceUID:
            return dataset
    except FileNotFoundError:
        raise
    except Exception as error:  # pydicom has many, and their words may quote the file
        raise _RefusedError("a file in the outbox is damaged or can't be read") from error
    raise _RefusedError("a file in the outbox is neither a report nor an overlay")


def _send(association: Association, path: Path) -> str | None:
    """What went wrong for now, if anything."""
    dataset = _read(path)
    if dataset.SOPClassUID not in (context.abstract_syntax for context in association.accepted_contexts):
        raise _RefusedError(f"the PACS does not take {dataset.SOPClassUID.name}")
    try:
        status = association.send_c_store(dataset).get("Status")
    except (ValueError, AttributeError) as error:
        raise _RefusedError("a file in the outbox can't be encoded for the PACS") from error
    except RuntimeError:
        status = None
    if status is None:
        return "the PACS broke off"
    if status == _ALREADY_THERE or code_to_category(status) in ("Success", "Warning"):
        return None
    answer = f"the PACS answered with status 0x{status:04X}"
    if status not in _PASSING:
        raise _RefusedError(answer)
    return answer
