"""How many pictures of each set are refused: as they are, and with `--altered` as copies that users might send."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np

from mammo_export.templates.tables import table
from mammo_infer import Model
from mammo_infer.analysis.chooser import ModelChooser
from mammo_infer.domain.request import Request
from mammo_infer.images.levels import shrink, stretch
from mammo_infer.images.read import read_image
from mammo_infer.inputs.items import collect_items

_SCREEN = 1080, 1920


def screenshot(grey: np.ndarray) -> np.ndarray:
    """In one of four layouts, which share no code with those that the scope check learns from."""
    layout, screen = int(grey.sum()) % 4, np.zeros(_SCREEN, np.uint8)
    top, left, right = ((70, 260, 0), (110, 0, 340), (36, 150, 0), (0, 0, 0))[layout]
    screen[:top], screen[top:, :left], screen[top:, _SCREEN[1] - right :] = (200, 235, 45, 0)[layout], 60, 225
    for line in range(5 if layout == 3 else 14):
        for x in (12, 1700) if layout in (1, 3) else (12,):
            cv2.putText(screen, f"Series {line} MG", (x, top + 40 + 34 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 150, 2)
    shown = shrink(grey, _SCREEN[0] - top - 20)
    x = (_SCREEN[1] + left - right - shown.shape[1]) // 2
    screen[top + 10 : top + 10 + len(shown), x : x + shown.shape[1]] = shown
    return screen


def _scaled(grey: np.ndarray, across: float, down: float) -> np.ndarray:
    return cv2.resize(grey, None, fx=across, fy=down, interpolation=cv2.INTER_AREA)


COPIES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "As it is": np.asarray,
    "512 px": partial(shrink, size=512),
    "Soft": lambda grey: cv2.GaussianBlur(grey, (0, 0), max(grey.shape) / 400),
    "JPEG 30": lambda grey: np.asarray(cv2.imdecode(cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 30])[1], 0)),
    "Screenshot": screenshot,
    "Sideways": np.rot90,
    "Upside down": np.flipud,
    "Half as wide": partial(_scaled, across=0.5, down=1),
    "Three fifths as tall": partial(_scaled, across=1, down=0.6),
}


@click.command()
@click.argument("sets", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--split", help="Of a manifest, only the rows with this split.")
@click.option("--cropped", is_flag=True)
@click.option("--altered", type=click.IntRange(0, len(COPIES) - 1), default=0, help="How many of the kinds of copy.")
@click.option("--every", default=1, help="Take every so many pictures.")
@click.option("--model", multiple=True, help="A bundle to use in place of the shipped one of its modality.")
def main(
    sets: tuple[Path, ...], split: str | None, cropped: bool, altered: int, every: int, model: tuple[str, ...]
) -> None:
    """Without their tags, so that the pixels choose the bundle. Each of SETS is a folder or a manifest."""
    given = {each.modality.name: each for each in map(Model.load, model)}
    models = ModelChooser(lambda name: given.get(name) or Model.load(name), 1)
    copies = dict(list(COPIES.items())[: altered + 1])
    rows, reasons = [], Counter[str]()
    for source in sets:
        items = [item for item in collect_items([source], Request())[0] if not item.problem]
        paths = sorted({item.path for item in items if not split or (item.columns or {}).get("split", split) == split})
        refused, turned = Counter[str](), Counter[str]()
        for path in paths[::every]:
            grey = (stretch(read_image(path).pixels) >> 8).astype(np.uint8)
            for name, alter in copies.items():
                result = models.examine(alter(grey), Request(cropped=cropped)).result
                refused[name] += result.status != "ok"
                turned[name] += any("upside down" in note for note in result.notes)
                reasons[f"{source.name}, {name}: {(result.reason or f'analysed as {result.modality}')[:50]}"] += 1
        cells = [f"{refused[name]}" + f" ({turned[name]} turned)" * bool(turned[name]) for name in copies]
        rows.append((source, len(paths[::every]), *cells))
    click.echo("\n".join(f"{count:6} {reason}" for reason, count in sorted(reasons.items())), err=True)
    click.echo(table(["Refused", "Pictures", *copies], rows))


if __name__ == "__main__":
    main()
