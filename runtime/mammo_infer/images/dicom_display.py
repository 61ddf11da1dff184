"""From stored values to what a viewer shows (PS3.3 C.11), worked out once for each value instead of each pixel."""

import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi, apply_windowing

from mammo_infer.images.dicom_tags import functional_group
from mammo_infer.images.grey import colour_to_grey, stretch, to_unsigned

_ROWS_AT_ONCE = 64  # indexing widens to 64 bits, which for a whole image would take 100 MB


def displayed(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    if dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 3:
        return colour_to_grey(to_unsigned(stored))
    if stored.itemsize > 2:
        return _display_values(stored, dataset)

    low, high = int(stored.min()), int(stored.max())
    values = np.arange(low, high + 1)
    table = np.zeros(1 << 16, np.uint16)
    table[values] = _display_values(values, dataset)  # a negative value counts from the end, here and below
    shown = np.empty(stored.shape, np.uint16)
    for top in range(0, len(stored), _ROWS_AT_ONCE):
        np.take(table, stored[top : top + _ROWS_AT_ONCE], out=shown[top : top + _ROWS_AT_ONCE], mode="wrap")
    return shown


def _display_values(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    dataset.update(functional_group(dataset, "FrameVOILUTSequence"))
    for keyword in ("RescaleSlope", "RescaleIntercept", "VOILUTFunction"):
        if keyword in dataset and dataset[keyword].is_empty:
            delattr(dataset, keyword)  # pydicom takes an empty one for a value
    shown = _voi(apply_modality_lut(stored, dataset), dataset).astype(np.float32)
    # The two tags state one inversion between them (PS3.3 C.8.11.3.1.2).
    if dataset.get("PhotometricInterpretation") == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE":
        shown = -shown
    # Padding is a stored value, and is background wherever the VOI would put it (PS3.3 C.7.5.1.1.2).
    padding = _is_padding(stored, dataset)
    if not padding.all():
        shown[padding] = shown[~padding].min()
    return stretch(shown)


def _voi(values: np.ndarray, dataset: Dataset) -> np.ndarray:
    """The first table, or else the first window: the others are alternatives."""
    tables = dataset.get("VOILUTSequence")
    if tables and tables[0].get("LUTDescriptor") and tables[0].get("LUTData"):
        count, first = tables[0].LUTDescriptor[:2]
        # pydicom's index would overflow on values past an 8-bit table.
        return apply_voi(np.rint(values).astype(np.int64).clip(first, first + (count or 1 << 16) - 1), dataset)
    width = dataset.get("WindowWidth")
    width = width[0] if isinstance(width, MultiValue) else width
    if dataset.get("WindowCenter") is not None and width and width > 1:
        return apply_windowing(values, dataset)
    return values


def _is_padding(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    value, limit = dataset.get("PixelPaddingValue"), dataset.get("PixelPaddingRangeLimit")
    if not isinstance(value, int):
        return np.zeros(stored.shape, bool)
    ends = [value, limit if isinstance(limit, int) else value]
    if dataset.get("PixelRepresentation") == 1:  # some writers give a signed value the unsigned VR
        ends = [end - 0x10000 if end > 0x7FFF else end for end in ends]
    return (stored >= min(ends)) & (stored <= max(ends))
