"""Our quantizer's error against the stock ones', on the same float networks and samples. See docs/quantization.md.

python -m benchmarks.int8 RUN..., where each is the folder of a finished `mammo-export run` or `quantize`.
"""

import contextlib
import io
import json
import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from benchmarks.quantizers import PEERS
from mammo_export.data.roles import FIT, HELD_OUT
from mammo_export.data.store import evenly, load_lesions, load_whole_images, without_crops
from mammo_export.int8.export import Int8Settings, quantize, to_tflite
from mammo_export.int8.integer_graph import integer_graph
from mammo_export.int8.job import Job
from mammo_export.int8.onnx import to_onnx
from mammo_export.int8.own_networks import classifier_job, finder_job
from mammo_export.int8.simulation import Samples
from mammo_export.networks.classifier import Classifier
from mammo_export.networks.finder import finder_shape, load_finder
from mammo_export.outside.job import imported_job
from mammo_export.outside.model import load_fed_model, load_models
from mammo_export.templates.tables import table
from mammo_export.training.finders import FINDERS, kind_of_finder
from mammo_export.workspace.files import read_json
from mammo_export.workspace.publishing import LATEST_FILE
from mammo_infer.analysis.board.timing import interleaved
from mammo_infer.engines import Network
from mammo_infer.engines.litert import Engine
from mammo_infer.parts.imported import PIXELS, SCORES
from mammo_infer.preprocess.canvas import anchored_canvas
from mammo_infer.preprocess.patches import breast_canvas

OURS, ALL_INT8 = "Ours", "Ours, all int8"
_CANVASES, _LESIONS = 32, 256


class Subject(NamedTuple):
    name: str
    job: Job
    unseen: Samples  # of held-out patients
    logits: Callable[[Samples], np.ndarray]
    own_onnx: tuple[bytes, bool] | None = None  # a model's own file, and whether it has its channels first


def subjects(run: Path) -> Iterator[Subject]:
    folders = {name: run / "stages" / folder for name, folder in read_json(run / "stages" / LATEST_FILE).items()}
    views = folders["views"]
    fit, held_out = load_lesions(views, [FIT]), evenly(without_crops(load_lesions(views, [HELD_OUT])), _LESIONS)
    if "converted" in folders:
        own, converted = (next(load_models(folders[name])) for name in ("model", "converted"))
        said = load_fed_model(folders["model"]).feeding
        feeding = converted.fed(said.mean, said.std, said.context or 0).feeding
        unseen = {PIXELS: feeding.batch(np.array([feeding.picture(each.image.view(), each.box) for each in held_out]))}
        source = (own.content, said.channels_first) if own.engine == "onnx" else None
        yield Subject(own.name, imported_job(converted.content, feeding, fit), unseen, _last_less_first, source)
    if trained := [each for each in folders.values() if (each / "backbone.npz").exists()]:
        classifier = Classifier.load(trained[-1])
        patches = np.array([classifier.patch.patch(each.image.view(), each.box) for each in held_out])[..., None]
        unseen = {"patch": patches, "descriptors": classifier.fusion.no_descriptors.repeat(len(patches), 0)}
        yield Subject(
            classifier.backbone_name, classifier_job(classifier, fit), unseen, lambda outputs: outputs["logit"]
        )
    for folder in [each for each in folders.values() if (each / "finder.npz").exists()][-1:]:
        finder, images = load_finder(folder), evenly(load_whole_images(views, [HELD_OUT]), _CANVASES)
        canvas_of = anchored_canvas if "dense" in finder_shape(folder) else breast_canvas
        canvases = np.array([canvas_of(each.view(), *finder.input_shape[1:3])[0] for each in images])[..., None]
        job = finder_job(finder, FINDERS[kind_of_finder(finder_shape(folder))], load_whole_images(views, [FIT]))
        yield Subject("finder", replace(job, samples=_CANVASES), {"canvas": canvases}, lambda outputs: outputs["heat"])


def _last_less_first(outputs: Samples) -> np.ndarray:
    scores = outputs[SCORES].reshape(len(outputs[SCORES]), -1)
    return scores[:, -1] - (scores[:, 0] if scores.shape[1] > 1 else 0)


def measure(subject: Subject) -> dict[str, Any]:
    """Ours gets no training here, so that every tool has the same samples and no more."""
    job, settings = subject.job, Int8Settings(epochs=0)
    samples = job.draw(np.random.default_rng(0), job.sample_count)
    ours = quantize(
        replace(job, draw=lambda _rng, count: {name: each[:count] for name, each in samples.items()}), settings
    )
    engines = {
        "float": Engine(job.exact.to_bytes(), 1),
        OURS: Engine(to_tflite(ours.mixed), 1),
        ALL_INT8: Engine(to_tflite(ours.integer), 1),
    }
    wanted = subject.logits(engines["float"](**subject.unseen))

    def error(network: Network, inputs: Samples) -> float:
        return float(np.abs(subject.logits(network(**inputs)) - wanted).mean())

    errors: dict[str, float | None] = {name: error(engines[name], subject.unseen) for name in (OURS, ALL_INT8)}
    onnx_file, channels_first = subject.own_onnx or (to_onnx(job.exact).SerializeToString(), False)
    for name, peer in PEERS.items():
        turned = channels_first and name != "TFLite"
        given, unseen = (
            {key: np.moveaxis(each, -1, 1) if turned else each for key, each in some.items()}
            for some in (samples, subject.unseen)
        )
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                errors[name] = error(peer(job.exact, onnx_file, given), unseen)
        except Exception as failure:  # a stock tool may not take every network
            click.echo(f"{name} fails on {subject.name}: {failure}", err=True)
            errors[name] = None
    one = {name: each[:1] for name, each in subject.unseen.items()}
    times = interleaved({name: partial(engine, **one) for name, engine in engines.items()}, 20)
    return {
        "errors": errors,
        "best_peer": min(each for name in PEERS if (each := errors[name]) is not None),
        "float_share": integer_graph(ours.mixed).float_share(),
        "milliseconds": {name: each["median"] for name, each in times.items()},
    }


def markdown(results: dict[str, dict[str, Any]]) -> str:
    def row(name: str, each: dict[str, Any]) -> list[str]:
        errors, times = each["errors"], each["milliseconds"]
        return [
            name,
            *("fails" if errors[tool] is None else f"{errors[tool]:.3f}" for tool in PEERS),
            *(f"{errors[tool]:.3f} ({errors[tool] / each['best_peer']:.2f})" for tool in (ALL_INT8, OURS)),
            f"{each['float_share']:.0%}",
            f"{times[OURS] / times[ALL_INT8]:.2f}",
        ]

    titles = ["Network", *PEERS, ALL_INT8, OURS, "In float", "Its time / all int8's"]
    return table(titles, [row(name, each) for name, each in results.items()])


@click.command()
@click.argument("runs", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="runs/benchmark", show_default=True)
def main(runs: tuple[Path, ...], out: Path) -> None:
    """Write int8.md and int8.json: each tool's mean logit error, and in brackets ours as a share of the best."""
    logging.disable(logging.WARNING)
    out.mkdir(parents=True, exist_ok=True)
    results = {f"{run.name}: {subject.name}": measure(subject) for run in runs for subject in subjects(run)}
    (out / "int8.json").write_text(json.dumps(results, indent=1), encoding="utf-8")
    (out / "int8.md").write_text(markdown(results), encoding="utf-8")
    click.echo(markdown(results))


if __name__ == "__main__":
    main()
