"""A drawn mammogram that is the same on every computer, and what a model says of it.

Bundles store that answer, so the picture must never change.
"""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from mammo_infer.analysis.model import Model
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.view import View
from mammo_infer.images.read import read_image
from mammo_infer.parts.calibration import DIGITS
from mammo_infer.parts.scope import ScopeCheck

HEIGHT, WIDTH = 3072, 2304
_MASS, _TISSUE = Box(560, 1160, 280, 280), Box(300, 1900, 200, 200)


def draw_mammogram() -> np.ndarray:
    """Twelve bits, in integer arithmetic: neither floats nor NumPy's random numbers are the same everywhere."""
    rows, columns = np.arange(HEIGHT, dtype=np.int32)[:, None], np.arange(WIDTH, dtype=np.int32)
    depth = (2_000_000 - (rows - HEIGHT // 2) ** 2 - columns**2 * 3 // 4).clip(0, None)
    x, y = map(int, _MASS.centre)
    picture = (20_000 - (rows - y) ** 2 - (columns - x) ** 2).clip(0, 12_000) // 16
    picture += np.minimum(depth, 400_000) // 400
    for cell, strength in ((128, 2), (32, 1), (8, 1)):
        picture += _clouds(cell) * strength
    return ((picture + _noise(HEIGHT, WIDTH) // 4) * (depth > 0)).astype(np.uint16)


def _noise(height: int, width: int) -> np.ndarray:
    return np.frombuffer(hashlib.shake_128(b"%d" % height).digest(height * width), np.uint8).reshape(height, width)


def _clouds(cell: int) -> np.ndarray:
    values = _noise(HEIGHT // cell + 1, WIDTH // cell + 1).astype(np.int32)
    for length in (HEIGHT, WIDTH):
        index, weight = np.divmod(np.arange(length, dtype=np.int32), cell)
        values = (values.T[:, index] * (cell - weight) + values.T[:, index + 1] * weight) // cell
    return values


@contextmanager
def drawn_dicom() -> Iterator[Path]:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.SecondaryCaptureImageStorage, uid.generate_uid()
    dataset.Rows, dataset.Columns, dataset.BitsAllocated, dataset.BitsStored = HEIGHT, WIDTH, 16, 12
    dataset.WindowCenter, dataset.WindowWidth = 1500, 3000
    frame = imagecodecs.jpeg8_encode(draw_mammogram(), lossless=True, predictor=1, bitspersample=12)
    dataset.add_new("PixelData", "OB", encapsulate([bytes(frame)]))
    with tempfile.TemporaryDirectory() as folder:
        dataset.save_as(path := Path(folder, "drawn.dcm"), enforce_file_format=True)
        yield path


@dataclass(frozen=True)
class _Admitting(ScopeCheck):
    real: ScopeCheck

    def chances(self, view: View) -> dict[str, float]:
        return self.real.chances(view)

    def kind(self, view: View) -> str:
        self.real.kind(view)
        return self.real.kinds[0]


def admitting(model: Model) -> Model:
    """It does all of its work, but lets the drawing through, which a good scope check might not."""
    model = model.with_masses(features=model.masses.without_needs())
    return replace(model, scope=model.scope and _Admitting(**vars(model.scope), real=model.scope))


def drawn_answer(model: Model, path: Path) -> dict[str, float | None]:
    model = admitting(model)
    if model.view.whole:
        answer = {"image": model.predict(path).probability}
    else:
        answer = {
            "mass": model.predict(path, _MASS).probability,
            "described_mass": model.predict(path, _MASS, shape="irregular", margins="spiculated").probability,
            "tissue": model.predict(path, _TISSUE).probability,
        }
    if model.scope:
        chances = model.scope.chances(model.view.view(read_image(path).pixels))
        answer |= {f"scope_{kind}": round(chance, DIGITS) for kind, chance in chances.items()}
    if model.masses.finder:
        result = model.predict(path, min_score=0)
        answer |= {"image": result.probability, "score": next((each.score for each in result.findings), 0)}
    return answer
