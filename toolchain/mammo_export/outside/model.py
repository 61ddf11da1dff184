"""A model from elsewhere, ready to run in float, with what its user said about feeding it."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec import convert
from scipy.special import expit, log_softmax, softmax

from mammo_export.outside.inputs import Ending, InputShape
from mammo_export.workspace.errors import ModelError
from mammo_export.workspace.files import read_json, write_json
from mammo_infer.engines import EngineChoice, Network
from mammo_infer.engines.quiet import stderr_to
from mammo_infer.parts.imported import PIXELS, SCORES, Feeding, ImportedNetwork, ImportedSettings

_SQUASHES = {"sigmoid": expit, "softmax": softmax, "log-softmax": log_softmax}
_DESCRIPTION, _CONTENT = "model.json", "model.bin"


@dataclass(frozen=True)
class Usage:
    """What is None was not said, and is found by trial. A `context` of 0 is all of the image."""

    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    context: float | None = None
    malignant: int | None = None
    rivals: bool = True  # see `ImportedSettings`

    @classmethod
    def of(cls, fed: ImportedNetwork | ImportedSettings) -> "Usage":
        return cls(fed.feeding.mean, fed.feeding.std, fed.feeding.context or 0, fed.malignant, fed.rivals)


@dataclass(frozen=True)
class OutsideModel:
    name: str
    engine: str
    content: bytes
    shape: InputShape
    usage: Usage

    @cached_property
    def network(self) -> Network:
        with stderr_to():
            return EngineChoice(self.engine).load(self.content)

    def scores(self) -> np.ndarray:
        try:
            return self.network(**{PIXELS: self.shape.clouds(1)})[SCORES].ravel()
        except Exception as error:  # the engines each have their own
            size = f"{self.shape.height}x{self.shape.width}"
            raise ModelError(f"it does not run on a picture of {size} px ({error})") from error

    def checked(self, ending: Ending | None) -> "OutsideModel":
        """With a mean and a deviation for each channel, if there are any, and with its malignant score known."""
        usage, channels, scores = self.usage, self.shape.channels, self.scores()
        if any(len(each) not in (1, channels) for each in (usage.mean, usage.std) if each):
            raise ModelError(f"it has {channels} channel(s); give --mean and --std one number, or one for each")
        given = replace(self, content=ending.whole).scores() if ending else scores
        if usage.malignant is None and len(given) > 2:
            raise ModelError(
                f"it gives {len(given)} scores; say which is for malignant, from 0, with --malignant-class"
            )
        if (malignant := len(given) - 1 if usage.malignant is None else usage.malignant) >= len(given):
            raise ModelError(f"it gives {len(given)} score(s), so --malignant-class is at most {len(given) - 1}")
        if ending and len(given) < len(scores):  # it picks some of its classes, as in softmax(x)[:, 1]
            malignant = int(np.abs(_SQUASHES[ending.kind](scores) - given[malignant]).argmin())
        mean, std = (each and each * (channels // len(each)) for each in (usage.mean, usage.std))
        rivals = not ending or ending.kind != "sigmoid"
        return replace(self, usage=Usage(mean, std, usage.context, malignant, rivals))

    def fed(self, mean: tuple[float, ...], std: tuple[float, ...], context: float) -> ImportedNetwork:
        height, width, _, channels_first = self.shape
        feeding = Feeding(height, width, channels_first, mean, std, context or None)
        return ImportedNetwork(self.network, feeding, self.usage.malignant or 0, self.usage.rivals)

    def description(self) -> dict[str, object]:
        digest = hashlib.sha256(self.content).hexdigest()
        return {
            "name": self.name,
            "engine": self.engine,
            "shape": self.shape,
            "usage": asdict(self.usage),
            "sha256": digest,
        }


def store_models(models: list[OutsideModel], out: Path) -> None:
    write_json(out / _DESCRIPTION, [model.description() for model in models])
    for number, model in enumerate(models):
        (out / f"{number}-{_CONTENT}").write_bytes(model.content)


def load_models(folder: Path) -> Iterator[OutsideModel]:
    for number, stored in enumerate(read_json(folder / _DESCRIPTION)):
        usage = convert(stored["usage"], Usage)
        content = (folder / f"{number}-{_CONTENT}").read_bytes()
        yield OutsideModel(stored["name"], stored["engine"], content, InputShape(*stored["shape"]), usage)


def store_fed_model(model: OutsideModel, fed: ImportedNetwork, out: Path) -> None:
    store_models([replace(model, usage=Usage.of(fed))], out)


def load_fed_model(folder: Path) -> ImportedNetwork:
    model = next(load_models(folder))
    assert model.usage.mean
    assert model.usage.std
    return model.fed(model.usage.mean, model.usage.std, model.usage.context or 0)
