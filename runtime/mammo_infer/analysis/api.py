"""`mammo_infer.analyse`: what the command does with one image, as a call."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from threading import Lock

from mammo_infer.analysis.chooser import ModelChooser, check_modality
from mammo_infer.analysis.model import Model
from mammo_infer.domain.request import Request
from mammo_infer.domain.result import Result
from mammo_infer.engines import EngineChoice
from mammo_infer.images.sources import Source
from mammo_infer.modalities import modality_named
from mammo_infer.parts.bundle import INDEX_FILE, find_bundle

_KEPT_MODELS = 8
_LOADING = Lock()


def analyse(
    source: Source,
    *,
    roi: Sequence[float] | None = None,
    cropped: bool = False,
    min_score: float | None = None,
    sensitivity: float | None = None,
    modality: str | None = None,
    model: str | Path | None = None,
    engine: str = "litert",
    providers: Sequence[str] = (),
    delegate: str | Path | None = None,
    threads: int = 1,
    trust_bundle: bool = False,
    **descriptors: str | int | None,
) -> Result:
    """Analyse a path, bytes, an open file, a pydicom `Dataset` or a NumPy array. The options are `mammo-infer`'s.

    The picture's tags or pixels choose the shipped bundle, unless `modality` or `model` does. A bundle is loaded once.
    A picture that is unreadable or out of scope raises nothing: see the result's `status` and `reason`.
    """
    request = Request.parse(roi, cropped, min_score, sensitivity, **descriptors)
    choice = EngineChoice(engine, threads, tuple(providers), None if delegate is None else str(delegate))

    def load(bundle: str | Path) -> Model:
        folder = find_bundle(bundle)
        with _LOADING:
            return check_modality(_loaded(folder, _last_change(folder), choice, trust_bundle), modality)

    if only := model or (modality and modality_named(modality).name):
        return load(only).examine(source, request).result
    return ModelChooser(load, threads).examine(source, request).result


def _last_change(folder: Path) -> tuple[int, int]:
    """So that a bundle which was trained again, into the same folder, is loaded again."""
    index = (folder / INDEX_FILE).stat()
    return index.st_ino, index.st_ctime_ns


@lru_cache(_KEPT_MODELS)
def _loaded(folder: Path, _version: object, engine: EngineChoice, trusted: bool) -> Model:
    return Model.load(
        folder,
        engine=engine.name,
        providers=engine.providers,
        delegate=engine.delegate,
        threads=engine.threads,
        trust_bundle=trusted,
    )
