"""`--delegate`, with a library that has a delegate's interface and takes none of the network."""

import shutil
import subprocess
import sys

import pytest

import mammo_infer

SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
static int prepare(void *context, void *delegate) { puts("prepared"); fflush(stdout); return getenv("REFUSE") != 0; }
static struct { void *data; int (*prepare)(void *, void *); void *others[8]; } delegate = {0, prepare};
void *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void (*report)(const char *)) {
    if (getenv("UNPLUGGED")) { report("no device found"); return 0; }
    return &delegate;
}
void tflite_plugin_destroy_delegate(void *delegate) {}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("delegate")
    (folder / "delegate.c").write_text(SOURCE)
    compiler = ["cc"] if shutil.which("cc") else [sys.executable, "-m", "ziglang", "cc"]
    subprocess.run([*compiler, "-shared", "-fPIC", "delegate.c", "-o", "libtrial.so"], cwd=folder, check=True)
    return folder / "libtrial.so"


def test_each_network_is_offered_to_the_delegate(infer, png, model, library):
    done = infer(png, png, "--delegate", library.name, "--modality", "mammogram", "--threads", 2, cwd=library.parent)
    assert (done.returncode, done.stdout.count("prepared")) == (0, 3)
    assert "Running on LiteRT with libtrial.so" in done.stderr
    assert mammo_infer.analyse(png, delegate=library).probability == model.predict(png).probability


@pytest.mark.parametrize(
    ("arguments", "variable", "cause"),
    [
        (["--delegate", "libabsent.so"], "", "can't load the delegate libabsent.so"),
        (["--delegate", ""], "", "no LiteRT delegate"),
        (["--delegate", "libm.so.6"], "", "no LiteRT delegate"),
        ([], "UNPLUGGED", "did not start (no device found)"),
        ([], "REFUSE", "can't take this bundle's networks"),
        (["--engine", "onnx"], "", "a delegate belongs to LiteRT"),
    ],
)
def test_a_delegate_that_fails_is_an_error_and_nothing_is_analysed(
    infer, png, library, monkeypatch, arguments, variable, cause
):
    monkeypatch.setenv(variable or "UNUSED", "1")
    done = infer(png, "--delegate", library, *arguments)
    assert (done.returncode, "%" in done.stdout) == (2, False)
    assert cause in done.stderr
