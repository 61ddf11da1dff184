"""Contact sheets. They show no probability and no mark, which would sway whoever labels."""

from pathlib import Path

import cv2
import numpy as np

from mammo_infer.analysis.model import Model
from mammo_infer.inputs.items import InputItem
from mammo_infer.preprocess.patches import cut_square
from mammo_infer.reports.files import replacing

_TILE, _CAPTION, _COLUMNS, _PER_SHEET = 400, 28, 5, 50


def write_sheets(model: Model, items: list[InputItem], out: Path) -> None:
    """Each tile has the number of its row in the manifest."""
    for page, start in enumerate(range(0, len(items), _PER_SHEET), 1):
        tiles = [_tile(model, item, number) for number, item in enumerate(items[start : start + _PER_SHEET], start + 1)]
        tiles += [0 * tiles[0]] * (-len(tiles) % _COLUMNS)
        sheet = np.block([tiles[first : first + _COLUMNS] for first in range(0, len(tiles), _COLUMNS)])
        with replacing(out / f"sheet-{page}.png") as draft:
            draft.write_bytes(cv2.imencode(".png", sheet)[1].tobytes())


def _tile(model: Model, item: InputItem, number: int) -> np.ndarray:
    view = model.view.view_of(model.read(item.path))
    pixels = view.pixels
    if box := item.request.roi:
        pixels = cut_square(pixels, model.masses.features.spec.window(view, view.mapping.to_copy(box)), _TILE)
    scale = (_TILE - 8) / max(pixels.shape)
    shown = cv2.resize(pixels / np.float32(257), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    tile = np.zeros((_CAPTION + _TILE, _TILE), np.uint8)
    tile[_CAPTION : _CAPTION + shown.shape[0], : shown.shape[1]] = shown
    return cv2.putText(tile, str(number), (2, _CAPTION - 7), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2, cv2.LINE_AA)
