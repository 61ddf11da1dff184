"""A picture and a JSON file for each lesion of one image."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from mammo_export.explaining.contributions import contributions
from mammo_export.explaining.explainer import Explainer, JudgedLesion, peak
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.files import write_json
from mammo_infer.domain.geometry import Box, Mapping
from mammo_infer.domain.request import Request
from mammo_infer.domain.text import printable
from mammo_infer.inputs.items import InputItem
from mammo_infer.parts.heads.context import BASELINE
from mammo_infer.preprocess.patches import cut_square
from mammo_infer.reports.files import replacing
from mammo_infer.reports.text import describe, percent

_BARS = 10


def explain_image(explainer: Explainer, image: Path, request: Request, out: Path) -> str:
    result, lesions = explainer.examine(image, request)
    if result.reason:
        raise DataError(f"{image}: {result.reason}")
    lines, spec = [describe(result)], explainer.model.masses.features.spec
    for number, judged in enumerate(lesions, 1):
        maps, window = explainer.maps(judged), spec.window(judged.view, judged.box)
        shares = contributions(explainer.model.masses, judged.view, judged.box, judged.descriptors)
        stem = out / f"{InputItem(image, request).output_stem}-{number}"
        with replacing(Path(f"{stem}.png")) as draft:
            _figure(judged, cut_square(judged.view.pixels, window, spec.size), maps, shares).savefig(
                draft, format="png"
            )
        in_view = Mapping(window.x, window.y, spec.size / window.width, spec.size / window.height)
        peaks = {
            name: np.array(judged.view.mapping.then(in_view).to_source(Box(*peak(heat)[::-1], 1, 1)).centre)
            for name, heat in maps.items()
        }
        explanation = {
            "box": judged.view.mapping.to_source(judged.box).rounded(),
            "probability": judged.probability,
            "explains": judged.likelier,
            "peaks": {name: place.round().tolist() for name, place in peaks.items()},
            "contributions": {name: round(share, 5) for name, share in shares.items()},
        }
        write_json(Path(f"{stem}.json"), explanation)
        lines.append(printable(f"  Explanation: {stem}.png"))
    return "\n".join(lines if lesions else [*lines, "  Nothing to explain. Give a box with --roi."])


def _figure(judged: JudgedLesion, patch: np.ndarray, maps: dict[str, np.ndarray], shares: dict[str, float]) -> Figure:
    figure = Figure((3.4 * (len(maps) + 2.4), 3.9), layout="constrained")
    *pictures, bars = figure.subplots(1, len(maps) + 2)
    for axes, (title, heat) in zip(pictures, {"The patch": None, **maps}.items(), strict=True):
        axes.imshow(patch, cmap="gray")
        axes.set(title=title, xticks=[], yticks=[])
        if heat is not None:
            strength = heat * judged.sign / max(np.abs(heat).max(), 1e-9)
            axes.imshow(strength, cmap="bwr", vmin=-1, vmax=1, alpha=0.55 * np.abs(strength))
            axes.plot(*peak(heat)[::-1], "+", color="yellow")
    shown = [(name, share) for name, share in shares.items() if name != BASELINE][:_BARS][::-1]
    bars.barh([name for name, _ in shown], [share for _, share in shown], color="dimgrey")
    bars.set(title="Added to the logit of malignancy")
    figure.suptitle(
        f"{percent(judged.probability)} chance of cancer. Red speaks for malignancy, and blue against. The cross is "
        f'the strongest sign of "{judged.likelier}".\nResearch software, not a medical device.'
    )
    return figure
