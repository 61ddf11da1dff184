"""The finder in int8. Ranges from real breasts are enough for it, as verification checks."""

from pathlib import Path

import numpy as np
from pydantic import Field

from mammo_export.data.split import FIT, VALIDATION
from mammo_export.data.store import load_mammograms
from mammo_export.export.convert import export_network
from mammo_export.export.parts import write_part
from mammo_export.stage import StageSettings
from mammo_export.training.finder import load_finder
from mammo_export.training.finder_batches import finder_example


class Settings(StageSettings):
    images: int = Field(64, ge=1)


def run(settings: Settings, out: Path, views: Path, finder: Path) -> None:
    model = load_finder(finder)
    _, height, width, _ = model.input_shape
    images = load_mammograms(views, [FIT, VALIDATION])
    rng = np.random.default_rng(settings.seed)
    # Augmented, so that the ranges also hold the higher contrast of digital images.
    canvases = [
        finder_example(images[index], (height, width), None, rng)[0]
        for index in rng.permutation(len(images))[: settings.images]
    ]
    samples = [{"canvas": canvas[None].astype(np.float32)} for canvas in canvases]
    files = export_network(model, ["heat", "boxes"], samples, out, "finder")
    write_part(out, "finder", {"kind": "heat-map", "height": height, "width": width, "files": files})
