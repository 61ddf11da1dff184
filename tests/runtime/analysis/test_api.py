"""`analyse` and `Model.predict`, on a picture in each of its forms."""

import copy
import io
import logging
import os
import shutil
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.resources import files
from unittest.mock import Mock

import cv2
import numpy as np
import pydicom
import pytest
from bundles import rewrite_index
from dicoms import write_dicom
from msgspec import to_builtins
from pydicom import uid

import mammo_models
from mammo_infer import MammoError, Model, analyse
from mammo_infer.images import sources
from mammo_infer.images.decoding import decoding
from mammo_infer.parts.bundle import Bundle

ARRAYS = {
    "8 bits": lambda grey: grey,
    "12 bits": lambda grey: grey.astype(np.uint16) << 4,
    "16 bits": lambda grey: grey * np.uint16(257),
    "big-endian": lambda grey: (grey * np.uint16(257)).astype(">u2"),
    "signed": lambda grey: grey.astype(np.int16) - 100,
    "64 bits": lambda grey: grey.astype(np.int64),
    "float levels": lambda grey: grey.astype(np.float32),
    "float32 from 0 to 1": lambda grey: grey / np.float32(255),
    "float64 from 0 to 1": lambda grey: grey / 255,
    "RGB": lambda grey: np.dstack([grey] * 3),
    "float RGB": lambda grey: np.dstack([grey] * 3) / 255,
    "RGBA": lambda grey: np.dstack([grey, grey, grey, np.full_like(grey, 255)]),
    "one channel": lambda grey: grey[..., None],
    "a batch of one": lambda grey: grey[None],
    "by columns": np.asfortranarray,
}


def unnamed(result):
    return replace(result, path="")


@pytest.fixture(scope="module", params=["mammogram", "ultrasound"])
def picture(request, breast, scan, tmp_path_factory):
    grey = {"mammogram": (breast >> 4).astype(np.uint8), "ultrasound": scan}[request.param]
    cv2.imwrite(path := str(tmp_path_factory.mktemp("picture") / "grey.png"), grey)
    result = analyse(path)
    assert result.modality == request.param
    return grey, result


@pytest.mark.parametrize("form", ARRAYS)
def test_an_array_gives_its_files_answer_and_stays_as_it_was(picture, form):
    grey, wanted = picture
    array = ARRAYS[form](grey.copy())
    assert analyse(array) == replace(wanted, path="<array>")
    np.testing.assert_array_equal(array, ARRAYS[form](grey))


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.JPEGLSLossless])
def test_dicom_gives_one_answer_in_every_form_and_stays_as_it_was(model, breast, tmp_path, syntax):
    tags = {"WindowCenter": 2000, "WindowWidth": 4000, "ImageLaterality": "L", "PixelSpacing": [0.2, 0.2]}
    path = write_dicom(tmp_path / "a.dcm", breast, syntax, **tags)
    content, dataset, wanted = bytearray(path.read_bytes()), pydicom.dcmread(path), unnamed(model.predict(path))
    before = copy.deepcopy(dataset)
    with path.open("rb") as file:
        file.seek(7)
        forms = [bytes(content), content, memoryview(content), file, io.BytesIO(content), dataset]
        for call in (analyse, model.predict):
            assert [unnamed(call(form)) for form in forms] == [wanted] * len(forms)
        assert (analyse(file).path, file.tell()) == (str(path), 7)
    assert (content, dataset, dataset.file_meta) == (path.read_bytes(), before, before.file_meta)


def test_a_dataset_that_is_deferred_or_was_made_in_memory(model, breast, tmp_path):
    path = write_dicom(tmp_path / "a.dcm", breast)
    made = pydicom.Dataset()
    made.update(pydicom.dcmread(path))
    for dataset in (made, pydicom.dcmread(path, defer_size=1000)):
        assert unnamed(analyse(dataset)) == unnamed(model.predict(path))
    assert not hasattr(made, "file_meta")


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
def test_other_formats_from_bytes_and_from_a_pipe(model, breast, png, suffix):
    content, (reading, writing) = cv2.imencode(suffix, breast)[1].tobytes(), os.pipe()
    with open(reading, "rb", buffering=0) as pipe, ThreadPoolExecutor() as pool:
        piped = pool.submit(analyse, pipe)
        with open(writing, "wb") as end:
            end.write(content)
        assert unnamed(piped.result()) == unnamed(analyse(content)) == unnamed(model.predict(png))


@pytest.mark.parametrize(
    ("source", "status", "reason"),
    [
        (b"", "error", "empty"),
        (b"hello", "error", "not a DICOM"),
        (pydicom.Dataset(), "error", "an empty dataset"),
        (np.zeros(5), "error", "no picture"),
        (np.zeros((0, 5)), "error", "no picture"),
        (np.zeros((300, 300), complex), "error", "no picture"),
        (np.zeros((3, 300, 300)), "refused", "channels first"),
        (np.full((300, 300), np.nan), "refused", "blank"),
        (np.broadcast_to(np.float64(0), (60000, 60000)), "refused", "limit of 64 megapixels"),
        (np.random.default_rng(0).random((600, 600)), "refused", "don't look like"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_every_form_meets_the_scope_checks_and_limits(source, status, reason):
    result = analyse(source)
    assert (result.status, reason in result.reason) == (status, True)


def test_a_datasets_tags_are_checked(breast, tmp_path):
    assert "CT image" in analyse(pydicom.dcmread(write_dicom(tmp_path / "a.dcm", breast, Modality="CT"))).reason


def test_an_endless_stream_is_refused(monkeypatch):
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 10**7)
    assert "limit of 300 MB" in analyse(Mock(["read"], read=bytes)).reason


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (None, {}, "can't analyse a NoneType"),
        ([[1, 2]], {}, "can't analyse a list"),
        (io.StringIO(), {}, "open as text"),
        (b"", {"modality": "ct"}, "unknown modality"),
        (b"", {"modality": "mammogram", "model": "ultrasound"}, "is for the modality ultrasound"),
        (b"", {"model": "nowhere"}, "neither a folder"),
        (b"", {"margin": "round"}, "unknown option 'margin'"),
        (b"", {"min_score": "high"}, "between 0 and 1"),
        (b"", {"engine": "torch"}, "the engine is"),
    ],
)
def test_a_senseless_call_raises(source, options, message):
    with pytest.raises(MammoError, match=message):
        analyse(source, **options)


def test_the_options_are_the_commands(infer, png, mass, scan):
    box = ",".join(map(str, mass))
    [wanted] = infer(png, "--json", "--roi", box, "--shape", "oval", "--engine", "onnx").results
    assert analyse(png, roi=mass, shape="oval", engine="onnx").to_dict() == wanted
    assert analyse(scan, modality="mammogram").status == "refused"


def test_a_bundle_is_loaded_once_until_it_changes(png, tmp_path, monkeypatch):
    folder = shutil.copytree(mammo_models.bundles()["mammogram"], tmp_path / "bundle")
    monkeypatch.setattr(Model, "load", load := Mock(wraps=Model.load))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda given: analyse(png, model=given), [folder, str(folder)] * 4))
    assert (load.call_count, results) == (1, results[:1] * 8)
    rewrite_index(folder, to_builtins(Bundle.open(folder).index) | {"version": "3"})
    assert analyse(png, model=folder).model.version == "3"


def test_threads_share_inputs_and_leave_the_process_as_it_was(breast, scan, tmp_path, caplog):
    with pytest.warns(UserWarning, match="Invalid value"):
        path = write_dicom(tmp_path / "a.dcm", breast, StudyInstanceUID="Secretname")

    def state():
        filters = list(warnings.filters), list(logging.getLogger("pydicom").filters)
        return filters, dict(vars(pydicom.config.settings)), cv2.getNumThreads(), np.geterr(), dict(os.environ)

    with path.open("rb") as file, warnings.catch_warnings(), ThreadPoolExecutor(4) as pool:
        forms = [path, file, pydicom.dcmread(path), scan]
        wanted = list(map(analyse, forms))
        caplog.clear()
        warnings.simplefilter("error")
        before = state()
        assert list(pool.map(analyse, forms * 4)) == wanted * 4
        assert state() == before
    assert {result.status for result in wanted} == {"ok"}
    assert "Secretname" not in caplog.text


def test_decoding_mutes_no_other_thread_and_keeps_the_filters_that_one_sets():
    inside, done = threading.Event(), threading.Event()

    def decode():
        with decoding():
            warnings.warn("from a header", stacklevel=1)
            inside.set()
            done.wait(10)

    with warnings.catch_warnings(record=True) as heard, ThreadPoolExecutor() as pool:
        warnings.simplefilter("always")
        pool.submit(decode)
        inside.wait(10)
        warnings.warn("the caller's own", stacklevel=1)
        warnings.simplefilter("error", BytesWarning)
        done.set()
        pool.shutdown()
        assert warnings.filters[0] == ("error", None, BytesWarning, None, 0)
    assert [str(each.message) for each in heard] == ["the caller's own"]


def test_the_package_says_that_it_is_typed():
    assert files("mammo_infer").joinpath("py.typed").is_file()
