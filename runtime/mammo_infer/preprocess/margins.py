"""Find the picture inside padding or a page's white margins, so that neither changes the result."""

import cv2
import numpy as np

from mammo_infer.images.levels import shrink

Window = tuple[slice, slice]


def find_picture(pixels: np.ndarray) -> Window:
    return without_padding(pixels, _on_page(pixels))


def without_padding(
    pixels: np.ndarray, within: tuple[int, int, int, int] | None = None, table: np.ndarray | None = None
) -> Window:
    """With a `table`, which must keep or reverse the values' order, padding is what it shows as flat."""
    top, bottom, left, right = within or (0, pixels.shape[0], 0, pixels.shape[1])
    for _ in range(3):  # padding of one shade can hide flat background of another
        part = pixels[top:bottom, left:right]
        rows, columns = _varied_rows(part, table), _varied_rows(part.T, table)
        if not rows or not columns:
            break
        inner = top + rows.start, top + rows.stop, left + columns.start, left + columns.stop
        if inner == (top, bottom, left, right):
            break
        top, bottom, left, right = inner
    return slice(top, bottom), slice(left, right)


def _varied_rows(pixels: np.ndarray, table: np.ndarray | None) -> range:
    """From the first row that is not flat to the last. A sample settles most rows, so only the outer ones are read."""

    def varies(rows: np.ndarray) -> np.ndarray:
        low, high = rows.min(axis=1), rows.max(axis=1)
        return np.asarray(low != high if table is None else table[low] != table[high])

    varied = varies(pixels[:, ::64])
    inner = np.flatnonzero(varied)
    for outer in (slice(0, inner[0]), slice(inner[-1], None)) if inner.size else (slice(None),):
        varied[outer] = varies(pixels[outer])
    rows = np.flatnonzero(varied)
    return range(rows[0], rows[-1] + 1) if rows.size else range(0)


def _on_page(pixels: np.ndarray) -> tuple[int, int, int, int] | None:
    """The largest dark rectangle on a white page, whose margins may hold a title, axes or JPEG ripple."""
    sample = pixels[::32, ::32]
    white = float(sample.max()) - 0.1 * float(np.ptp(sample))
    if any((edge[::8] > white).mean() < 0.5 for edge in (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1])):
        return None
    small = shrink(pixels, 512)
    ink = cv2.morphologyEx((small < white).astype(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    outlines, _ = cv2.findContours(ink, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = sorted(map(cv2.contourArea, outlines), reverse=True)
    if not areas or sum(areas[1:]) > 0.25 * areas[0]:  # several pictures: choosing one would hide the others
        return None
    x, y, width, height = cv2.boundingRect(max(outlines, key=cv2.contourArea))
    if areas[0] < 0.8 * width * height:
        return None
    down, across = pixels.shape[0] / small.shape[0], pixels.shape[1] / small.shape[1]
    top, bottom = max(int((y - 1) * down), 0), int((y + height + 1) * down) + 1
    left, right = max(int((x - 1) * across), 0), int((x + width + 1) * across) + 1
    dark = pixels[top:bottom, left:right] < white
    rows, columns = np.flatnonzero(dark.mean(axis=1) > 0.2), np.flatnonzero(dark.mean(axis=0) > 0.2)
    if not rows.size or not columns.size:
        return None
    return top + int(rows[0]), top + int(rows[-1]) + 1, left + int(columns[0]), left + int(columns[-1]) + 1
