"""A DICOM file: header first, so that nothing is decoded for an image that will be refused."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from mammo_infer.errors import UnreadableError
from mammo_infer.images.dicom_decode import stored_values
from mammo_infer.images.dicom_display import displayed
from mammo_infer.images.dicom_facts import read_facts
from mammo_infer.images.dicom_file import read_with_pixels
from mammo_infer.images.dicom_regions import scan_region
from mammo_infer.images.dicom_scope import check_tags
from mammo_infer.images.dicom_tags import frame_count
from mammo_infer.images.errors import decoding
from mammo_infer.images.grey import GreyImage, check_size

_SYNTAX_OF_ENCODING = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
# Of a cine loop, this many are read, evenly spaced.
MAX_FRAMES = 16


def read_dicom(path: Path, threads: int, modality: str | None) -> GreyImage:
    dataset = read_with_pixels(path)
    facts = read_facts(dataset)
    with decoding(facts):
        check_tags(dataset, facts, modality)
        check_size(dataset.get("Rows") or 0, dataset.get("Columns") or 0)
        if "PixelData" not in dataset:
            raise UnreadableError("no pixel data: the file is damaged or was cut short; export it again")
        dataset.file_meta.TransferSyntaxUID = transfer_syntax(dataset)
        count, region = frame_count(dataset), scan_region(dataset)
        if count > 1:
            check_size(min(count, MAX_FRAMES) * dataset.Rows, dataset.Columns)
        frames = {
            index + 1: replace(
                GreyImage.of(displayed(stored_values(dataset, threads, index), dataset)), facts=facts, region=region
            )
            for index in np.linspace(0, count - 1, min(count, MAX_FRAMES)).round().astype(int).tolist()
        }
        return replace(frames[1], frames=frames) if count > 1 else frames[1]


def transfer_syntax(dataset: Dataset) -> uid.UID:
    """As stated, or else as the file turned out to be encoded."""
    implicit, little_endian = dataset.original_encoding
    return dataset.file_meta.get("TransferSyntaxUID") or _SYNTAX_OF_ENCODING[bool(implicit), bool(little_endian)]
