"""One image file as a copy that holds its picture, and nothing of its patient."""

import hashlib
from pathlib import Path

import imagecodecs
import numpy as np

from mammo_infer.domain.errors import OutOfScopeError
from mammo_infer.domain.image import Image
from mammo_infer.images.decoding import decoding
from mammo_infer.images.dicom.deidentify import deidentified
from mammo_infer.images.files import ImageFile
from mammo_infer.images.read import read_image
from mammo_infer.modalities.tags.verdicts import header_verdicts


def clean_copy(file: Path, key: bytes, patient: str) -> tuple[str, bytes]:
    """Its suffix and content. Raises `InputError` for a file that can't be read, and so can't be vouched for."""
    with decoding():
        if ImageFile(file).format() != "DICOM":
            return ".png", bytes(imagecodecs.png_encode(_samples(read_image(file))))
        picture = _picture(file)
        content = deidentified(ImageFile(file).dataset(), key, patient, header_verdicts)
        if _picture(content) != picture:
            raise OutOfScopeError("its picture would change without its metadata; export it uncompressed")
        return ".dcm", content


def _picture(source: Path | bytes) -> object:
    """Equal for files that are read alike."""
    try:
        image = read_image(source)
    except OutOfScopeError as error:
        return str(error)
    frames = [hashlib.sha256(_samples(frame).data).digest() for frame in image.frames.values() or [image]]
    return frames, image.pixels.shape, image.region, image.facts.of_the_picture()


def _samples(image: Image) -> np.ndarray:
    """What reads as the same image again. Colours stay, since they tell Doppler and photographs."""
    if image.colours is None:
        return np.ascontiguousarray(image.pixels)
    opaque, full = Image.of(image.colours).pixels, np.iinfo(image.colours.dtype).max
    if np.array_equal(opaque, image.pixels):
        return np.ascontiguousarray(image.colours)
    alpha = np.rint(np.divide(image.pixels, opaque, out=np.ones(opaque.shape), where=opaque > 0) * full)
    # What is transparent may be a name that someone rubbed out.
    return np.dstack([image.colours * (alpha > 0)[..., None], alpha.astype(image.colours.dtype)])
