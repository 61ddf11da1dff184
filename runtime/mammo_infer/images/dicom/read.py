"""A DICOM object: header first, so that nothing is decoded for an image that will be refused."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

import numpy as np
from pydicom import Dataset, uid

from mammo_infer.domain.errors import OutOfScopeError, UnreadableError
from mammo_infer.domain.facts import Facts
from mammo_infer.domain.image import Enough, Image
from mammo_infer.images.decoding import decoding
from mammo_infer.images.dicom.decode import stored_values
from mammo_infer.images.dicom.display import displayed
from mammo_infer.images.dicom.facts import read_facts
from mammo_infer.images.dicom.file import PIXEL_DATA
from mammo_infer.images.dicom.half_size import half_size_values
from mammo_infer.images.dicom.reconcile import description, reconcile
from mammo_infer.images.dicom.regions import scan_region
from mammo_infer.images.dicom.tags import frame_count
from mammo_infer.images.limits import MAX_FILE_BYTES, TOO_MANY_BYTES, check_size

_SYNTAX_OF_ENCODING: dict[object, uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
# Of a cine loop, this many are read, evenly spaced.
MAX_FRAMES = 16


def read_dicom(dataset: Dataset, threads: int, check_header: Callable[[Dataset, Facts], None], enough: Enough) -> Image:
    """It takes the pixel data out of `dataset`."""
    facts = read_facts(dataset)
    with decoding(facts):
        check_header(dataset, facts)
        check_size(dataset.get("Rows") or 0, dataset.get("Columns") or 0)
        if "PixelData" not in dataset:
            raise UnreadableError("no pixel data: the file is damaged or was cut short; export it again")
        dataset.file_meta.TransferSyntaxUID = transfer_syntax(dataset)
        stated = description(dataset)
        reconcile(dataset)
        count = frame_count(dataset)
        if description(dataset) != stated:  # it may have turned out to be a volume
            check_header(dataset, facts)
        shown = {}
        for index in np.linspace(0, count - 1, min(count, MAX_FRAMES)).round().astype(int).tolist():
            check_size(min(count, MAX_FRAMES) * (dataset.get("Rows") or 0), dataset.get("Columns") or 0)
            shown[index + 1] = _frame(dataset, threads, index, enough(facts))
        del dataset.PixelData
        corrected = _corrections(stated, description(dataset))
        if corrected:  # regions are measured against the picture's size
            facts = read_facts(dataset)
            check_header(dataset, facts)
        region = scan_region(dataset)
        frames = {
            number: replace(frame, facts=facts, region=region, notes=corrected + frame.notes)
            for number, frame in shown.items()
        }
        return replace(frames[1], frames=frames if count > 1 else {}, header=dataset)


def _frame(dataset: Dataset, threads: int, index: int, enough: int | None) -> Image:
    if enough and (half := half_size_values(dataset, enough)) is not None:
        return replace(displayed(half, dataset), full_shape=(dataset.Rows, dataset.Columns))
    return displayed(stored_values(dataset, threads, index), dataset)


def _corrections(stated: dict[str, object], found: dict[str, object]) -> tuple[str, ...]:
    wrong = ", ".join(name for name in stated if stated[name] != found[name])
    return (f"The header disagreed with the pixel data ({wrong}), so the data was followed.",) if wrong else ()


def private_copy(dataset: Dataset) -> Dataset:
    """Of a caller's dataset, which reading would change. Pixel data is bytes, and so is shared and not copied."""
    if not len(dataset):
        raise UnreadableError("an empty dataset, which pydicom makes of a file that lacks a delimiter; pass the file")
    copy = deepcopy(dataset)
    copy.ensure_file_meta()
    if PIXEL_DATA in copy and len(copy.get_item(PIXEL_DATA).value or b"") > MAX_FILE_BYTES:
        raise OutOfScopeError(TOO_MANY_BYTES)
    return copy


def transfer_syntax(dataset: Dataset) -> uid.UID:
    """As stated, or else as the file turned out to be encoded. A dataset that was made in memory is little-endian."""
    found = _SYNTAX_OF_ENCODING.get(dataset.original_encoding, uid.ExplicitVRLittleEndian)
    return dataset.file_meta.get("TransferSyntaxUID") or found
