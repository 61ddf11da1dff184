"""Send the outbox to the PACS. A report leaves it only once the PACS has said that it has it."""

import logging
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from threading import Event

from pydicom import uid
from pydicom.errors import InvalidDicomError
from pynetdicom import AE, Association
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import code_to_category

from mammo_infer.service.dimse.peers import Destination, Tls
from mammo_infer.service.spool import Spool, files_in

_SENT = (uid.ComprehensiveSRStorage, uid.SecondaryCaptureImageStorage)
_ALREADY_THERE = 0x0111
_SECONDS_TO_CONNECT, _LONGEST_PAUSE = 10, 30
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sender:
    title: str
    pacs: Destination
    tls: Tls

    def run(self, spool: Spool, reported: Event, stopping: Event) -> None:
        pause, last_problem = 1, None
        while not stopping.is_set():
            reported.clear()
            if not (waiting := files_in(spool.outbox)):
                reported.wait(0.5)
                continue
            if last_problem:  # one that makes the PACS break off must not always come first
                random.shuffle(waiting)
            problem = self._deliver(waiting, stopping)
            delivered = sum(not path.exists() for path in waiting)
            if delivered:
                _log.info("delivered %d object(s)", delivered)
            if problem and problem != last_problem:
                _log.warning("can't deliver, and will keep trying: %s", problem)
            if delivered or problem != last_problem:
                now = datetime.now().astimezone().isoformat(" ", "seconds")
                with suppress(OSError):  # on a full disk, sending is what makes room
                    spool.note(problem=problem, **({"last_delivery": now} if delivered else {}))
            if problem:
                stopping.wait(pause)
            pause, last_problem = min(2 * pause, _LONGEST_PAUSE) if problem else 1, problem

    def answers(self) -> bool:
        with self._association(Verification) as association:
            return bool(association and association.send_c_echo().get("Status") == 0)

    def _deliver(self, waiting: list[Path], stopping: Event) -> str | None:
        """What went wrong, if anything. One that the PACS refuses does not hold up the rest."""
        problem = None
        with self._association(*_SENT) as association:
            for path in waiting:
                if not (association and association.is_established):
                    return problem or "the PACS does not answer, or rejects this node"
                if not stopping.is_set():
                    problem = _send(association, path) or problem
        return problem

    @contextmanager
    def _association(self, *sop_classes: str) -> Iterator[Association | None]:
        entity, context = AE(self.title), self.tls.client()
        entity.connection_timeout = _SECONDS_TO_CONNECT
        for sop_class in sop_classes:
            entity.add_requested_context(sop_class, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
        title, host, port = self.pacs
        try:
            association = entity.associate(host, port, ae_title=title, tls_args=(context, host) if context else None)
        except OSError:  # its name is unknown, for now
            yield None
            return
        try:
            yield association if association.is_established else None
        finally:
            association.release()


def _send(association: Association, path: Path) -> str | None:
    try:
        status = association.send_c_store(path).get("Status")
    except (ValueError, AttributeError, InvalidDicomError, OSError):
        return "the PACS does not take Comprehensive SR or Secondary Capture, or a file in the outbox is damaged"
    except RuntimeError:
        status = None
    if status is None:
        return "the PACS broke off"
    if status != _ALREADY_THERE and code_to_category(status) not in ("Success", "Warning"):
        return f"the PACS answered with status 0x{status:04X}"
    path.unlink()
    return None
