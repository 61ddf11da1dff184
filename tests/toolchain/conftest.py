import os
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock
from phantoms import write_phantoms

# Each worker has one core. Sums are also ordered by thread, so equal results need equal counts of them.
os.environ |= {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
# For the toolchain alone: the runtime is tested as it is deployed, and huge pages would blur its memory checks.
TUNING = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


@pytest.fixture(scope="session")
def environment():
    """For a process that trains."""
    return os.environ | TUNING


@pytest.fixture(scope="session")
def export(command, environment):
    def run(*arguments, env=environment, **options):
        words = [command("mammo-export"), *map(str, arguments)]
        done = subprocess.run(words, env=env, capture_output=True, text=True, check=False, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def shared(tmp_path_factory, worker_id):
    """A folder for all the workers, filled by the first that asks for it."""
    own = tmp_path_factory.getbasetemp()
    root = own if worker_id == "master" else own.parent

    def once(name, fill):
        folder, finished = root / name, root / f"{name}.finished"
        with FileLock(root / f"{name}.lock"):
            if not finished.exists():
                folder.mkdir(exist_ok=True)
                fill(folder)
                finished.touch()
        return folder

    return once


@pytest.fixture(scope="session")
def manifest(shared):
    return shared("phantoms", lambda folder: write_phantoms(folder, 80)) / "phantoms.csv"


@pytest.fixture(scope="session")
def run(export, manifest, shared):
    """The folder of a tiny run of the mammogram recipe. Copy it before changing it."""

    def train(folder):
        done = export("run", Path(__file__).with_name("tiny.toml"), "--data", manifest, "--out", folder)
        assert done.returncode == 0, done.stderr

    return shared("run", train)


@pytest.fixture(scope="session")
def paper():
    """The SSO paper's recipe, small enough for a test."""
    return Path(__file__).with_name("tiny-paper.toml")
