"""One real mammogram in each common encoding, and the least that it takes to decode it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from mammo_infer.images.dicom.decode import stored_values

ORIGINAL, JPEG_2000, HTJ2K = "as supplied", "JPEG 2000", "HTJ2K"
_ENCODERS: dict[str, tuple[uid.UID, Callable[[np.ndarray], bytes | bytearray]]] = {
    "uncompressed": (uid.ExplicitVRLittleEndian, np.ndarray.tobytes),
    "RLE": (uid.RLELossless, np.ndarray.tobytes),
    "JPEG Lossless": (uid.JPEGLosslessSV1, partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=16)),
    "JPEG-LS": (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    JPEG_2000: (uid.JPEG2000Lossless, partial(imagecodecs.jpeg2k_encode, codecformat="J2K", reversible=True)),
    HTJ2K: (uid.HTJ2KLossless, partial(imagecodecs.htj2k_encode, reversible=True)),
}
_FASTEST_DECODERS: dict[uid.UID, Callable[[bytes], object]] = {
    uid.RLELossless: partial(imagecodecs.dicomrle_decode, dtype="<u2"),
    uid.JPEGLossless: imagecodecs.jpeg8_decode,
    uid.JPEGLosslessSV1: imagecodecs.jpeg8_decode,
    uid.JPEGLSLossless: imagecodecs.jpegls_decode,
    uid.JPEG2000Lossless: partial(imagecodecs.jpeg2k_decode, numthreads=1),
    uid.HTJ2KLossless: imagecodecs.htj2k_decode,
}


def write_encodings(source: Path, folder: Path) -> dict[str, Path]:
    """The source, and a copy of it in each other encoding."""
    original = pydicom.dcmread(source)
    pixels, own_syntax = stored_values(original, 1), original.file_meta.TransferSyntaxUID
    files: dict[str, Path] = {}
    for name, (syntax, encode) in _ENCODERS.items():
        if syntax == own_syntax or {syntax, own_syntax} == {uid.JPEGLossless, uid.JPEGLosslessSV1}:
            files = {f"{name}, {ORIGINAL}": source} | files
            continue
        dataset, encoded = pydicom.dcmread(source), bytes(encode(pixels))
        is_plain = encode is np.ndarray.tobytes
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if is_plain else syntax
        del dataset.PixelData
        dataset.add_new("PixelData", "OW" if is_plain else "OB", encoded if is_plain else encapsulate([encoded]))
        if syntax == uid.RLELossless:
            dataset.compress(syntax, encoding_plugin="pydicom")
        files[name] = folder / f"{syntax.keyword}.dcm"
        dataset.save_as(files[name])
    return files


def floor(path: Path) -> object:
    """Read the file and decode it with the fastest decoder, and nothing else."""
    dataset = pydicom.dcmread(path)
    decode = _FASTEST_DECODERS.get(dataset.file_meta.TransferSyntaxUID)
    return decode(next(generate_frames(dataset.PixelData, number_of_frames=1))) if decode else dataset.PixelData
