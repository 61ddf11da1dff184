"""From stored values to what a viewer shows (PS3.3 C.11), worked out once for each value instead of each pixel."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

import cv2
import numpy as np
from pydicom import Dataset
from pydicom.pixels.processing import apply_color_lut

from mammo_infer.domain.image import Image
from mammo_infer.images.dicom.contrast import contrast_check, glance
from mammo_infer.images.dicom.tags import functional_group, items, numbers, text
from mammo_infer.images.levels import stretch, to_unsigned

Mapping = Callable[[np.ndarray], np.ndarray]
_MAX_ALTERNATIVES = 16
_SET_ASIDE = "The file's window or lookup table saturates or flattens much of the tissue, so {} was used."


def displayed(stored: np.ndarray, dataset: Dataset) -> Image:
    """With a note if a window was set aside. It may overwrite `stored`."""
    if dataset.get("PhotometricInterpretation") == "PALETTE COLOR" and stored.ndim == 2:
        stored = apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 3:
        return Image.of(to_unsigned(stored))
    mapping, notes = _sound_mapping(stored, dataset)
    if stored.itemsize > 2:
        return Image(_display_values(stored, mapping, dataset), notes=notes)

    low, high = int(stored.min()), int(stored.max())
    values = np.arange(low, high + 1)
    table = np.zeros(1 << 8 * stored.itemsize, np.uint16)
    table[values] = shown = _display_values(values, mapping, dataset)  # a negative value counts from the end
    unsigned = stored.view(f"u{stored.itemsize}")
    if low >= 0 and _can_wait(shown):
        return Image(unsigned, notes=notes, table=table)
    in_place = unsigned.flags.writeable and unsigned.dtype == table.dtype
    return Image(cv2.LUT(unsigned, table, dst=unsigned if in_place else None), notes=notes)


def _can_wait(shown: np.ndarray) -> bool:
    """Whether a table may follow shrinking: a mean of stored values must be shown between them.

    A straight one does not wait, so that one picture gives the very same view in any polarity and bit depth.
    """
    steps = np.diff(shown.astype(np.int32))
    return bool(steps.size and np.ptp(steps) and (steps.min() >= 0 or steps.max() <= 0))


def _sound_mapping(stored: np.ndarray, dataset: Dataset) -> tuple[Mapping, tuple[str, ...]]:
    """The first of the file's alternatives that leaves the tissue its contrast, or else only the rescale."""
    for group in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
        dataset.update(functional_group(dataset, group))
    [slope, *_], [intercept, *_] = numbers(dataset, "RescaleSlope") or [1], numbers(dataset, "RescaleIntercept") or [0]

    def rescale(values: np.ndarray) -> np.ndarray:
        return values * float(slope or 1) + intercept

    alternatives = _alternatives(dataset, rescale)
    if not (first := next(alternatives, None)):
        return rescale, ()
    grid = glance(stored)
    keeps_contrast = contrast_check(grid, _is_padding(grid, dataset), -1 if _is_inverted(dataset) != (slope < 0) else 1)
    if keeps_contrast(first):
        return first, ()
    other = next(filter(keeps_contrast, islice(alternatives, _MAX_ALTERNATIVES)), None)
    return other or rescale, (_SET_ASIDE.format("another of the file's" if other else "none"),)


def _alternatives(dataset: Dataset, rescale: Mapping) -> Iterator[Mapping]:
    """The modality LUT or rescale, and then one VOI transform, tables before windows (PS3.3 C.11.2.1.2 and 3)."""
    table = next(_tables(dataset, "ModalityLUTSequence"), None)
    for voi in chain(_tables(dataset, "VOILUTSequence"), _windows(dataset)):
        yield partial(_in_turn, table or rescale, voi)
    if table:
        yield table


def _in_turn(first: Mapping, second: Mapping, values: np.ndarray) -> np.ndarray:
    return second(first(values))


def _is_inverted(dataset: Dataset) -> bool:
    """The two tags state one inversion between them (PS3.3 C.8.11.3.1.2)."""
    return dataset.get("PhotometricInterpretation") == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"


def _display_values(stored: np.ndarray, mapping: Mapping, dataset: Dataset) -> np.ndarray:
    shown = mapping(stored).astype(np.float32)
    if _is_inverted(dataset):
        shown = -shown
    # Padding is a stored value, and is background wherever the VOI would put it (PS3.3 C.7.5.1.1.2).
    padding = _is_padding(stored, dataset)
    if not padding.all():
        shown[padding] = shown[~padding].min()
    # Whole numbers are kept, since rounding them here and again in the view would tell one encoding from another.
    shown -= shown.min()
    return shown.astype(np.uint16) if shown.max() < 1 << 16 and (shown == np.rint(shown)).all() else stretch(shown)


def _windows(dataset: Dataset) -> Iterator[Mapping]:
    function = text(dataset, "VOILUTFunction")
    for centre, width in zip(numbers(dataset, "WindowCenter"), numbers(dataset, "WindowWidth"), strict=False):
        if width > (0 if function in ("SIGMOID", "LINEAR_EXACT") else 1):
            yield partial(_through_window, centre, width, function)


def _through_window(centre: float, width: float, function: str, values: np.ndarray) -> np.ndarray:
    if function == "SIGMOID":
        return np.tanh(2 * (values - centre) / width)
    low = centre - width / 2
    return values.clip(low, low + width - (function != "LINEAR_EXACT"))


def _tables(dataset: Dataset, keyword: str) -> Iterator[Mapping]:
    """pydicom's own fails on 12-bit modality tables and on packed 8-bit ones, which real units write."""
    for item in items(dataset, keyword):
        if not (item.get("LUTDescriptor") and (entries := item.get("LUTData"))):
            continue
        count = item.LUTDescriptor[0] % (1 << 16) or 1 << 16
        if isinstance(entries, bytes):
            entries = np.frombuffer(entries, "<u2" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">u2")
        table = np.array(entries, "<u2", ndmin=1)
        if len(table) < count and item.LUTDescriptor[2] == 8:
            table = table.view(np.uint8)
        yield partial(_through_table, table[:count], item.LUTDescriptor[1])


def _through_table(table: np.ndarray, first: int, values: np.ndarray) -> np.ndarray:
    if first > max(values.max(), 0x7FFF):  # a signed value with the unsigned VR
        first -= 1 << 16
    return table[(np.rint(values).astype(np.int64) - first).clip(0, len(table) - 1)].astype(np.float64)


def _is_padding(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    value, limit = dataset.get("PixelPaddingValue"), dataset.get("PixelPaddingRangeLimit")
    if not isinstance(value, int):
        return np.zeros(stored.shape, bool)
    ends = [value, limit if isinstance(limit, int) else value]
    if dataset.get("PixelRepresentation") == 1:  # some writers give a signed value the unsigned VR
        ends = [end - 0x10000 if end > 0x7FFF else end for end in ends]
    return (stored >= min(ends)) & (stored <= max(ends))
