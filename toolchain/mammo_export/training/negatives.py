"""Real pictures of what a scope check must refuse."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mammo_export.data.cases import Case, load_cases
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.progress import progress
from mammo_infer.domain.errors import InputError
from mammo_infer.images.levels import shrink, stretch
from mammo_infer.images.read import read_image

_KEPT_SIDE = 288
# A source with thousands of pictures teaches no more than one with this many, and they are all kept in memory.
_MAX_OF_A_SOURCE = 1000


@dataclass(frozen=True)
class RealNegatives:
    """Each source is drawn equally often, since a few pictures of another kind teach more than many of one."""

    sources: list[list[np.ndarray]]

    @classmethod
    def load(cls, folder: Path | None) -> "RealNegatives":
        by_source: dict[str, list[Case]] = defaultdict(list)
        for case in load_cases(folder) if folder else ():
            by_source[case.manifest].append(case)
        spread = [cases[:: math.ceil(len(cases) / _MAX_OF_A_SOURCE)] for cases in by_source.values()]
        return cls([[_small(case) for case in progress(cases, "reading negatives")] for cases in spread])

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        source = self.sources[rng.integers(len(self.sources))]
        return source[rng.integers(len(source))] / np.float32(65535)


def _small(case: Case) -> np.ndarray:
    try:
        return shrink(stretch(read_image(case.image).pixels), _KEPT_SIDE)
    except InputError as error:
        raise DataError(f"{case.image}: {error}") from error
