"""A DICOM file: header first, so that nothing is decoded for an image that will be refused."""

from pathlib import Path

import pydicom
from pydicom import uid

from mammo_infer.errors import UnreadableError
from mammo_infer.images.dicom_decode import stored_values
from mammo_infer.images.dicom_display import displayed
from mammo_infer.images.dicom_scope import check_tags
from mammo_infer.images.grey import GreyImage, check_size

_SYNTAX_OF_ENCODING = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def read_dicom(path: Path) -> GreyImage:
    dataset = pydicom.dcmread(path, force=True, defer_size="1 MB")
    check_tags(dataset)
    if "PixelData" not in dataset:
        raise UnreadableError("no pixel data: the file is damaged or was cut short; export it again")
    check_size(dataset.Rows, dataset.Columns)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little_endian = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = _SYNTAX_OF_ENCODING[bool(implicit), bool(little_endian)]
    return GreyImage(displayed(stored_values(dataset), dataset))
