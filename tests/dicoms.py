"""Write DICOM files the way that real units and converters do."""

from copy import deepcopy
from io import BytesIO

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate, generate_frames
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_file_meta_info

from mammo_infer.modalities.mammogram import MAMMOGRAM
from mammo_infer.modalities.reading import read_as


def jpeg2000(pixels, bits, container="J2K"):
    return imagecodecs.jpeg2k_encode(pixels, codecformat=container, reversible=True, bitspersample=bits)


ENCODERS = {
    uid.JPEGLossless: lambda pixels, bits: imagecodecs.jpeg8_encode(
        pixels, lossless=True, predictor=6, bitspersample=bits
    ),
    uid.JPEGLosslessSV1: lambda pixels, bits: imagecodecs.jpeg8_encode(
        pixels, lossless=True, predictor=1, bitspersample=bits
    ),
    uid.JPEGLSLossless: lambda pixels, bits: imagecodecs.jpegls_encode(pixels),
    uid.JPEG2000Lossless: jpeg2000,
    uid.HTJ2KLossless: lambda pixels, bits: imagecodecs.htj2k_encode(pixels, reversible=True),
    uid.JPEGBaseline8Bit: lambda pixels, bits: imagecodecs.jpeg8_encode(pixels, level=98),
    uid.JPEGExtended12Bit: lambda pixels, bits: imagecodecs.jpeg8_encode(pixels, level=98, bitspersample=12),
}
LOSSLESS = [
    *uid.UncompressedTransferSyntaxes,
    uid.RLELossless,
    *(syntax for syntax in ENCODERS if "Lossless" in syntax.keyword),
]
SECRETS = {
    "PatientName": "Secretname^Jane",
    "PatientID": "SECRETID42",
    "PatientBirthDate": "19510203",
    "StudyDate": "20190817",
    "AccessionNumber": "SECRETACC7",
    "StudyInstanceUID": "1.2.826.0.1.20190817.77",
    "SeriesDescription": "for Secretname",
}


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def code(value, meaning="", **tags):
    return [item(CodeValue=value, CodeMeaning=meaning, **tags)]


def make_dicom(pixels, syntax=uid.ExplicitVRLittleEndian, bits=None, frame=None, **tags):
    """A tag that is given as None is left out."""
    bits = bits or 8 * pixels.itemsize
    dataset = item(
        **SECRETS,
        SOPClassUID=uid.DigitalMammographyXRayImageStorageForPresentation,
        SOPInstanceUID=uid.generate_uid(),
        Modality="MG",
        PhotometricInterpretation="RGB" if pixels.ndim == 3 else "MONOCHROME2",
        Rows=pixels.shape[0],
        Columns=pixels.shape[1],
        SamplesPerPixel=3 if pixels.ndim == 3 else 1,
        BitsAllocated=8 * pixels.itemsize,
        BitsStored=bits,
        HighBit=bits - 1,
        PixelRepresentation=int(pixels.dtype.kind == "i"),
    )
    if pixels.ndim == 3:
        dataset.PlanarConfiguration = 0
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    if syntax in ENCODERS:
        dataset.add_new("PixelData", "OB", encapsulate([frame or bytes(ENCODERS[syntax](pixels, bits))]))
    else:
        order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
        dataset.add_new(
            "PixelData",
            "OW" if pixels.itemsize > 1 else "OB",
            pixels.astype(pixels.dtype.newbyteorder(order)).tobytes(),
        )
    if syntax == uid.RLELossless:
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        dataset.compress(syntax, encoding_plugin="pydicom")
    for keyword, value in tags.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            setattr(dataset, keyword, value)
    return dataset


def write_dicom(path, pixels, *arguments, **tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    make_dicom(pixels, *arguments, **tags).save_as(path, enforce_file_format=True)
    return path


def file_bytes(dataset, syntax=None):
    """With `syntax`, the file names that one, whatever its pixel data is."""
    dataset.save_as(file := BytesIO(), enforce_file_format=True)
    if syntax is None:
        return file.getvalue()
    body = file.getvalue()[144 + int.from_bytes(file.getvalue()[140:144], "little") :]
    meta = deepcopy(dataset.file_meta)
    meta.TransferSyntaxUID = syntax
    write_file_meta_info(head := DicomBytesIO(), meta, enforce_standard=False)
    return bytes(128) + b"DICM" + head.getvalue() + body


def make_loop(frames, syntax=uid.ExplicitVRLittleEndian, bits=None, pieces=1, **tags):
    """`pieces` is the number of fragments in each frame."""
    stills = [make_dicom(frame, syntax, bits).PixelData for frame in frames]
    if syntax.is_compressed:
        content = encapsulate([next(generate_frames(each)) for each in stills], fragments_per_frame=pieces)
    else:
        content = b"".join(stills)
    return make_dicom(frames[0], syntax, bits, **{"PixelData": content, "NumberOfFrames": len(frames)} | tags)


def unit_range(pixels):
    pixels = np.asarray(pixels, float)
    return (pixels - pixels.min()) / np.ptp(pixels)


def write_study_image(path, pixels, *arguments, **tags):
    """With the UIDs and dates that a PACS wants."""
    study = {"StudyInstanceUID": uid.generate_uid(), "SeriesInstanceUID": uid.generate_uid(), "StudyID": "1"}
    return write_dicom(path, pixels, *arguments, **study | {"StudyTime": "0900", "InstanceNumber": 1} | tags)


def read_mammogram(path):
    return read_as(path, MAMMOGRAM)
