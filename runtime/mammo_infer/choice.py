"""Choose the shipped bundle for each image: by its tags, or else by its pixels."""

from collections.abc import Callable
from pathlib import Path
from threading import Lock

import numpy as np

from mammo_infer.errors import InputError
from mammo_infer.examination import Examination, not_analysed
from mammo_infer.facts import MAMMOGRAM, ULTRASOUND
from mammo_infer.images import GreyImage, check_untagged, read_image
from mammo_infer.images.levels import shrink
from mammo_infer.model import Model
from mammo_infer.request import Request

# From this chance of being a whole mammogram, the other bundle is not even loaded.
_SURE = 0.8
# What both bundles would accept is ultrasound only from this chance. Real scans mostly get 0.99.
_DISPUTED = 0.95
_GLANCE = 512


class Models:
    """Each is loaded on first use. With `only`, that one gets every image."""

    def __init__(self, load: Callable[[str], Model], threads: int, only: str | None = None) -> None:
        self._load, self._threads, self._only, self._lock = load, threads, only, Lock()
        self._loaded = {only: load(only)} if only else {}

    def __getitem__(self, name: str) -> Model:
        with self._lock:
            if name not in self._loaded:
                self._loaded[name] = self._load(name)
            return self._loaded[name]

    def examine(self, path: str | Path, request: Request) -> Examination:
        if self._only:
            return self[self._only].examine(path, request)
        try:
            image = read_image(Path(path), self._threads, None)
            if not (modality := image.facts.modality):
                modality = ULTRASOUND if self._is_a_scan(image) else MAMMOGRAM
                check_untagged(Path(path), image, modality)
        except InputError as error:
            return not_analysed(path, error, error.facts)
        return self[modality].examine(path, request, lambda *_: image)

    def used_for(self, modality: str) -> Model:
        return self[self._only or modality]

    def _is_a_scan(self, image: GreyImage) -> bool:
        chances = {"other": 1.0} if image.is_in_colour else _chances(self[MAMMOGRAM], shrink(image.pixels, _GLANCE))
        if chances.get(MAMMOGRAM, 0) >= _SURE:
            return False
        needed = 0.5 if chances["other"] > 0.5 else _DISPUTED
        return 1 - _chances(self[ULTRASOUND], image.within_region())["other"] > needed


def _chances(model: Model, pixels: np.ndarray) -> dict[str, float]:
    return model.scope.chances(model.view.view(pixels)) if model.scope else {"other": 0.0}
