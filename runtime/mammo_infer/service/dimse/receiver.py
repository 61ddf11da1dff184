"""Answer C-ECHO and C-STORE."""

import logging
from dataclasses import dataclass
from io import BytesIO
from threading import Event
from typing import Any, cast

from pydicom import uid
from pynetdicom import AE, AllStoragePresentationContexts, evt, register_uid
from pynetdicom.dsutils import encode_file_meta
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from mammo_infer.domain.errors import UsageError
from mammo_infer.images.dicom.decode import TRANSFER_SYNTAXES
from mammo_infer.images.dicom.facts import has_no_picture
from mammo_infer.images.limits import MAX_FILE_BYTES
from mammo_infer.service.dimse.peers import Caller, Tls
from mammo_infer.service.spool import Spool, label

_SUCCESS, _OUT_OF_RESOURCES = 0x0000, 0xA700
# Permanently, by the service user, for an unknown calling title (PS3.8 9.3.4).
_UNKNOWN_CALLER = 1, 1, 3
_MAX_ASSOCIATIONS, _MAX_PDU_BYTES = 10, 1 << 20
# Retired, and still written by old scanners.
_RETIRED_ULTRASOUND = "1.2.840.10008.5.1.4.1.1.3", "1.2.840.10008.5.1.4.1.1.6"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Receiver:
    spool: Spool
    limit: int
    callers: list[Caller]
    arrived: Event

    def start(self, title: str, host: str, port: int, tls: Tls) -> ThreadedAssociationServer:
        entity = AE(title)
        entity.maximum_associations, entity.maximum_pdu_size = _MAX_ASSOCIATIONS, _MAX_PDU_BYTES
        # Every class, since a PACS that routes whole studies would otherwise retry their other objects for ever.
        stored = (str(context.abstract_syntax) for context in AllStoragePresentationContexts)
        for sop_class in (Verification, *stored, *_RETIRED_ULTRASOUND):
            entity.add_supported_context(sop_class, list(TRANSFER_SYNTAXES))
        for sop_class in _RETIRED_ULTRASOUND:
            register_uid(sop_class, uid.UID(sop_class).keyword, StorageServiceClass)
        handlers: list[Any] = [
            (evt.EVT_REQUESTED, self._admit),
            (evt.EVT_PDU_RECV, _bound_memory),
            (evt.EVT_C_STORE, self._store),
        ]
        context = tls.server()
        try:
            server = entity.start_server((host, port), False, context, handlers)
        except OSError as error:
            raise UsageError(f"can't listen on {host}:{port}: {error.strerror}") from error
        assert server
        return server

    def _admit(self, event: evt.Event) -> None:
        requestor, is_allowed = event.assoc.requestor, not self.callers
        try:
            title = cast(Any, requestor.primitive).calling_ae_title
            is_allowed = is_allowed or any(caller.matches(title, requestor.address) for caller in self.callers)
        finally:  # pynetdicom swallows a handler's errors, which must not let a caller in
            if not is_allowed:
                _log.warning("rejected a caller from %s, who is not among --allow", requestor.address)
                event.assoc.acse.send_reject(*_UNKNOWN_CALLER)
                event.assoc.kill()

    def _store(self, event: evt.Event) -> int:
        """Nothing is parsed here, so no image can crash the process that acknowledges."""
        if has_no_picture(uid.UID(str(event.context.abstract_syntax))):
            return _SUCCESS
        try:
            with cast(BytesIO, cast(Any, event.request).DataSet).getbuffer() as content:
                queued = self.spool.enqueue(self.limit, bytes(128), b"DICM", encode_file_meta(event.file_meta), content)
        except OSError as error:
            _log.error("refused an image: %s", error.strerror)
            return _OUT_OF_RESOURCES
        _log.info("%s: received", label(queued))
        self.arrived.set()
        return _SUCCESS


def _bound_memory(event: evt.Event) -> None:
    """Drop what passes the limit for a file. The start is enough to report that it was too large."""
    message = event.assoc.dimse.message
    if message and message.data_set and message.data_set.tell() > MAX_FILE_BYTES:
        message.data_set.seek(message.data_set.truncate(MAX_FILE_BYTES))
