"""Cut the networks' inputs from a view."""

import math
from typing import Annotated, Any

import cv2
import numpy as np
from msgspec import Meta, Struct, to_builtins

from mammo_infer.domain.geometry import Box, Mapping
from mammo_infer.domain.view import View
from mammo_infer.preprocess.steps import Step, apply_steps

# Network inputs are z-scores clipped to this, which fixes their int8 scale.
INPUT_LIMIT = 4.0
# The mirror images whose outputs are averaged, as steps across and down.
_FLIPS = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])


class PatchSpec(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A square `context` times the lesion's long side, scaled to `size` and passed through `steps`.

    With `stretch`, the window has the lesion's own proportions, and is stretched into the square. An `upright`
    patch is never turned upside down: in ultrasound, a shadow falls below what casts it.
    """

    size: Annotated[int, Meta(gt=0)]
    context: Annotated[float, Meta(gt=0)]
    steps: list[Step]
    stretch: bool = False
    upright: bool = False

    @property
    def flips(self) -> np.ndarray:
        return _FLIPS[::2] if self.upright else _FLIPS

    def to_dict(self) -> dict[str, Any]:
        return dict(to_builtins(self))

    def window(self, view: View, lesion: Box) -> Box:
        if self.stretch:
            return Box.around(*lesion.centre, self.context * lesion.width, self.context * lesion.height)
        side = min(self.context * lesion.side, max(view.pixels.shape))
        return Box.around(*lesion.centre, side, side)

    def levels(self, patch: np.ndarray) -> np.ndarray:
        # NLM and CLAHE take 8 bits. Scaling by the patch's own spread makes their strengths independent of exposure.
        return apply_steps(np.rint(127.5 + 40 * z_score(patch)).clip(0, 255).astype(np.uint8), self.steps)

    def finish(self, patch: np.ndarray) -> np.ndarray:
        return z_score(self.levels(patch).astype(np.float32))

    def patch(self, view: View, lesion: Box) -> np.ndarray:
        return self.finish(cut_square(view.pixels, self.window(view, lesion), self.size))

    def batch(self, view: View, lesion: Box) -> np.ndarray:
        """The patch in each of its flips."""
        patch = self.patch(view, lesion)
        return np.stack([patch[::down, ::across] for across, down in self.flips])[..., None]


def cut_square(pixels: np.ndarray, window: Box, size: int, angle: float = 0.0) -> np.ndarray:
    """The window, turned by `angle` degrees and resampled. Beyond the frame, the image is mirrored."""
    oversampling = math.ceil(window.side / size / 1.25)
    full = size * oversampling
    matrix = square_matrix(window, full, angle)
    patch = cv2.warpAffine(pixels, matrix, (full, full), flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return cv2.resize(patch.astype(np.float32), (size, size), interpolation=cv2.INTER_AREA)


def square_matrix(window: Box, size: int, angle: float = 0.0) -> np.ndarray:
    """The affine map from an image's pixels to those of the square that is cut from it."""
    x, y = window.centre
    matrix = cv2.getRotationMatrix2D((x - 0.5, y - 0.5), angle, size / window.side)
    matrix[:, 2] += np.array([size / 2 - x, size / 2 - y])
    stretch = window.side / np.array([window.width, window.height])
    matrix *= stretch[:, None]
    matrix[:, 2] += (1 - stretch) * (size - 1) / 2
    return matrix


def breast_canvas(view: View, height: int, width: int) -> tuple[np.ndarray, Mapping]:
    """The breast fitted into a canvas with the chest wall at the left, in z-scores of its own tissue."""
    breast = view.breast
    margin = 0.02 * breast.box.side
    padded = Box.around(*breast.box.centre, breast.box.width + 2 * margin, breast.box.height + 2 * margin)
    x, y, columns, rows = (int(value) for value in padded.intersection(view.frame).rounded())
    scale = min(height / rows, width / columns)
    shape = max(round(columns * scale), 1), max(round(rows * scale), 1)

    part = view.pixels[y : y + rows, x : x + columns]
    if breast.faces_left:
        part = part[:, ::-1]
    fitted = cv2.resize(part, shape, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    canvas = np.full((height, width), fitted.min(), np.float32)
    canvas[: shape[1], : shape[0]] = fitted
    canvas = ((canvas - breast.mean) / breast.spread).clip(-INPUT_LIMIT, INPUT_LIMIT)
    if breast.faces_left:
        return canvas, Mapping(x + columns, y, -shape[0] / columns, shape[1] / rows)
    return canvas, Mapping(x, y, shape[0] / columns, shape[1] / rows)


def z_score(values: np.ndarray) -> np.ndarray:
    return ((values - values.mean()) / max(float(values.std()), 1e-3)).clip(-INPUT_LIMIT, INPUT_LIMIT)
