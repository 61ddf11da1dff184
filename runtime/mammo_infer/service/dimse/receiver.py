"""Answer C-ECHO and C-STORE."""

import logging
import sys
from dataclasses import dataclass
from io import BytesIO
from threading import Event, Thread
from typing import Any, cast

from pydicom import uid
from pynetdicom import AE, AllStoragePresentationContexts, evt, register_uid
from pynetdicom.dsutils import encode_file_meta
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from mammo_infer.domain.errors import UsageError
from mammo_infer.images.dicom.decode import TRANSFER_SYNTAXES
from mammo_infer.images.dicom.facts import has_no_picture
from mammo_infer.service.dimse.peers import Caller, Tls
from mammo_infer.service.dimse.server import MAX_PDU_BYTES, Server
from mammo_infer.service.spool import Spool, label

_SUCCESS, _OUT_OF_RESOURCES = 0x0000, 0xA700
# Permanently, by the service user, for an unknown calling title (PS3.8 9.3.4).
_UNKNOWN_CALLER = 1, 1, 3
# Retired, and still written by old scanners.
_RETIRED_ULTRASOUND = "1.2.840.10008.5.1.4.1.1.3", "1.2.840.10008.5.1.4.1.1.6"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Receiver:
    spool: Spool
    limit: int
    callers: list[Caller]
    arrived: Event

    def start(self, title: str, host: str, port: int, tls: Tls) -> Server:
        entity = AE(title)
        entity.maximum_pdu_size = MAX_PDU_BYTES
        entity.maximum_associations = sys.maxsize  # the server counts them, and has a caller wait where this rejects
        # Every class, since a PACS that routes whole studies would otherwise retry their other objects for ever.
        stored = (str(context.abstract_syntax) for context in AllStoragePresentationContexts)
        for sop_class in (Verification, *stored, *_RETIRED_ULTRASOUND):
            entity.add_supported_context(sop_class, list(TRANSFER_SYNTAXES))
        for sop_class in _RETIRED_ULTRASOUND:
            register_uid(sop_class, uid.UID(sop_class).keyword, StorageServiceClass)
        context = tls.server()
        try:
            server = cast(Server, entity.make_server((host, port), ssl_context=context, server_class=Server))
        except OSError as error:
            raise UsageError(f"can't listen on {host}:{port}: {error.strerror}") from error
        server.bind(evt.EVT_REQUESTED, self._admit)
        server.bind(evt.EVT_C_STORE, self._store, [server])
        Thread(target=server.serve_forever, daemon=True).start()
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

    def _store(self, event: evt.Event, server: Server) -> int:
        """Nothing is parsed here, so no image can crash the process that acknowledges."""
        if has_no_picture(uid.UID(str(event.context.abstract_syntax))):
            return _SUCCESS
        try:
            received = cast(BytesIO, cast(Any, event.request).DataSet)
            with server.connections[event.assoc].storing(), received.getbuffer() as content:
                queued = self.spool.enqueue(self.limit, bytes(128), b"DICM", encode_file_meta(event.file_meta), content)
        except OSError as error:
            _log.error("refused an image: %s", error.strerror)
            return _OUT_OF_RESOURCES
        _log.info("%s: received", label(queued))
        self.arrived.set()
        return _SUCCESS
