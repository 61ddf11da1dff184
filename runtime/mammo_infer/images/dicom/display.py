"""From stored values to what a viewer shows (PS3.3 C.11), worked out once for each value instead of each pixel."""

import cv2
import numpy as np
from pydicom import Dataset
from pydicom.pixels.processing import apply_color_lut

from mammo_infer.images.dicom.tags import first_item, functional_group, numbers, text
from mammo_infer.images.levels import stretch, to_unsigned


def displayed(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Grey, or RGB. It may overwrite `stored`."""
    if dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 3:
        return to_unsigned(stored)
    if stored.itemsize > 2:
        return _display_values(stored, dataset)

    low, high = int(stored.min()), int(stored.max())
    values = np.arange(low, high + 1)
    table = np.zeros(1 << 8 * stored.itemsize, np.uint16)
    table[values] = _display_values(values, dataset)  # a negative value counts from the end, as its bits do
    unsigned = stored.view(f"u{stored.itemsize}")
    in_place = unsigned.flags.writeable and unsigned.dtype == table.dtype
    return cv2.LUT(unsigned, table, dst=unsigned if in_place else None)


def _display_values(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    dataset.update(functional_group(dataset, "FrameVOILUTSequence"))
    shown = _voi(_modality(stored, dataset), dataset).astype(np.float32)
    # The two tags state one inversion between them (PS3.3 C.8.11.3.1.2).
    if dataset.get("PhotometricInterpretation") == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE":
        shown = -shown
    # Padding is a stored value, and is background wherever the VOI would put it (PS3.3 C.7.5.1.1.2).
    padding = _is_padding(stored, dataset)
    if not padding.all():
        shown[padding] = shown[~padding].min()
    # Whole numbers are kept, since rounding them here and again in the view would tell one encoding from another.
    shown -= shown.min()
    return shown.astype(np.uint16) if shown.max() < 1 << 16 and (shown == np.rint(shown)).all() else stretch(shown)


def _modality(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    if (mapped := _through_table(stored, dataset, "ModalityLUTSequence")) is not None:
        return mapped
    [slope, *_], [intercept, *_] = numbers(dataset, "RescaleSlope") or [1], numbers(dataset, "RescaleIntercept") or [0]
    return stored * float(slope or 1) + intercept


def _voi(values: np.ndarray, dataset: Dataset) -> np.ndarray:
    """The first table, or else the first window: the others are alternatives (PS3.3 C.11.2.1.2 and 3)."""
    if (mapped := _through_table(values, dataset, "VOILUTSequence")) is not None:
        return mapped
    centres, widths = numbers(dataset, "WindowCenter"), numbers(dataset, "WindowWidth")
    function = text(dataset, "VOILUTFunction")
    if not (centres and widths and widths[0] > (0 if function in ("SIGMOID", "LINEAR_EXACT") else 1)):
        return values
    if function == "SIGMOID":
        return np.tanh(2 * (values - centres[0]) / widths[0])
    low = centres[0] - widths[0] / 2
    return values.clip(low, low + widths[0] - (function != "LINEAR_EXACT"))


def _through_table(values: np.ndarray, dataset: Dataset, keyword: str) -> np.ndarray | None:
    """pydicom's own fails on 12-bit modality tables and on packed 8-bit ones, which real units write."""
    item = first_item(dataset, keyword)
    if not (item.get("LUTDescriptor") and (entries := item.get("LUTData"))):
        return None
    count, first = item.LUTDescriptor[0] % (1 << 16) or 1 << 16, item.LUTDescriptor[1]
    if first > max(values.max(), 0x7FFF):  # a signed value with the unsigned VR
        first -= 1 << 16
    if isinstance(entries, bytes):
        entries = np.frombuffer(entries, "<u2" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">u2")
    table = np.array(entries, "<u2")
    if len(table) < count and item.LUTDescriptor[2] == 8:
        table = table.view(np.uint8)
    return table[(np.rint(values).astype(np.int64) - first).clip(0, count - 1)].astype(np.float64)


def _is_padding(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    value, limit = dataset.get("PixelPaddingValue"), dataset.get("PixelPaddingRangeLimit")
    if not isinstance(value, int):
        return np.zeros(stored.shape, bool)
    ends = [value, limit if isinstance(limit, int) else value]
    if dataset.get("PixelRepresentation") == 1:  # some writers give a signed value the unsigned VR
        ends = [end - 0x10000 if end > 0x7FFF else end for end in ends]
    return (stored >= min(ends)) & (stored <= max(ends))
