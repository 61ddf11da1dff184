"""Which of a sample's bits hold its value (PS3.5 8.1.1). Headers are often wrong about it, so the pixels decide."""

import numpy as np
from pydicom import Dataset

from mammo_infer.images.dicom.smoothness import NOISE, roughness

_PROBED_ROWS, _MIN_WRAPS = 32, 8


def in_true_byte_order(samples: np.ndarray, dataset: Dataset) -> np.ndarray:
    """A converter may change the transfer syntax and leave each sample's two bytes as they were."""
    if samples.dtype != np.uint16:
        return samples
    rows = samples[:: max(len(samples) // 16, 1)].ravel()
    swapped, bits = rows.byteswap(), dataset.get("BitsStored") or 16
    stated_fits, swapped_fits = (not int(each.max()) >> bits for each in (rows, swapped))
    if not (rows & 0xFF).any() or (stated_fits and not swapped_fits):
        return samples
    only_swapped_fits = swapped_fits and not stated_fits
    as_stated, as_swapped = roughness(rows, 1), roughness(swapped, 1)
    is_swapped = as_swapped < as_stated / 2 and (only_swapped_fits or (bits > 8 and as_stated > NOISE))
    return samples.byteswap() if is_swapped else samples


def stored_bits(samples: np.ndarray, dataset: Dataset) -> np.ndarray:
    """The samples' values, with their sign and without overlay bits. It corrects a wrong PixelRepresentation."""
    signed = dataset.get("PixelRepresentation") == 1 or samples.dtype.kind == "i"
    rows = samples[:: max(len(samples) // _PROBED_ROWS, 1)]
    wraps = _wraps(_values(rows, signed, dataset))
    if wraps >= _MIN_WRAPS and wraps > 4 * _wraps(_values(rows, not signed, dataset)):
        signed = not signed
        dataset.PixelRepresentation = int(signed)
    return _values(samples, signed, dataset)


def is_as_stated(samples: np.ndarray, dataset: Dataset) -> bool:
    """Of unsigned samples: whether nothing here would put them right."""
    rows = samples[:: max(len(samples) // _PROBED_ROWS, 1)]
    fits = not int(samples.max()) >> (dataset.get("BitsStored") or 16)
    return fits and _wraps(rows) < _MIN_WRAPS and in_true_byte_order(samples, dataset) is samples


def _wraps(rows: np.ndarray) -> int:
    """Steps across nearly the whole range. Those to its very ends don't count, since text and padding make them."""
    values = rows.astype(np.float32)
    low, high = values.min(), values.max()
    is_inside = (values > low) & (values < high)
    is_step = np.abs(np.diff(values)) > 0.95 * (high - low)
    return int(np.count_nonzero(is_step & is_inside[:, 1:] & is_inside[:, :-1]))


def _values(samples: np.ndarray, signed: bool, dataset: Dataset) -> np.ndarray:
    allocated = 8 * samples.itemsize
    samples = samples.view(f"u{samples.itemsize}")
    bits = min(dataset.get("BitsStored") or allocated, allocated)
    whole = samples.view(f"i{samples.itemsize}") if signed else samples
    if bits == allocated:
        return whole

    def lowest(values: np.ndarray) -> np.ndarray:
        return (values << allocated - bits) >> allocated - bits

    if not int(samples.max()) >> bits:  # JPEG, JPEG-LS and RLE know nothing of signs
        return lowest(whole) if signed else samples
    if bits <= (high_bit := dataset.get("HighBit") or 0) < allocated and not signed:
        return lowest(whole >> high_bit + 1 - bits)
    # The bits above are an overlay, which adds steps to the picture, or part of its values, which would wrap around.
    rows = whole[::4]
    return lowest(whole) if _roughness(lowest(rows)) <= _roughness(rows) else whole


def _roughness(rows: np.ndarray) -> float:
    return float(np.abs(np.diff(rows.astype(np.float32))).sum())
