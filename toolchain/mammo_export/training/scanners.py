"""Another scanner's look for an ultrasound picture, and the marks that sonographers leave on one."""

import cv2
import numpy as np

from mammo_export.training.augment import log_uniform
from mammo_export.training.decoys import clouds, scribble
from mammo_infer.domain.geometry import Box

_MARKED = 0.5


def vary_scanner(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gain by depth, dynamic range, speckle and its reduction. The mean and spread stay."""
    shape, low = pixels.shape, float(pixels.min())
    echo = (pixels - low) / max(float(pixels.max()) - low, 1e-6)
    echo = echo * np.exp(rng.uniform(0, 0.9) * (clouds(shape, rng, rng.uniform(2, 5), 2) - 0.5))
    echo = (echo + rng.uniform(-0.12, 0.06)).clip(0, None) ** log_uniform(rng, 0.6, 1.6)
    if (choice := rng.random()) < 0.25:
        echo = cv2.GaussianBlur(echo, (0, 0), rng.uniform(0.5, 1.8), sigmaY=rng.uniform(0.3, 1))
    elif choice < 0.4:
        echo = cv2.medianBlur(echo, int(rng.choice([3, 5])))
    elif choice < 0.65:
        echo = echo + rng.uniform(0, 1.5) * (echo - cv2.GaussianBlur(echo, (0, 0), log_uniform(rng, 0.8, 5)))
    if rng.random() < 0.5:  # speckle is wider than it is tall
        grain = clouds(shape, rng, shape[0] / rng.uniform(1, 1.6), shape[1] / rng.uniform(1.5, 4))
        echo = echo * (1 + rng.uniform(0, 0.8) * (grain - 0.5))
    return ((echo - echo.mean()) * (pixels.std() / max(echo.std(), 1e-6)) + pixels.mean()).astype(np.float32)


def with_marks(pixels: np.ndarray, rng: np.random.Generator, around: Box | None = None) -> np.ndarray:
    """Calipers, boxes and text on every class alike. Real ones are mostly on lesions, which would be a shortcut."""
    if rng.random() > _MARKED:
        return pixels
    marked, (height, width) = pixels.copy(), pixels.shape
    white = float(pixels.max() + rng.uniform(-0.5, 1.5) * pixels.std())
    if around is None:
        around = Box.around(*rng.uniform(0.15, 0.85, 2) * (width, 0.8 * height), *rng.uniform(0.1, 0.45, 2) * width)
    ink, turn = np.zeros(pixels.shape, np.uint8), rng.normal(0, 0.3)
    for angle in (turn, turn + np.pi / 2)[: rng.integers(1, 3)]:
        reach = np.array([np.cos(angle) * around.width, np.sin(angle) * around.height]) / 2
        ends, kind = (around.centre - reach, around.centre + reach), int(rng.integers(3))
        for end in ends:
            cv2.drawMarker(ink, end.astype(int).tolist(), 255, kind, int(rng.integers(3, 9)), 1, cv2.LINE_AA)
        for x, y in np.linspace(*ends, int(rng.integers(8, 25)) * int(rng.integers(2))).astype(int):
            cv2.circle(ink, (int(x), int(y)), 0, 200)
    if rng.random() < 0.2:
        frame = Box.around(*around.centre, *rng.uniform(1.1, 2, 2) * around[2:]).rounded()
        cv2.rectangle(ink, [int(value) for value in frame], int(rng.integers(60, 200)))
    marked += (white - marked) * (ink / np.float32(255))
    if rng.random() < 0.3:
        at = rng.uniform((0, 0.5), (0.8, 1)) * (width, height)
        scribble(marked, rng, (int(at[0]), int(at[1])), int(rng.integers(2, 9)), rng.uniform(0.2, 0.35), white)
    if rng.random() < 0.4:  # a body marker, near a lower corner
        x, y = (np.array([rng.choice([0.06, 0.94]), 0.9]) + rng.uniform(-0.07, 0.07, 2)) * (width, height)
        side, shade = rng.uniform(0.07, 0.16) * width, float(rng.uniform(pixels.min(), white))
        cv2.rectangle(marked, [int(value) for value in Box.around(x, y, side, side)], shade, int(rng.choice([-1, 1])))
        cv2.circle(
            marked, (int(x), int(y)), int(side / 3), float(rng.uniform(pixels.min(), white)), int(rng.choice([-1, 1]))
        )
    return marked
