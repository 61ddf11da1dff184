import subprocess
from pathlib import Path

import pytest
from phantoms import write_phantoms


@pytest.fixture(scope="session")
def export(command):
    def run(*arguments, **options):
        words = [command("mammo-export"), *map(str, arguments)]
        done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("phantoms"), 80)


@pytest.fixture(scope="session")
def run(export, manifest, tmp_path_factory):
    """The folder of a tiny run of the mammogram recipe."""
    folder = tmp_path_factory.mktemp("run")
    done = export("run", Path(__file__).with_name("tiny.toml"), "--data", manifest, "--out", folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="session")
def paper():
    """The SSO paper's recipe, small enough for a test."""
    return Path(__file__).with_name("tiny-paper.toml")
