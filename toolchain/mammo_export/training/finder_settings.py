"""The settings of a stage that trains a finder."""

from typing import Annotated

from pydantic import AfterValidator, Field

from mammo_export.data.roles import TrainingRole
from mammo_export.networks.dense import TRUNKS
from mammo_export.training.loop import TrainingSettings
from mammo_export.workspace.settings import Added
from mammo_infer.preprocess.canvas import STRIDE


def _known_trunk(name: str) -> str:
    if name not in TRUNKS:
        raise ValueError(f"use one of {', '.join(TRUNKS)}")
    return name


_Trunk = Annotated[str, AfterValidator(_known_trunk)]


class FinderSettings(TrainingSettings):
    patients: list[TrainingRole] = Field(default=["fit", "validation"], min_length=1)
    """The roles of the patients whom it trains on."""
    pretrained: bool = True
    """Start from ImageNet weights."""
    height: int = Field(default=512, gt=0, multiple_of=STRIDE)
    """The height of the canvas that the breast is fitted into, in pixels."""
    width: int = Field(default=352, gt=0, multiple_of=STRIDE)
    """The width of that canvas."""
    patch: int = Field(default=192, gt=0, multiple_of=STRIDE)
    """The side of the training patches that are cut from a mammogram's canvas."""
    whole_share: float = Field(default=0.25, ge=0, le=1)
    """The last share of the steps, which train on whole canvases."""
    dense: Added[bool] = False
    """Train a mammogram's finder that also scores malignancy at every place. The settings below are for that kind."""
    backbone: Added[_Trunk] = "mobilenet_v2"
    """`mobilenet_v2`, or `efficientnet_b0` to `efficientnet_b7`."""
    settling: Added[float] = Field(default=0.1, gt=0, le=1)
    """The first share of the steps, in which every layer and statistic learns. The rest run over twice as fast, with
    the first layers frozen. A network that starts from nothing takes only steps of the first kind."""
    side_tasks: Added[float] = Field(default=3, ge=0)
    """The weight of guessing each mass's shape, margins and assessment."""
    image_weight: Added[float] = Field(default=1, ge=0)
    """On whole canvases, the weight of the image's own label."""
    steadying: Added[float] = Field(default=0, ge=0, le=1)
    """More steps at the end, as a share of the others, in which near copies of a canvas must score alike."""
    steadiness: Added[float] = Field(default=4, ge=0)
    """The weight of the difference between those copies."""
    teachers: Added[list[_Trunk]] = []
    """The backbones of finders that train first. This one is distilled from the mean of their maps."""
    soft_share: Added[float] = Field(default=0.5, ge=0, le=1)
    """The share of the loss that comes from the teachers."""
    time_share: Added[float] = Field(default=1, ge=0.35, le=1)
    """The time that it may take on a device, as a share of the full network's. Below 1, a swarm search chooses which
    of a draft's channels to keep. The draft is the first teacher with this backbone, or else trains first."""
    student_share: Added[float] = Field(default=1, gt=0)
    """The epochs of a finder that goes on from a draft, as a share of `epochs`, which each helper trains for."""
