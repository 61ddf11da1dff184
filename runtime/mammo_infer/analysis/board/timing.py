"""Time a job and its stages."""

import time
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np

from mammo_infer.analysis.model import Model
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.domain.geometry import Box

WHOLE_JOB = "whole job"
Calls = dict[str, Callable[[], object]]
Name = TypeVar("Name", bound=Hashable)


def stages(model: Model, path: Path) -> Calls:
    """The whole job, and each of its stages with its input ready."""
    image = model.read(path)
    view = model.view.view_of(image)
    side = 0.1 * view.breast.box.side
    lesion = Box.around(*view.breast.box.centre, side, side)
    scope, finder = model.scope, model.masses.finder
    calls: Calls = {
        WHOLE_JOB: lambda: model.predict(path, view.mapping.to_source(lesion) if model.masses.needs_a_box else None),
        "read": lambda: model.read(path),
        "trim and shrink": lambda: model.view.view_of(image),
    }
    if scope:
        calls["check scope"] = lambda: scope.kind(view)
    if finder:
        calls["find masses"] = lambda: finder.find(view)
    return calls | {"classify one mass": lambda: model.masses.logit(view, lesion, NO_DESCRIPTORS)}


def interleaved(
    calls: Mapping[Name, Callable[[], object]], rounds: int, warm_up: int = 1
) -> dict[Name, dict[str, float]]:
    """Each call's median and 95th percentile in milliseconds. They take turns, so that a busy spell slows all alike."""
    seconds: dict[Name, list[float]] = {name: [] for name in calls}
    for _ in range(warm_up + rounds):
        for name, call in calls.items():
            started = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - started)
    return {
        name: dict(
            zip(("median", "p95"), (1000 * np.percentile(each[warm_up:], [50, 95])).round(4).tolist(), strict=True)
        )
        for name, each in seconds.items()
    }
