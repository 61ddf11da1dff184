"""Oversized inputs, and runs that are cut short."""

import gc
import json
import os
import signal
import struct
import subprocess
import sys
import tracemalloc
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from dicoms import ENCODERS, write_dicom
from pydicom import uid

from mammo_infer.commands.batch import Outputs, run_batch
from mammo_infer.inputs.items import InputItem

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's resource limits")
SMALL = np.eye(64, dtype=np.uint8)


def limited(name, size):
    import resource

    return lambda: resource.setrlimit(getattr(resource, name), (size, size))


def write_bombs(folder):
    """Small files that claim to hold gigabytes."""
    write_dicom(folder / "rows.dcm", SMALL, Rows=65000, Columns=65000)
    write_dicom(folder / "frames.dcm", SMALL, NumberOfFrames=10**8)
    with write_dicom(folder / "long.dcm", SMALL).open("r+b") as file:
        file.truncate(3 * 10**9)

    png = bytearray(imagecodecs.png_encode(SMALL))
    png[16:24] = struct.pack(">II", 12000, 12000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (folder / "wide.png").write_bytes(png)
    (folder / "wide.pgm").write_bytes(b"P5\n90000 90000\n255\n")
    tifffile.imwrite(folder / "wide.tif", SMALL)
    with tifffile.TiffFile(folder / "wide.tif", mode="r+b") as file:
        for name in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[name].overwrite(60000)

    deflated = write_dicom(folder / "deflated.dcm", SMALL, uid.DeflatedExplicitVRLittleEndian).read_bytes()
    squeezer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    megabyte = squeezer.compress(bytes(10**6)) + squeezer.flush(zlib.Z_FULL_FLUSH)
    (folder / "deflated.dcm").write_bytes(
        deflated[: 144 + struct.unpack_from("<I", deflated, 140)[0]] + megabyte * 2000
    )


def test_oversized_inputs_are_refused_from_the_header(infer, samples, tmp_path):
    write_bombs(tmp_path)
    frame = bytearray(ENCODERS[uid.JPEG2000Lossless](SMALL, 8))
    frame[8:16] = struct.pack(">II", 60000, 60000)
    write_dicom(tmp_path / "z.dcm", SMALL, uid.JPEG2000Lossless, 8, bytes(frame))
    *bombs, liar, real = infer(tmp_path, samples[0], "--json", preexec_fn=limited("RLIMIT_AS", 2**30)).results
    assert [result["status"] for result in bombs] == ["refused"] * 7
    assert all("limit" in result["reason"] or "frames" in result["reason"] for result in bombs)
    assert "not the size" in liar["reason"]
    assert real["status"] == "ok"


def test_a_pipe_or_a_loop_in_a_folder_does_not_hang(infer, png, tmp_path):
    os.mkfifo(tmp_path / "pipe.dcm")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "link.png").symlink_to(png)
    assert [result["status"] for result in infer(tmp_path, "--json", timeout=60).results] == ["ok", "error"]


def test_corrupt_files_get_one_line_each(infer, breast, tmp_path):
    rng = np.random.default_rng(0)
    for number, syntax in enumerate([*uid.UncompressedTransferSyntaxes, uid.RLELossless, *ENCODERS] * 10):
        path = write_dicom(
            tmp_path / f"{number}.dcm",
            (breast[::12, ::12] >> 4).astype(np.uint8),
            *([syntax] if syntax != uid.JPEGExtended12Bit else []),
        )
        content = np.frombuffer(path.read_bytes(), np.uint8).copy()
        content[rng.integers(132, 900, 3)] = rng.integers(256, size=3)
        path.write_bytes(content.tobytes())
    done = infer(tmp_path, "--json", preexec_fn=limited("RLIMIT_AS", 2**30))
    assert len(done.results) == 120
    assert all("\n" not in result["reason"] for result in done.results)
    assert done.stderr.lstrip().startswith("Summary")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.Signals(1), "closed pipe"])
def test_a_run_that_is_cut_short_leaves_only_whole_files(command, png, tmp_path, stop):
    arguments = [command(), *[png] * 500, "--json", "--csv", tmp_path / "r.csv", "--overlay", tmp_path]
    with subprocess.Popen(
        arguments,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: [signal.signal(each, signal.SIG_DFL) for each in (1, 2)],  # a background shell ignores them
    ) as process:
        overlay = json.loads(process.stdout.readline())["overlay"]
        process.stdout.close() if stop == "closed pipe" else process.send_signal(stop)
        assert process.wait(60) != 0
        assert b"Traceback" not in process.stderr.read()
    assert [str(path) for path in tmp_path.iterdir()] == [overlay]
    assert imagecodecs.imread(overlay).ndim == 3


@pytest.mark.parametrize("option", ["--csv", "--overlay"])
def test_a_full_disk_keeps_the_earlier_file(infer, png, tmp_path, option):
    arguments = png, option, tmp_path / "r.csv" if option == "--csv" else tmp_path
    infer(*arguments)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = infer(*arguments, preexec_fn=limited("RLIMIT_FSIZE", 100))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "can't write" in done.stderr
    assert ".partial" not in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_no_image_stays_in_memory(model, breast, tmp_path, capfd):
    item = InputItem(write_dicom(tmp_path / "x.dcm", breast))

    def peak(count):
        gc.collect()
        tracemalloc.start()
        run_batch(model, [item] * count, Outputs(as_json=True, table=tmp_path / "r.csv"))
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    assert peak(40) < peak(2) + breast.nbytes
