"""pynetdicom's server, with bounds on the time and the memory that a connection can take."""

import socket
import ssl
from contextlib import suppress
from functools import partial
from socketserver import BaseServer
from typing import Any, cast

from pynetdicom import Association, evt
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from mammo_infer.images.limits import MAX_FILE_BYTES
from mammo_infer.service.dimse.admission import Admission, Connection

MAX_PDU_BYTES = 1 << 20
# Some senders pass the size that was agreed.
_TOLERATED_PDU_BYTES = 16 * MAX_PDU_BYTES
# No asynchronous operations are agreed, so a caller awaits each answer (PS3.7 D.3.3.3).
_MAX_UNANSWERED = 2
_SECONDS_OF_SILENCE = 60


class Server(ThreadedAssociationServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._admission = Admission()
        self.connections: dict[Association, Connection] = {}
        self.bind(evt.EVT_ACCEPTED, lambda event: self.connections[event.assoc].await_first_image())
        self.bind(evt.EVT_PDU_RECV, _drop_excess)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        connection = Connection(request)
        with request, suppress(OSError), self._admission.lobby(connection):
            request.settimeout(_SECONDS_OF_SILENCE)
            if isinstance(request, ssl.SSLSocket):
                request.do_handshake()
            has_spoken = socket.socket.recv(request, 1, socket.MSG_PEEK)  # beneath TLS, which can't peek
            if has_spoken and self._admission.wait_for_a_place(connection):
                _Handler(connection, client_address, self)

    def shutdown(self) -> None:
        """Cutting ends each association at once, where an abort would wait for a caller who has stalled."""
        BaseServer.shutdown(self)
        self.server_close()
        self._admission.cut_all()


class _Handler(RequestHandler):
    server: Server

    def __init__(self, connection: Connection, address: Any, server: Server) -> None:
        self._connection = connection
        super().__init__(connection.socket, address, server)

    def handle(self) -> None:
        """Returns when the association has ended."""
        association = self._create_association()
        cast(Any, association.dul.socket).recv = partial(_receive, association, self._connection)
        self.server.connections[association] = self._connection
        self._connection.await_first_image()
        try:
            association.start()
            while association.is_alive():
                association.join(0.1)
                if association.dul.ident and not association.dul.is_alive():
                    # pynetdicom would go on waiting for a request from a caller who has gone.
                    association.dul.to_user_queue.put(cast(Any, None))
        finally:
            del self.server.connections[association]
            association.dimse.message = None  # part of an image, which would wait for the garbage collector


def _receive(association: Association, connection: Connection, wanted: int) -> bytearray:
    """pynetdicom's own read takes any length that a caller announces, and does not show how it is getting on."""
    message = association.dimse.message
    command = message.encoded_command_set.tell() if message else 0
    if max(wanted, command) > _TOLERATED_PDU_BYTES or association.dimse.msg_queue.qsize() > _MAX_UNANSWERED:
        raise ConnectionAbortedError
    content = bytearray()
    while len(content) < wanted and (piece := connection.socket.recv(min(wanted - len(content), 1 << 16))):
        content += piece
        connection.count(len(piece))
    return content


def _drop_excess(event: evt.Event) -> None:
    """Drop what passes the limit for a file. The start is enough to report that it was too large."""
    message = event.assoc.dimse.message
    if message and message.data_set and message.data_set.tell() > MAX_FILE_BYTES:
        message.data_set.seek(message.data_set.truncate(MAX_FILE_BYTES))
