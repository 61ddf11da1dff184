"""How accuracy falls as pictures get smaller. It sets a limit, so it reads no row that is marked `test`."""

from pathlib import Path

import click
import numpy as np

from mammo_export.data.cases import read_cases
from mammo_export.data.roles import TEST
from mammo_export.metrics.statistics import auc
from mammo_export.templates.tables import table
from mammo_infer import Model
from mammo_infer.domain.request import Request
from mammo_infer.images.levels import shrink

_MAX_IMAGES = 400


@click.command()
@click.argument("bundle")
@click.argument("manifest", type=click.Path(exists=True, path_type=Path))
@click.argument("sizes", nargs=-1, type=int)
@click.option("--cropped", is_flag=True)
def main(bundle: str, manifest: Path, sizes: tuple[int, ...], cropped: bool) -> None:
    """Past the scope check, which would refuse the smallest. The others are compared with the first size."""
    model, cases = Model.load(bundle), [case for case in read_cases([manifest]) if case.split != TEST]
    cancers = {case.image for case in cases if case.malignant}
    images = sorted({case.image for case in cases})
    images = images[:: max(len(images) // _MAX_IMAGES, 1)]
    verdicts = [
        [model.masses.run(model.view.view(shrink(pixels, size)), Request(cropped=cropped)) for size in sizes]
        for pixels in (model.read(image).pixels for image in images)
    ]
    labels = np.array([image in cancers for image in images])
    chances = np.array([[each.probability for each in row] for row in verdicts]).T
    flags = np.array([[each.label == "suspicious" for each in row] for row in verdicts]).T
    rows = [
        (size, *(f"{value:.2f}" for value in (auc(labels, chance), flag[labels].mean(), (flag == flags[0]).mean())))
        for size, chance, flag in zip(sizes, chances, flags, strict=True)
    ]
    click.echo(table([f"Long side, of {len(images)} pictures", "AUC", "Cancers flagged", "Same flag"], rows))


if __name__ == "__main__":
    main()
