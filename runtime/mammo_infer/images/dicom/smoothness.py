"""In a picture, each sample is like the one below it. Samples that are cut into rows in the wrong places are not."""

from functools import cache

import numpy as np

# Rows as rough as this are noise, or are no rows at all.
NOISE = 0.6
# One roughness must be this many times another, for the pixels to overrule a header.
MARGIN = 1.2
_PROBES = 4092
_MAX_SEARCHED = 8192
# Probes that are compared lie a multiple of this apart, and so in the same channel of any layout.
_CYCLE = 12


def roughness(samples: np.ndarray, row_length: int) -> float:
    """Of a flat array: 0 if each row repeats the last, and 1 if rows are no more alike than any two places."""
    cycles = (len(samples) - row_length) // _CYCLE
    if cycles < 64:
        return 1
    at = (_shares() * cycles).astype(np.intp) * _CYCLE + np.arange(_PROBES) % _CYCLE
    here = samples[at]
    spread = distance(here, here.reshape(-1, _CYCLE)[::-1].ravel())
    return distance(here, samples[at + row_length]) / spread if spread else 1


def has_edge(samples: np.ndarray, row_length: int, step: int) -> bool:
    """Whether each row's end is unlike the next one's start, as a picture's two sides are. `step` is one pixel."""
    starts = np.arange(row_length, len(samples) - row_length, row_length)[:_PROBES]
    inside = [starts + row_length * eighth // 8 for eighth in range(1, 8)]
    at_edge, *within = (distance(samples[at - step], samples[at]) for at in (starts, *inside))
    return at_edge > 1.5 * max(within)


def has_other_row_length(samples: np.ndarray, row_length: int, step: int) -> bool:
    """Whether some length from half to twice this one makes far smoother rows."""
    pixels = row_length // step
    lengths = step * np.arange(max(pixels // 2, 1), 2 * pixels + 1, 1 + pixels // _MAX_SEARCHED)
    if (room := len(samples) - lengths[-1]) <= 0:
        return False
    at = (_shares()[:256] * room).astype(np.intp)
    likeliest = lengths[np.argsort(_gaps(samples[at], samples[at + lengths[:, None]]).mean(axis=1))[:8]]
    return min(roughness(samples, length) for length in likeliest) < min(NOISE, roughness(samples, row_length) / MARGIN)


def carries_on(samples: np.ndarray, seam: int, row_length: int) -> bool:
    """Whether the rows after `seam` are more of the same picture, and not the top of another."""
    if not 4 * row_length <= seam <= len(samples) - 4 * row_length:
        return False
    rows = samples[seam - 4 * row_length : seam + 4 * row_length].reshape(8, row_length)
    steps = _gaps(rows[:-1], rows[1:]).mean(axis=1)
    is_alike = MARGIN * steps[3] < distance(rows[3], np.roll(rows[4], row_length // 3))
    return bool(is_alike and steps[3] < 2 * min(steps[:3].max(), steps[4:].max()))


def distance(these: np.ndarray, those: np.ndarray) -> float:
    return float(_gaps(these, those).mean())


def _gaps(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """The short way round, since unsigned samples may stand for signed values."""
    return np.abs((these - those).view(f"i{these.itemsize}").astype(np.float32))


@cache
def _shares() -> np.ndarray:
    """Multiples of the golden ratio spread evenly, and fall in step with no row length."""
    return np.arange(_PROBES) * (5**0.5 - 1) / 2 % 1
