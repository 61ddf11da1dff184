"""The node, and real DICOM programs, on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

from pydicom import uid
from pynetdicom import AE, evt
from pynetdicom.sop_class import Verification

NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def program(name):
    """From the system: pynetdicom puts a storescu of its own beside Python."""
    return shutil.which(name, path="/usr/bin:/usr/sbin:/usr/local/bin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def validation_errors(path):
    done = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True, errors="replace", check=False)
    return [line for line in done.stderr.splitlines() if line.startswith("Error")]


class Orthanc:
    def __init__(self, folder):
        self.folder, self.port, self.http = folder, free_port(), free_port()
        self.address = f"ORTHANC@127.0.0.1:{self.port}"
        folder.mkdir()
        settings = {"StorageDirectory": str(folder), "DicomPort": self.port, "HttpPort": self.http}
        (folder / "orthanc.json").write_text(json.dumps(settings | {"AuthenticationEnabled": False}))

    def start(self):
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen([program("Orthanc"), self.folder / "orthanc.json"], stderr=log)
        wait_for(lambda: "Orthanc has started" in (self.folder / "log").read_text())

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def ask(self, path, body=None):
        with NO_PROXY.open(f"http://127.0.0.1:{self.http}/{path}", body and json.dumps(body).encode()) as answer:
            return json.load(answer)


class ScriptedPacs:
    """It answers each object with `status(dataset)`."""

    CLASSES = (uid.ComprehensiveSRStorage, uid.SecondaryCaptureImageStorage)

    def __init__(self):
        self.port, self.offered, self.status, self._entity = free_port(), [], lambda _dataset: 0, AE("PACS")
        self.address = f"PACS@127.0.0.1:{self.port}"

    def start(self, classes=CLASSES):
        self.stop()
        self._entity = AE("PACS")
        for sop_class in (Verification, *classes):
            self._entity.add_supported_context(sop_class)
        self._entity.start_server(("127.0.0.1", self.port), False, evt_handlers=[(evt.EVT_C_STORE, self._store)])

    def stop(self):
        self._entity.shutdown()

    def _store(self, event):
        self.offered.append(event.dataset)
        return self.status(event.dataset)


class Node:
    def __init__(self, command, spool):
        self.command, self.spool, self.port, self.process = command, spool, free_port(), None
        self._log = spool.with_name("node.log")
        self._log.touch()

    def start(self, *options, **settings):
        starts = self.log().count("is listening")
        with self._log.open("a") as log:
            words = [self.command, "--port", self.port, "--spool", self.spool, *options]
            self.process = subprocess.Popen(
                list(map(str, words)), stdout=log, stderr=log, start_new_session=True, **settings
            )
        wait_for(lambda: self.log().count("is listening") > starts or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()

    def kill(self):
        """With its analyst, as in a power cut."""
        if self.process and self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def log(self):
        return self._log.read_text()

    def run(self, *options):
        words = [self.command, "--spool", self.spool, *options]
        return subprocess.run(words, capture_output=True, text=True, check=False, timeout=60)

    def store(self, *files):
        words = [program("storescu"), "-v", "-xr", "127.0.0.1", str(self.port), *files]
        return subprocess.run(words, capture_output=True, text=True, errors="replace", check=False, timeout=300)

    def files(self, folder, pattern="*.dcm"):
        return sorted((self.spool / folder).glob(pattern))

    def finish(self, seconds=120):
        wait_for(lambda: not self.files("queue") and not self.files("outbox"), seconds)

    def analyst(self):
        children = [
            child
            for task in Path(f"/proc/{self.process.pid}/task").glob("*/children")
            for child in task.read_text().split()
        ]
        return next(
            (int(each) for each in children if b"spawn_main" in Path(f"/proc/{each}/cmdline").read_bytes()), None
        )

    def megabytes(self):
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in (self.process.pid, self.analyst()))
        return sum(int(status.split("RssAnon:")[1].split()[0]) for status in statuses) / 1000
