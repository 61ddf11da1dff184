"""Drawn screens around a picture: a viewer's window, and an ultrasound machine's."""

import cv2
import numpy as np

from mammo_export.training.augment import log_uniform
from mammo_export.training.decoys import scribble

Random = np.random.Generator


def in_a_viewer(pictures: list[np.ndarray], rng: Random) -> np.ndarray:
    """The first one or two in a viewport, with some of: bars, panels, thumbnails, and text in the corners."""
    height = int(rng.integers(220, 340))
    has_chrome = rng.random() < 0.8
    width = int(height * (rng.uniform(0.7, 1.2) if has_chrome and rng.random() < 0.2 else rng.uniform(1.3, 2.1)))
    screen = np.full((height, width), rng.choice([0, 0, 0, rng.uniform(0, 0.25)]), np.float32)
    port = screen
    sides = [side for side in rng.permutation(4) if rng.random() < (0.75, 0.35, 0.35, 0.55)[side]] or [0]
    for side in sides if has_chrome else ():
        for _ in range(rng.choice([1, 1, 2])):  # such as a browser's bar over the viewer's own
            port = _with_a_panel(port, int(side), pictures, rng)
    shown = np.hstack([_fitted(each, len(port), 10**4) for each in pictures[: rng.choice([1, 1, 1, 1, 2])]])
    zoom = rng.uniform(0.92, 1) if rng.random() < 0.6 else rng.uniform(0.55, 1)
    _paste(port, _fitted(shown, zoom * len(port), port.shape[1]), rng.choice([0.5, 0.5, 0.5, 0, 1, rng.random()]), 0.5)
    if not has_chrome or rng.random() < 0.5:
        _annotate(port, rng)
    return screen


def on_a_scanner(scan: np.ndarray, rng: Random) -> np.ndarray:
    height, width = scan.shape
    screen = np.zeros((int(height * rng.uniform(1.1, 1.6)), int(width * rng.uniform(1.1, 1.8))), np.float32)
    port = _with_a_panel(screen, 0, [], rng) if rng.random() < 0.6 else screen
    _paste(port, _fitted(scan, min(height, len(port)), width), rng.uniform(0.35, 0.65), rng.uniform(0.1, 0.6))
    _annotate(port, rng)
    return screen


def _with_a_panel(port: np.ndarray, side: int, pictures: list[np.ndarray], rng: Random) -> np.ndarray:
    """Along the top, the right, the bottom or the left. Returns what is left of the port."""
    turned = np.rot90(port, side)
    depth = max(int(len(turned) * (log_uniform(rng, 0.04, 0.24) if side % 2 else log_uniform(rng, 0.02, 0.13))), 3)
    panel = np.rot90(turned[:depth], -side)
    shade = float(rng.choice([rng.uniform(0.04, 0.3), rng.uniform(0.1, 1)]))
    panel[:], ink = shade, rng.uniform(0.6, 1) if shade < 0.55 else rng.uniform(0, 0.3)
    content, step = rng.choice(["plain", "text", "text", "icons", "thumbnails"]), int(rng.integers(8, 22))
    if content == "thumbnails" and pictures and min(panel.shape) > 12:
        for place in np.linspace(0, 1, max(max(panel.shape) // min(panel.shape), 1))[: rng.integers(2, 7)]:
            small = _fitted(pictures[rng.integers(len(pictures))], *[0.85 * min(panel.shape)] * 2)
            _paste(panel, small, *((0.5, place) if side % 2 else (place, 0.5)))
    elif content != "plain":
        for along in range(step, int(max(panel.shape) * rng.uniform(0.4, 1)), step if side % 2 else 2 * step):
            x, y = (2, along) if side % 2 else (along, depth * 2 // 3)
            if content == "text":
                scribble(panel, rng, (x, y), int(rng.integers(3, 14 if side % 2 else 7)), rng.uniform(0.12, 0.25), ink)
            else:
                panel[max(y - step // 3, 1) : y, x : x + step // 2] = ink * rng.uniform(0.6, 1)
    return np.rot90(turned[depth:], -side)


def _annotate(port: np.ndarray, rng: Random) -> None:
    (height, width), scale, ink = port.shape, rng.uniform(0.12, 0.26), rng.uniform(0.5, 1)
    corners = [(right, low) for right in (0, 1) for low in (0, 1) if rng.random() < 0.8] or [(0, 0), (1, 1)]
    for right, low in corners:
        for line in range(1, rng.integers(2, 7)):
            letters, down = int(rng.integers(4, 16)), int(line * 36 * scale)
            at = width - int(letters * 18 * scale) if right else 2, height + 4 - down if low else down
            scribble(port, rng, at, letters, scale, ink)
    if rng.random() < 0.3:  # a ruler
        port[height // 4 : -height // 4 : int(rng.integers(4, 12)), -5:-2] = ink


def _fitted(picture: np.ndarray, height: float, width: float) -> np.ndarray:
    scale = min(height / picture.shape[0], width / picture.shape[1])
    shape = max(round(picture.shape[1] * scale), 1), max(round(picture.shape[0] * scale), 1)
    fitted = cv2.resize(np.ascontiguousarray(picture, np.float32), shape, interpolation=cv2.INTER_AREA)
    return (fitted - fitted.min()) / max(float(np.ptp(fitted)), 1e-6)


def _paste(port: np.ndarray, picture: np.ndarray, across: float, down: float) -> None:
    (height, width), (rows, columns) = port.shape, picture.shape
    top, left = int(down * (height - rows)), int(across * (width - columns))
    port[top : top + rows, left : left + columns] = picture
