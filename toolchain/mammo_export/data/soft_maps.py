"""The teachers' maps of each training image, which a dense finder is distilled from."""

from pathlib import Path

import numpy as np

from mammo_export.data.store import StoredImage


def save_soft_maps(folder: Path, image: StoredImage, chances: np.ndarray) -> None:
    np.save(_file(folder, image), chances.astype(np.float16))


def load_soft_maps(folder: Path, image: StoredImage) -> np.ndarray:
    return np.asarray(np.load(_file(folder, image)), np.float32)


def _file(folder: Path, image: StoredImage) -> Path:
    return folder / f"{Path(image.record['stem']).name}.npy"
