"""Augmented canvases, or patches of them, with the maps that the finder should predict."""

from collections.abc import Callable

import cv2
import numpy as np

from mammo_export.data.store import StoredImage
from mammo_export.training.augment import log_uniform, vary_appearance
from mammo_export.training.scanners import vary_scanner, with_marks
from mammo_infer.domain.geometry import Box
from mammo_infer.parts.finder import BOX_UNIT
from mammo_infer.parts.outline_finder import POINTS
from mammo_infer.preprocess.canvas import STRIDE
from mammo_infer.preprocess.patches import INPUT_LIMIT, breast_canvas

_ON_A_MASS = 0.6


def finder_example(
    image: StoredImage, canvas_shape: tuple[int, int], patch: int | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A square patch at any angle, or with `patch` None the whole canvas, nearly upright."""
    view = image.view()
    canvas, mapping = breast_canvas(view, *canvas_shape)
    boxes = [mapping.to_copy(lesion.box) for lesion in image.lesions]
    height, width = (patch, patch) if patch else canvas_shape

    def some_tissue() -> tuple[float, float]:
        tissue = np.argwhere(view.breast.mask[::8, ::8])
        row, column = 8 * tissue[rng.integers(len(tissue))] if len(tissue) else (0, 0)
        return mapping.to_copy(Box(column, row, 0, 0)).centre

    matrix = placement(rng, boxes, some_tissue, canvas_shape, patch)
    pixels = cv2.warpAffine(canvas, matrix, (width, height), borderValue=float(canvas.min()))
    pixels = vary_appearance(pixels, rng) * log_uniform(rng, 0.75, 1.4) + rng.uniform(-0.4, 0.4)
    heats, geometry, _ = bumps(moved_boxes(boxes, matrix), height, width)
    return pixels.clip(-INPUT_LIMIT, INPUT_LIMIT)[..., None], heats.max(axis=0), geometry


def placement(
    rng: np.random.Generator,
    masses: list[Box],
    some_tissue: Callable[[], tuple[float, float]],
    canvas_shape: tuple[int, int],
    patch: int | None,
) -> np.ndarray:
    """The affine map from a canvas to one example."""
    height, width = (patch, patch) if patch else canvas_shape
    if not patch:
        centre, reach, angle = (width / 2, height / 2), STRIDE, rng.uniform(-10, 10)
    else:
        centre = masses[rng.integers(len(masses))].centre if masses and rng.random() < _ON_A_MASS else some_tissue()
        reach, angle = patch // 3, rng.uniform(-180, 180)
    matrix = cv2.getRotationMatrix2D(
        (0, 0), angle, log_uniform(rng, 0.75, 1.3) if patch else log_uniform(rng, 0.85, 1.15)
    )
    if rng.random() < 0.5:
        matrix[1] *= -1
    matrix[:, 2] = np.array([width, height]) / 2 + rng.uniform(-reach, reach, 2) - matrix[:, :2] @ centre
    return matrix


def outline_example(
    image: StoredImage, canvas_shape: tuple[int, int], rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """An ultrasound picture at another depth setting, with the skin near the top; and its outlines."""
    view, (height, width) = image.view(), canvas_shape
    canvas, mapping = breast_canvas(view, height, width)
    picture, boxes = mapping.to_copy(view.frame).rounded(), [mapping.to_copy(lesion.box) for lesion in image.lesions]
    inside = cv2.resize(image.outline().astype(np.float32), tuple(map(int, picture[2:])), interpolation=cv2.INTER_AREA)

    matrix = cv2.getRotationMatrix2D((0, 0), rng.uniform(-8, 8), log_uniform(rng, 0.5, 1.4))
    matrix[0] *= log_uniform(rng, 0.7, 1.15) * rng.choice([1, -1])
    place = width * rng.uniform(0.35, 0.65), height * rng.uniform(-0.08, 0.04)
    matrix[:, 2] = place - matrix[:, :2] @ (width + picture.width / 2, 0)

    def moved(values: np.ndarray) -> np.ndarray:
        """A shrunken picture is mirrored at its sides."""
        widened = np.pad(values[: int(picture.height), : int(picture.width)], ((0, 0), (width, width)), "symmetric")
        return cv2.warpAffine(widened, matrix, (width, height), borderValue=float(values.min()))

    pixels, inside = vary_scanner(moved(canvas), rng), moved(inside)
    measured = moved_boxes([box._replace(x=box.x + width) for box in boxes], matrix) if rng.random() < 0.2 else []
    pixels = with_marks(pixels, rng, next(iter(measured), None)) * log_uniform(rng, 0.8, 1.25) + rng.uniform(-0.3, 0.3)
    points = cv2.resize(inside, None, fx=POINTS / STRIDE, fy=POINTS / STRIDE, interpolation=cv2.INTER_AREA)
    return pixels.clip(-INPUT_LIMIT, INPUT_LIMIT)[..., None], points


def moved_boxes(boxes: list[Box], matrix: np.ndarray) -> list[Box]:
    """A mass is taken for the ellipse inside its box, so that turning it does not inflate the box."""
    return [Box.around(*matrix @ (*box.centre, 1), *np.hypot(*(matrix[:, :2] * box[2:]).T)) for box in boxes]


def bumps(boxes: list[Box], height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each mass a bump that reaches 1, and last an empty map; each cell's offset to its mass and that mass's log
    size; and which mass that is."""
    y, x = (np.indices((height // STRIDE, width // STRIDE)) + 0.5) * STRIDE
    heats = np.zeros((len(boxes) + 1, *x.shape), np.float32)
    geometries = np.zeros((*heats.shape, 4), np.float32)
    for heat, geometry, box in zip(heats, geometries, boxes, strict=False):
        across, down = box.centre[0] - x, box.centre[1] - y
        spread_x, spread_y = (max(side / 4, 0.55 * STRIDE) for side in (box.width, box.height))
        heat[:] = np.exp(-((across / spread_x) ** 2 + (down / spread_y) ** 2) / 2)
        if Box(0, 0, width, height).contains(*box.centre):
            heat /= heat.max()
        geometry[..., 0], geometry[..., 1] = across / BOX_UNIT, down / BOX_UNIT
        geometry[..., 2:] = np.log(np.array(box[2:]) / BOX_UNIT)
    nearest = heats.argmax(axis=0)
    return heats, np.take_along_axis(geometries, nearest[None, ..., None], axis=0)[0], nearest
