"""RGB or YBR? A scan is mostly grey, and grey read in the wrong space is vivid, so the pixels decide."""

import numpy as np
from pydicom import Dataset
from pydicom.pixels.processing import convert_color_space

from mammo_infer.images.dicom.tags import text

# A reading is set aside only for one with under this share of its colour.
_FAR_GREYER = 0.5
_TINT_WEIGHT = 0.15
_GLANCE = 24


def as_rgb(values: np.ndarray, dataset: Dataset) -> np.ndarray:
    """It corrects the dataset's colour space. JPEG 2000's own, YBR_RCT and YBR_ICT, are undone by its decoder."""
    is_ybr = text(dataset, "PhotometricInterpretation").startswith(("YBR_FULL", "YBR_PARTIAL"))
    as_stored = _glance(values)
    converted = ybr_to_rgb(as_stored)
    stated, other = (converted, as_stored) if is_ybr else (as_stored, converted)
    if least_coloured(stated, other) is other:
        is_ybr = not is_ybr
        dataset.PhotometricInterpretation = "YBR_FULL" if is_ybr else "RGB"
    return ybr_to_rgb(values) if is_ybr else values


def is_miscoloured(rgb: np.ndarray) -> bool:
    """Grey that a converter took for YBR runs from green to pink, and its ends are clipped for good."""
    red, green, blue = _in_8_bits(_glance(rgb)).astype(np.int16).transpose(2, 0, 1)
    on_that_line = (np.abs(green - 128) < 20) & (np.abs(red - blue) < 40)
    return bool(on_that_line.mean() > 0.9 and (green - red).std() > 20 and saturation(rgb) > 30)


def least_coloured(stated: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Of several readings of one picture. The first stands unless another is far greyer."""
    greyest = min(others, key=_colourfulness)
    return greyest if _colourfulness(greyest) < _FAR_GREYER * _colourfulness(stated) else stated


def _colourfulness(rgb: np.ndarray) -> float:
    """Of the median pixel, to leave out flow. A scan's tint counts for little, and a change of hue for much."""
    colours = _in_8_bits(_glance(rgb)).reshape(-1, 3).astype(np.float32)
    usual = _median(colours)
    off_tint = colours - colours.mean(axis=1, keepdims=True) * usual / (usual.mean() or 1)
    return float(_median(np.ptp(off_tint, axis=1)) + _TINT_WEIGHT * _median(np.ptp(colours, axis=1)))


def _median(values: np.ndarray) -> np.ndarray:
    return np.sort(values, axis=0)[len(values) // 2]


def saturation(rgb: np.ndarray) -> float:
    """The mean gap between a pixel's strongest and weakest channel, out of 255."""
    return float(np.ptp(_in_8_bits(_glance(rgb)), axis=2).mean())


def ybr_to_rgb(values: np.ndarray) -> np.ndarray:
    return convert_color_space(_in_8_bits(values), "YBR_FULL", "RGB")


def _in_8_bits(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    return (values >> max(int(values.max()).bit_length() - 8, 0)).astype(np.uint8)


def _glance(values: np.ndarray) -> np.ndarray:
    return values[:: max(values.shape[0] // _GLANCE, 1), :: max(values.shape[1] // _GLANCE, 1)]
