"""Choose the shipped bundle for each image: by its tags, or else by its pixels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from threading import Lock

import numpy as np

from mammo_infer.analysis.examination import Examination, not_analysed
from mammo_infer.analysis.model import Model
from mammo_infer.domain.errors import InputError, UsageError
from mammo_infer.domain.facts import Facts
from mammo_infer.domain.image import Image
from mammo_infer.domain.modality import Modality
from mammo_infer.domain.request import Request
from mammo_infer.images.sources import Source, name_of
from mammo_infer.modalities import MODALITIES, modality_named, tagged_modality
from mammo_infer.modalities.reading import claimed_by, read_as

_NO_CURVE = "This bundle stores no curve to pick a sensitivity from, so its own threshold was used."


class ModelChooser:
    """Each model is loaded on first use, by its modality's name. With `only`, that bundle gets every image."""

    def __init__(self, load: Callable[[str], Model], threads: int, only: str | None = None) -> None:
        self._load, self._threads, self._only, self._lock = load, threads, only, Lock()
        self._loaded = {only: load(only)} if only else {}

    def model_for(self, modality_name: str) -> Model:
        name = self._only or modality_name
        with self._lock:
            if name not in self._loaded:
                self._loaded[name] = self._load(name)
            return self._loaded[name]

    def examine(self, source: Source, request: Request) -> Examination:
        if self._only:
            return self.model_for(self._only).examine(source, request)
        path = name_of(source)
        try:
            image = read_as(source, None, self._threads, self._enough)
            if not (modality := tagged_modality(image.facts)):
                image = claimed_by(image, modality := self._strongest_claimant(image))
        except InputError as error:
            return not_analysed(path, error, error.facts)
        model = self.model_for(modality.name)
        if request.sensitivity and not model.masses.calibration.has_curves:  # no reason to refuse the picture
            request, image = replace(request, sensitivity=None), image.noted(_NO_CURVE)
        return model.examine_image(path, image, request)

    def _enough(self, facts: Facts) -> int | None:
        return self.model_for(modality.name).enough if (modality := tagged_modality(facts)) else None

    def _strongest_claimant(self, image: Image) -> Modality:
        claims = {}
        for modality in map(modality_named, MODALITIES):
            claims[modality] = modality.claim(image, partial(self._chances, modality))
            if claims[modality] >= 1:  # so that the other bundles need not be loaded
                break
        return max(claims, key=claims.__getitem__)

    def _chances(self, modality: Modality, pixels: np.ndarray) -> dict[str, float]:
        model = self.model_for(modality.name)
        return model.scope.chances(model.view.view(pixels)) if model.scope else {"other": 0.0}


def check_modality(model: Model, wanted: str | None) -> Model:
    if wanted and model.modality is not modality_named(wanted):
        raise UsageError(f"the bundle is for the modality {model.modality.name}; drop --modality, or name another")
    return model
