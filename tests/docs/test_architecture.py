"""The example backbone and optimizer in docs/architecture.md run as they are printed."""

import re
from pathlib import Path

import numpy as np

from mammo_export.networks import backbones, timm
from mammo_export.optimizers.optimizer import Problem, search

_, BACKBONE, OPTIMIZER = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/architecture.md").read_text(), re.DOTALL
)


def test_the_example_backbone_builds(monkeypatch):
    monkeypatch.setattr(backbones, "BACKBONES", dict(backbones.BACKBONES))
    exec(BACKBONE, vars(timm) | vars(backbones))
    assert backbones.build_backbone("two_layers", 32, pretrained=True).output_shape == (None, 32)


def test_the_example_optimizer_finds_a_peak(tmp_path):
    optimizers = {}
    exec(OPTIMIZER, {"np": np, "Problem": Problem, "OPTIMIZERS": optimizers})
    climb = optimizers["climb"](Problem([(0, 9)] * 3, 200, 0))
    history = search(climb, lambda point: -float(abs(point - 7).sum()), 200, tmp_path / "trials.json")
    assert max(score for _, score in history) == 0
