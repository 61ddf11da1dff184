"""python -m benchmarks.board: the search's predicted times and sizes, against those of exported students here."""

from functools import partial

import click
import cv2
import numpy as np

from mammo_export.int8.export import Int8Settings, quantize, to_tflite
from mammo_export.int8.float_graph import from_keras
from mammo_export.int8.job import Job
from mammo_export.networks.backbones import build_backbone
from mammo_export.networks.classifier import Fusion, FusionShape
from mammo_export.networks.costs import Board
from mammo_export.templates.tables import table
from mammo_export.training.designs import Design, Designs
from mammo_infer.analysis.board.drawn import draw_mammogram
from mammo_infer.analysis.board.profile import measure_profile
from mammo_infer.analysis.board.timing import interleaved
from mammo_infer.domain.descriptors import ENCODED_WIDTH, NO_DESCRIPTORS
from mammo_infer.domain.geometry import Box
from mammo_infer.engines.litert import Engine
from mammo_infer.parts.classifier import LesionNetwork
from mammo_infer.preprocess.patches import PatchSpec
from mammo_infer.preprocess.steps import Step
from mammo_infer.preprocess.view import ViewSpec

_STEPS: list[Step] = [{"step": "nlm", "strength": 2}, {"step": "clahe", "clip": 4}]
_WIDE = FusionShape(300, 20, 200, 20, 400, 20, 50)
_STUDENTS = [
    Design("mobilenet_v2", 1, 8, 64, FusionShape()),
    Design("mobilenet_v2", 2, 16, 96, _WIDE),
    Design("mobilenet_v2", 3, 24, 80, FusionShape()),
    Design("mobilenet_v2", 3, 32, 112, FusionShape()),
    Design("mobilenet_v2", 4, 32, 128, _WIDE),
    Design("nasnet_mobile", 1, 8, 64, FusionShape()),
    Design("nasnet_mobile", 2, 24, 128, FusionShape()),
    Design("nasnet_mobile", 4, 32, 96, _WIDE),
]


def exported(design: Design) -> bytes:
    """With random weights, which take the same time and space as trained ones."""
    backbone = build_backbone(design.backbone, design.size, False, layout=design.layout)
    whole = Fusion(design.fusion, backbone.output_shape[-1]).on_top_of(backbone.input, backbone.output)
    shapes = {"patch": (design.size, design.size, 1), "descriptors": (ENCODED_WIDTH,)}

    def draw(rng: np.random.Generator, count: int) -> dict[str, np.ndarray]:
        return {name: rng.random((count, *shape), np.float32) for name, shape in shapes.items()}

    return to_tflite(
        quantize(Job(from_keras(whole, shapes, ["logit", "embedding"]), draw, samples=8), Int8Settings()).mixed
    )


def main() -> None:
    cv2.setNumThreads(1)
    files, view = {design: exported(design) for design in _STUDENTS}, ViewSpec(1024, []).view(draw_mammogram())
    lesion = Box.around(*view.breast.box.centre, 90, 70)
    networks = {
        design: LesionNetwork(Engine(each, 1), PatchSpec(design.size, 1.8, _STEPS)) for design, each in files.items()
    }
    steps, share = [step["step"] for step in _STEPS], Int8Settings().float_share
    designs = Designs([], [], Board(measure_profile(1)), steps, 4, share, np.inf, np.inf)
    times = interleaved(
        {design: partial(each.features, view, lesion, NO_DESCRIPTORS) for design, each in networks.items()}, 20
    )
    rows = []
    for design, content in files.items():
        pairs = zip(designs.costs(design), (times[design]["median"], len(content) / 1e6), strict=True)
        rows.append([design, *(f"{said:.2f} / {found:.2f} = {said / found:.2f}" for said, found in pairs)])
    click.echo(table(["Student", "Milliseconds, predicted / measured", "Megabytes, likewise"], rows))


if __name__ == "__main__":
    main()
