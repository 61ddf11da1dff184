"""Narrower versions of a trained MobileNetV2 or EfficientNet, tried by switching channels off."""

import numpy as np

from mammo_export.networks.architectures import USUAL_WIDTH, hidden_channels
from mammo_export.networks.costs import WORK_OF_A_VALUE
from mammo_export.networks.framework import keras, layers
from mammo_export.networks.weights import by_importance

_LEVELS = 16
_STEP = USUAL_WIDTH // _LEVELS


class Narrowing:
    """A point gives each block a weight. `sized` is the same network on a canvas of a fixed size."""

    def __init__(self, model: keras.Model, sized: keras.Model) -> None:
        self._model = model
        self._weights = {layer.name: layer.get_weights() for layer in model.layers if layer.weights}
        self._inputs = {
            name.removesuffix(".conv_pwl"): sized.get_layer(name.removesuffix("l")).input_shape[-1]
            for name in self._weights
            if name.endswith(".conv_pwl")
        }
        self._optional = {
            name
            for name in self._inputs
            if isinstance(sized.get_layer(f"{name}.bn3").outbound_nodes[0].layer, layers.Add)
        }
        self._work = {
            layer.name: np.prod(layer.output_shape[1:3])
            * (layer.get_weights()[0].size + WORK_OF_A_VALUE * layer.output_shape[3])
            for layer in sized.layers
            if isinstance(layer, layers.Conv2D | layers.DepthwiseConv2D)
        }
        self.bounds = [(0 if name in self._optional else 1, _LEVELS) for name in self._inputs]
        self.even = [_LEVELS] * len(self.bounds)

    def within(self, point: np.ndarray, time_share: float) -> dict[str, int]:
        """The widths in the point's proportions that use as much of the time as they can. So every trial fits."""
        for scale in np.geomspace(_LEVELS, 1 / _LEVELS, 200):
            widths = {
                name: int(np.clip(round(scale * level * _STEP), _STEP * (name not in self._optional), USUAL_WIDTH))
                for name, level in zip(self._inputs, point, strict=True)
            }
            if self.time_share(widths) <= time_share:
                break
        return widths

    def time_share(self, widths: dict[str, int]) -> float:
        """Estimated from the multiplications and the values stored, so that it is the same on every machine."""
        shares = {
            name: hidden_channels(self._inputs[name], width) / hidden_channels(self._inputs[name], USUAL_WIDTH)
            for name, width in widths.items()
        }
        kept = sum(work * shares.get(name.rpartition(".")[0], 1) for name, work in self._work.items())
        return float(kept / sum(self._work.values()))

    def switch_to(self, widths: dict[str, int]) -> None:
        for name, inputs in self._inputs.items():
            kept = by_importance(self._weights, name)[: hidden_channels(inputs, widths.get(name, USUAL_WIDTH))]
            gain, offset, *statistics = self._weights[f"{name}.bn2"]
            is_on = np.isin(np.arange(len(gain)), kept)
            self._model.get_layer(f"{name}.bn2").set_weights([gain * is_on, offset * is_on, *statistics])
            gain, offset, *statistics = self._weights[f"{name}.bn3"]
            self._model.get_layer(f"{name}.bn3").set_weights([gain * is_on.any(), offset * is_on.any(), *statistics])
