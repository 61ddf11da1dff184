import socket
import ssl
import struct
import subprocess
import threading
from contextlib import ExitStack, suppress

import numpy as np
import pytest
from dicoms import make_dicom
from peers import wait_for
from pynetdicom import AE

from mammo_infer.service.dimse.peers import Tls
from mammo_infer.service.dimse.receiver import Receiver
from mammo_infer.service.spool import Spool

IMAGE = make_dicom(np.eye(256, dtype=np.uint8))


def item(kind, content):
    return struct.pack(">BxH", kind, len(content)) + content


def pdu(kind, content, length=None):
    return struct.pack(">BxI", kind, length or len(content)) + content


# An A-ASSOCIATE-RQ for Verification (PS3.8 9.3.2).
REQUEST = pdu(
    1,
    struct.pack(">H2x16s16s32x", 1, b"MAMMO".ljust(16), b"IDLE".ljust(16))
    + item(0x10, b"1.2.840.10008.3.1.1.1")
    + item(0x20, b"\1\0\0\0" + item(0x30, b"1.2.840.10008.1.1") + item(0x40, b"1.2.840.10008.1.2"))
    + item(0x50, item(0x51, struct.pack(">I", 16384)) + item(0x52, b"1.2.3")),
)


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as stack:

        def start(tls=None):
            (spool := Spool(tmp_path / "spool")).claim()
            server = Receiver(spool, 10**9, [], threading.Event()).start("MAMMO", "127.0.0.1", 0, tls or Tls())
            stack.callback(server.shutdown)
            return server

        yield start


def associate(server, context=None):
    entity = AE("PACS")
    entity.add_requested_context(IMAGE.SOPClassUID, IMAGE.file_meta.TransferSyntaxUID)
    return entity.associate(*server.server_address, tls_args=context and (context, "127.0.0.1"))


def crowd(stack, server, count, opening):
    callers = [stack.enter_context(socket.create_connection(server.server_address)) for _ in range(count)]
    for caller in callers:
        caller.sendall(opening)
    return callers


@pytest.mark.parametrize(
    ("count", "opening"),
    [(300, b""), (100, REQUEST[:9]), (100, REQUEST), (10, REQUEST + pdu(4, b"", 10**5))],
    ids=["silent", "half a request", "associated", "within a message"],
)
def test_idle_and_trickling_callers_do_not_shut_out_the_pacs(serve, count, opening):
    server, done = serve(), threading.Event()
    held = associate(server)
    assert held.send_c_store(IMAGE).Status == 0
    with ExitStack() as stack:
        callers = crowd(stack, server, count, opening)

        def trickle():
            while opening not in (b"", REQUEST) and not done.wait(0.5):
                for caller in callers:
                    with suppress(OSError):
                        caller.send(b"\0")

        threading.Thread(target=trickle).start()
        stack.callback(done.set)
        for association in (associate(server), held):
            assert association.send_c_store(IMAGE).Status == 0
            assert len(server.connections) <= 10
            association.release()


def test_callers_who_never_shake_hands_do_not_shut_out_the_pacs(tools, serve, tmp_path):
    pem = tmp_path / "both.pem"
    made = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    subprocess.run([*made.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-out", pem, "-keyout", pem], check=True)
    server = serve(Tls(str(pem)))
    with ExitStack() as stack:
        crowd(stack, server, 50, b"")
        crowd(stack, server, 50, b"\x16\3\1")
        association = associate(server, ssl.create_default_context(cafile=pem))
        assert association.send_c_store(IMAGE).Status == 0
        association.release()


def test_a_huge_pdu_is_not_read_and_its_place_is_freed(serve):
    server = serve()
    with ExitStack() as stack:
        [caller] = crowd(stack, server, 1, pdu(1, b"", 2**31))
        caller.settimeout(20)
        assert caller.recv(1) == b""
    wait_for(lambda: not server.connections, 20)
