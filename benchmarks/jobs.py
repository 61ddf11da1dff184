"""The whole job and its stages, against the decode floor and a careful script."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pydicom
from pydicom.pixels import apply_modality_lut, apply_voi_lut

from benchmarks.files import JPEG_2000, floor
from mammo_infer.analysis.board.timing import Calls, interleaved, stages
from mammo_infer.analysis.model import Model
from mammo_infer.domain.image import Image
from mammo_infer.domain.request import Request
from mammo_infer.images.levels import stretch

FLOOR, CAREFUL, THREADED = "floor", "careful script", "whole job, 2 threads"


def read_carefully(path: Path) -> Image:
    """As pydicom's guide has it, with GDCM and OpenJPEG as its decoders."""
    dataset = pydicom.dcmread(path)
    shown = apply_voi_lut(apply_modality_lut(dataset.pixel_array, dataset), dataset).astype(np.float32)
    scale = 1024 / max(shown.shape)
    return Image(stretch(cv2.resize(shown, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)))


def _careful_script(model: Model, path: Path) -> None:
    model.examine_image(str(path), read_carefully(path), Request())


def time_jobs(files: dict[str, Path], rounds: int) -> dict[str, dict[str, Any]]:
    warnings.filterwarnings("ignore", module="pydicom")
    model, threaded, onnx = Model.load(), Model.load(threads=2), Model.load(engine="onnx")
    calls: dict[tuple[str, str], Callable[[], object]] = {}
    for name, path in files.items():
        careful = partial(_careful_script, onnx, path)
        each: Calls = {FLOOR: partial(floor, path), **stages(model, path), CAREFUL: careful}
        if name == JPEG_2000:
            each[THREADED] = partial(threaded.predict, path)
        calls |= {(name, stage): call for stage, call in each.items()}
    times = interleaved(calls, rounds)
    return {
        name: {
            "answer": {key: value for key, value in model.predict(path).to_dict().items() if key != "path"},
            "ms": {stage: figures for (file, stage), figures in times.items() if file == name},
        }
        for name, path in files.items()
    }


def onnx_agreement(paths: list[Path]) -> dict[str, float]:
    """How far the float ONNX networks move the answers of the int8 ones."""
    models = Model.load(), Model.load(engine="onnx")
    images, masses, same_label = [], [], 0
    for path in paths:
        ours, theirs = (model.predict(path, min_score=0) for model in models)
        if ours.probability is None or theirs.probability is None:
            continue
        images.append(abs(ours.probability - theirs.probability))
        same_label += (ours.label == "suspicious") == (theirs.label == "suspicious")
        first, second = (model.predict(path, ours.findings[0].box).probability or 0 for model in models)
        masses.append(abs(first - second))
    return {
        "images": len(images),
        "same_flag": same_label,
        "image_median": float(np.median(images)),
        "image_largest": max(images),
        "mass_median": float(np.median(masses)),
        "mass_largest": max(masses),
    }
