"""Drawn pictures of what a scope check must refuse. Users' data has none, and the check needs them to learn from.

Each function takes real tissue to borrow as texture, so that "looks drawn" is not the lesson, and returns floats
from 0 to 1.
"""

from collections.abc import Callable

import cv2
import numpy as np

from mammo_export.training.augment import log_uniform

Random = np.random.Generator
_LETTERS = list("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789    ")


def scribble(picture: np.ndarray, rng: Random, at: tuple[int, int], letters: int, scale: float, shade: float) -> None:
    ink = np.zeros(picture.shape, np.uint8)
    cv2.putText(
        ink, "".join(rng.choice(_LETTERS, letters)), at, int(rng.integers(5)), scale, 255, int(rng.integers(1, 3))
    )
    picture += (shade - picture) * (ink / np.float32(255))


def clouds(shape: tuple[int, ...], rng: Random, rows: float, columns: float) -> np.ndarray:
    coarse = rng.random((max(int(rows), 2), max(int(columns), 2)), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC).clip(0, 1)


def _point(shape: tuple[int, ...], rng: Random, margin: float = 0.0) -> tuple[int, int]:
    x, y = rng.uniform(margin, 1 - margin, 2) * shape[::-1]
    return int(x), int(y)


def _ellipse(
    shape: tuple[int, ...], centre: tuple[float, ...], axes: tuple[float, ...], angle: float = 0
) -> np.ndarray:
    """The centre and half-axes are shares of the width and height."""
    at, size = ((int(x * shape[1]), int(y * shape[0])) for x, y in (centre, axes))
    return cv2.ellipse(np.zeros(shape, np.float32), at, size, angle, 0, 360, 1, cv2.FILLED)


def _soften(picture: np.ndarray, rng: Random, most: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), log_uniform(rng, 0.3, most))


def scene(tissue: np.ndarray, rng: Random) -> np.ndarray:
    """Shapes of all sizes over one another, which have the statistics of photographs (the dead-leaves model)."""
    shape = tissue.shape
    picture = clouds(shape, rng, 3, 3)
    count = int(log_uniform(rng, 6, 250))
    for size in np.sort(max(shape) * 0.4 / rng.uniform(1, 2 + count**0.6, count))[::-1]:
        at, shade, kind = _point(shape, rng), float(rng.random()), rng.integers(4)
        if kind == 0:
            cv2.ellipse(
                picture, at, (int(size), int(size * rng.random())), rng.uniform(0, 180), 0, 360, shade, cv2.FILLED
            )
        elif kind == 1:
            cv2.rectangle(picture, at, (at[0] + int(size), at[1] + int(2 * size * rng.random())), shade, cv2.FILLED)
        elif kind == 2:
            cv2.fillPoly(picture, [(at + rng.normal(0, size, (4, 2))).astype(np.int32)], shade)
        else:
            cv2.line(picture, at, _point(shape, rng), shade, int(size / 12) + 1)
    texture = tissue if rng.random() < 0.5 else clouds(shape, rng, *rng.integers(3, 90, 2))
    picture = _soften(picture, rng, 2.5) * (1 - rng.uniform(0, 0.8) * texture)
    if rng.random() < 0.4:  # a subject against a plain ground
        outline = _soften(_ellipse(shape, tuple(rng.uniform(0.2, 0.8, 2)), tuple(rng.uniform(0.25, 0.6, 2))), rng, 8)
        picture = picture * outline + (1 - outline) * np.float32(rng.choice([0, 0, 0.7, 1]))
    return picture


def pattern(tissue: np.ndarray, rng: Random) -> np.ndarray:
    """Noise, ramps, stripes and checks."""
    shape, kind = tissue.shape, rng.integers(4)
    if kind == 0:
        return clouds(shape, rng, *np.array(shape) / log_uniform(rng, 1, 4))
    if kind == 1:
        return (rng.random(shape) < log_uniform(rng, 0.002, 0.6)) * rng.random(shape, np.float32)
    rows, columns = np.indices(shape, np.float32) / max(shape)
    turn, frequency = rng.uniform(0, np.pi), log_uniform(rng, 0.5, 150)
    wave = np.sin(frequency * (rows * np.cos(turn) + columns * np.sin(turn)))
    if kind == 2:
        wave = np.sign(wave * np.sin(frequency * rng.uniform(1, 4) * columns + 1))
    return (0.5 + wave / 2).astype(np.float32)


def text_card(tissue: np.ndarray, rng: Random) -> np.ndarray:
    paper = float(rng.choice([0, 0, 1, rng.random()]))
    picture = np.full(tissue.shape, paper, np.float32) + rng.choice([0, 0.2]) * clouds(tissue.shape, rng, 2, 2)
    scale, ink = log_uniform(rng, 0.25, 2), float(paper < 0.5)
    left, top = _point(tissue.shape, rng)
    for line in range(int(log_uniform(rng, 1, 30))):
        scribble(
            picture, rng, (left // 3, top // 2 + int(scale * 34 * (line + 1))), int(rng.integers(3, 50)), scale, ink
        )
    for _ in range(rng.integers(4)):
        cv2.rectangle(
            picture, _point(tissue.shape, rng), _point(tissue.shape, rng), rng.random(), int(rng.choice([-1, 1, 3]))
        )
    return picture


def cross_section(tissue: np.ndarray, rng: Random) -> np.ndarray:
    """A CT or MR slice: a ringed body with organs, clear of the edges."""
    shape, axes = tissue.shape, rng.uniform(0.3, 0.5, 2)
    body, inside = (_ellipse(shape, (0.5, 0.5), tuple(axes * share)) for share in (1, rng.uniform(0.8, 0.97)))
    organs = rng.uniform(0.1, 0.7) * (tissue + clouds(shape, rng, *rng.integers(4, 40, 2)))
    for _ in range(rng.integers(1, 14)):
        organ = _ellipse(
            shape, tuple(rng.uniform(0.25, 0.75, 2)), tuple(rng.uniform(0.02, 0.2, 2)), rng.uniform(0, 180)
        )
        organs += organ * (rng.random() - organs) * rng.uniform(0.5, 1)
    if rng.random() < 0.6:
        organs = 0.7 * np.maximum(organs, organs[:, ::-1]) + 0.3 * organs
    return _soften(organs * inside + (body - inside) * rng.uniform(0.3, 1), rng, 2)


def radiograph(tissue: np.ndarray, rng: Random) -> np.ndarray:
    """Bones in soft tissue: a chest, or limbs."""
    shape = tissue.shape
    flesh, bone = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    if rng.random() < 0.6:
        lung = _ellipse(
            shape, (rng.uniform(0.25, 0.33), rng.uniform(0.4, 0.5)), tuple(rng.uniform((0.12, 0.25), (0.2, 0.38))), 8
        )
        heart = _ellipse(shape, (rng.uniform(0.45, 0.6), 0.65), tuple(rng.uniform(0.1, 0.22, 2)))
        trunk = _ellipse(shape, (0.5, 0.7), (rng.uniform(0.45, 0.8), rng.uniform(0.65, 1)))
        flesh = trunk * (1 - rng.uniform(0.4, 0.9) * (lung + lung[:, ::-1]).clip(0, 1) * (1 - heart))
        for y in range(shape[0] // 5, shape[0], int(shape[0] * rng.uniform(0.06, 0.1)) + 1):
            cv2.ellipse(
                bone, (shape[1] // 3, y), (shape[1] // 4, shape[0] // 9), 0, 160, 320, 0.5, int(rng.integers(3, 7))
            )
        bone += bone[:, ::-1]
    else:
        root = _point(shape, rng, 0.1)
        for _ in range(rng.integers(1, 6)):
            tip, width = _point(shape, rng), int(rng.integers(6, 24))
            cv2.line(flesh, root, tip, 0.5, 3 * width)
            cv2.line(bone, root, tip, 1, width)
            cv2.line(bone, root, tip, 0.6, width // 2)
    return _soften(flesh, rng, 10) * (0.6 + 0.4 * tissue) + _soften(bone, rng, 2) * rng.uniform(0.15, 0.6)


def fractal(shape: tuple[int, ...], rng: Random) -> np.ndarray:
    """Clouds of every size, like tissue in an X-ray."""
    falling = rng.uniform(0.4, 1.1)
    picture = np.sum(
        [clouds(shape, rng, *cells * rng.uniform(0.7, 1.4, 2)) / cells**falling for cells in 3 * 2 ** np.arange(7)], 0
    )
    return ((picture - picture.min()) / np.ptp(picture)).astype(np.float32)


def mammogram(tissue: np.ndarray, rng: Random) -> np.ndarray:
    """A breast against one side, or a part of one, perhaps with a bright mass."""
    shape = tissue.shape
    strands = 1 - np.abs(2 * fractal(shape, rng) - 1)
    mass = _ellipse(shape, tuple(rng.uniform(0.25, 0.7, 2)), tuple(rng.uniform(0.04, 0.35, 2)), rng.uniform(0, 180))
    picture = tissue + rng.uniform(0, 0.6) * strands**6 + rng.uniform(0, 1) * _soften(mass, rng, 14)
    if rng.random() < 0.6:
        breast = _ellipse(
            shape, (rng.uniform(-0.15, 0.05), rng.uniform(0.35, 0.6)), tuple(rng.uniform((0.5, 0.35), (1.1, 0.7)))
        )
        picture = (picture + rng.uniform(0, 2)) * _soften(breast, rng, 12)
    return np.rot90(picture, int(rng.choice([0, 0, 2, 2, 1, 3])))


def ultrasound(tissue: np.ndarray, rng: Random) -> np.ndarray:
    """Speckled layers that fade with depth, around a dark lesion."""
    shape = height, width = tissue.shape
    layers = np.prod([0.15 + clouds(shape, rng, rows, rows / log_uniform(rng, 2, 10)) for rows in (6, 20, 55)], axis=0)
    if rng.random() < 0.6:  # real strands, flattened as the probe flattens them
        strands = np.abs(tissue - cv2.GaussianBlur(tissue, (0, 0), rng.uniform(2, 10)))
        sheets = [strands[::flip] for flip in (1, -1, 1, -1)[: rng.integers(2, 5)]]
        layers = layers ** rng.uniform(0, 0.8) * (strands.mean() + 1e-6 + cv2.resize(np.vstack(sheets), shape[::-1]))
    for _ in range(rng.integers(4)):  # skin at the top, and fascia below
        top = rng.integers(height) * rng.integers(2)
        layers[top : top + rng.integers(2, 14)] *= rng.uniform(1.3, 3)
    bend = (clouds(shape, rng, 3, 4) - 0.5) * log_uniform(rng, 0.02, 0.35) * height
    rows, columns = np.mgrid[:height, :width].astype(np.float32)
    echo = cv2.remap(layers, columns, (rows + bend).astype(np.float32), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    echo *= np.exp(-rng.uniform(0, 3.5) * rows / height) * (0.3 + clouds(shape, rng, 2, 8))
    for _ in range(rng.integers(3)):
        lesion = _ellipse(shape, tuple(rng.uniform(0.2, 0.7, 2)), tuple(rng.uniform(0.05, 0.35, 2)))
        ragged = _soften(lesion, rng, 12) * (0.5 + clouds(shape, rng, 14, 10)) > 0.5
        echo *= 1 - rng.uniform(0.7, 1) * _soften(ragged.astype(np.float32), rng, 6)
    speckle = 1 + rng.uniform(0.1, 1.2) * (
        clouds(shape, rng, height / rng.uniform(1, 2), width / rng.uniform(2, 6)) - 0.5
    )
    picture = ((echo * speckle / echo.max()) ** rng.uniform(0.35, 0.9)).astype(np.float32)
    if rng.random() < 0.3:  # a curved probe's fan, with the scanner's text around it
        half = int(rng.integers(25, 50))
        picture *= cv2.ellipse(
            np.zeros_like(picture), (width // 2, -height // 8), (height, height), 90, -half, half, 1, -1
        )
        for _ in range(rng.integers(8)):
            scribble(picture, rng, _point(shape, rng), 6, 0.3, 1)
    return picture


DECOYS: tuple[Callable[[np.ndarray, Random], np.ndarray], ...] = (
    scene,
    scene,
    pattern,
    text_card,
    cross_section,
    radiograph,
    ultrasound,
    ultrasound,
)


def as_a_sector(scan: np.ndarray, rng: Random) -> np.ndarray:
    """As a curved or phased probe shows it. Those reach the heart and the abdomen; a breast takes a linear one."""
    half, blind = np.radians(rng.uniform(26, 48)), log_uniform(rng, 0.02, 0.45)
    depth = len(scan) / (1 - blind * np.cos(half))
    rows, columns = np.indices((len(scan), int(2 * depth * np.sin(half) * rng.uniform(0.8, 1))), np.float32)
    down, across = rows + depth * blind * np.cos(half), columns - columns.shape[1] / 2
    beam, reach = np.arctan2(across, down) / half / 2 + 0.5, (np.hypot(across, down) / depth - blind) / (1 - blind)
    if rng.random() < 0.6:  # chambers, or a bladder
        for _ in range(rng.integers(1, 5)):
            fluid = _ellipse(scan.shape, tuple(rng.uniform(0.2, 0.8, 2)), tuple(rng.uniform(0.08, 0.3, 2)))
            scan = scan * (1 - rng.uniform(0.6, 1) * _soften(fluid, rng, 8))
    maps = (beam * scan.shape[1]).astype(np.float32), (reach * len(scan)).astype(np.float32)
    return cv2.remap(np.ascontiguousarray(scan, np.float32), *maps, cv2.INTER_LINEAR)
