"""Inside an empty network namespace: start Ray, run a command on it, and kill the worker that trains the student."""

import fcntl
import json
import os
import secrets
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def holders(lock):
    return [int(link.parts[2]) for link in Path("/proc").glob("[0-9]*/fd/*") if os.path.realpath(link) == str(lock)]


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex() if not name.endswith("0")] == ["lo"]
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    out, words = Path(sys.argv[1]), sys.argv[2:]
    os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_DEDUP_LOGS": "0"}  # the first keeps it to 127.0.0.1
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, tempfile.TemporaryFile("w+") as log:
        options = "--head --port=6379 --num-cpus=2 --include-dashboard=false --disable-usage-stats"
        options += " --object-store-memory=100000000"
        ray = Path(sys.executable).with_name("ray")
        subprocess.run([ray, "start", *options.split(), f"--temp-dir={scratch}"], check=True, stdout=sys.stderr)
        run = subprocess.Popen([*words, "--ray", "127.0.0.1:6379"], stdout=log, stderr=log)
        killed = []
        while run.poll() is None and not killed:
            time.sleep(0.05)
            if any(out.glob("stages/student-*.partial/curve.log")):
                killed = holders(next(out.glob("stages/.student-*.lock")))
        for worker in killed:
            assert worker != run.pid
            os.kill(worker, signal.SIGKILL)
        run.wait()
        log.seek(0)
        print(text := log.read())
    print(json.dumps({"killed": len(killed), "student_started": text.count("] student")}))
    sys.exit(run.returncode)
