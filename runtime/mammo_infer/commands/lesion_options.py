"""The options that point out and describe one lesion, for `mammo-infer` and `mammo-export explain`."""

from typing import Any

import click

from mammo_infer.domain.descriptors import DESCRIPTOR_NAMES, MARGINS, SHAPES
from mammo_infer.domain.request import Request

_OPTIONS = (
    click.option("--roi", metavar="X,Y,W,H", help="Judge the mass in this box, in pixels from the top left."),
    click.option("--cropped", is_flag=True, help="Each image is already one lesion."),
    click.option("--shape", help=f"One or more of {', '.join(SHAPES).lower()}."),
    click.option("--margins", help=f"One or more of {', '.join(MARGINS).lower()}."),
    click.option("--density", help="Breast density, 1-4 or A-D."),
    click.option("--assessment", help="BI-RADS assessment, 0-6."),
    click.option("--subtlety", help="From 1 (subtle) to 5 (obvious)."),
)


sensitivity_option = click.option(
    "--sensitivity", type=float, metavar="S", help="Set the threshold to flag this share of cancers, such as 0.95."
)


def lesion_options(command: Any) -> Any:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def lesion_request(options: dict[str, Any]) -> Request:
    roi = None if options["roi"] is None else options["roi"].split(",")
    descriptors = {name: options[name] for name in DESCRIPTOR_NAMES}
    return Request.parse(roi, options["cropped"], options.get("min_score"), options.get("sensitivity"), **descriptors)
