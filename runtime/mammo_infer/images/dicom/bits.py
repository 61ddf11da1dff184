"""Which of a sample's bits hold its value (PS3.5 8.1.1). Headers are often wrong about it, so the pixels decide."""

import numpy as np
from pydicom import Dataset


def stored_bits(samples: np.ndarray, dataset: Dataset) -> np.ndarray:
    """The samples' values, with their sign and without overlay bits."""
    allocated, signed = 8 * samples.itemsize, dataset.get("PixelRepresentation") == 1 or samples.dtype.kind == "i"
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
