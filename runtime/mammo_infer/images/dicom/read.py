"""A DICOM object: header first, so that nothing is decoded for an image that will be refused."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

import numpy as np
from pydicom import Dataset, uid

from mammo_infer.domain.errors import OutOfScopeError, UnreadableError
from mammo_infer.domain.facts import Facts
from mammo_infer.domain.image import Image
from mammo_infer.images.decoding import decoding
from mammo_infer.images.dicom.decode import stored_values
from mammo_infer.images.dicom.display import displayed
from mammo_infer.images.dicom.facts import read_facts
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


def read_dicom(dataset: Dataset, threads: int, check_header: Callable[[Dataset, Facts], None]) -> Image:
    """It takes the pixel data out of `dataset`."""
    facts = read_facts(dataset)
    with decoding(facts):
        check_header(dataset, facts)
        check_size(dataset.get("Rows") or 0, dataset.get("Columns") or 0)
        if "PixelData" not in dataset:
            raise UnreadableError("no pixel data: the file is damaged or was cut short; export it again")
        dataset.file_meta.TransferSyntaxUID = transfer_syntax(dataset)
        count, region = frame_count(dataset), scan_region(dataset)
        if count > 1:
            check_size(min(count, MAX_FRAMES) * dataset.Rows, dataset.Columns)
        frames = {
            index + 1: replace(
                Image.of(displayed(stored_values(dataset, threads, index), dataset)), facts=facts, region=region
            )
            for index in np.linspace(0, count - 1, min(count, MAX_FRAMES)).round().astype(int).tolist()
        }
        del dataset.PixelData
        return replace(frames[1], frames=frames if count > 1 else {}, header=dataset)


def private_copy(dataset: Dataset) -> Dataset:
    """Of a caller's dataset, which reading would change. Pixel data is bytes, and so is shared and not copied."""
    copy = deepcopy(dataset)
    copy.ensure_file_meta()
    if len(copy.get("PixelData") or b"") > MAX_FILE_BYTES:
        raise OutOfScopeError(TOO_MANY_BYTES)
    return copy


def transfer_syntax(dataset: Dataset) -> uid.UID:
    """As stated, or else as the file turned out to be encoded. A dataset that was made in memory is little-endian."""
    found = _SYNTAX_OF_ENCODING.get(dataset.original_encoding, uid.ExplicitVRLittleEndian)
    return dataset.file_meta.get("TransferSyntaxUID") or found
