"""Wrap a float network in tfmot's fake quantization."""

from typing import Any

import numpy as np

from mammo_export.networks.framework import keras, layers, tf, tfmot

_quantization = tfmot.quantization.keras
_FOLDS_ITS_NORM = (layers.Conv2D, layers.DepthwiseConv2D, layers.SeparableConv2D)
_CLIP_SAMPLE = 24
_SWISH_FLOOR = -6  # below which it is zero, near enough


class OutputOnly(_quantization.QuantizeConfig):  # type: ignore[name-defined]
    """For a layer that tfmot has no rule for."""

    def get_weights_and_quantizers(self, layer: Any) -> list[Any]:
        return []

    def get_activations_and_quantizers(self, layer: Any) -> list[Any]:
        return []

    def set_quantize_weights(self, layer: Any, quantize_weights: Any) -> None:
        pass

    def set_quantize_activations(self, layer: Any, quantize_activations: Any) -> None:
        pass

    def get_output_quantizers(self, layer: Any) -> list[Any]:
        return [_quantization.quantizers.MovingAverageQuantizer(8, per_axis=False, symmetric=False, narrow_range=False)]

    def get_config(self) -> dict[str, Any]:
        return {}


def quantization_aware(model: keras.Model, sample: list[np.ndarray], clip: float = 0) -> keras.Model:
    """A copy with frozen BatchNorm statistics and no dropout, whose ranges start from those of `sample`.

    With `clip`, a feature map's range leaves out that share of its values at each end.
    """

    def annotate(layer: keras.layers.Layer) -> keras.layers.Layer:
        config = layer.get_config()
        if isinstance(layer, layers.Dropout):
            config["rate"] = 0.0
        if isinstance(layer, layers.BatchNormalization):
            config["trainable"] = False
        copy = type(layer).from_config(config)
        return _quantization.quantize_annotate_layer(copy, OutputOnly() if _needs_a_rule(layer) else None)

    with _quantization.quantize_scope({"OutputOnly": OutputOnly}):
        annotated = keras.models.clone_model(model, clone_function=annotate)
        for wrapper in annotated.layers:
            if wrapper.weights:
                wrapper.layer.set_weights(model.get_layer(wrapper.layer.name).get_weights())
        aware = _quantization.quantize_apply(annotated)
    if clip:
        aware([each[:2] for each in sample], training=True)  # sets the weights' ranges
    _seed_ranges(aware, _clipped_ranges(model, sample, clip) if clip else _ranges(model, sample))
    return aware


def _needs_a_rule(layer: keras.layers.Layer) -> bool:
    if isinstance(layer, layers.BatchNormalization):
        return not isinstance(layer.inbound_nodes[0].inbound_layers, _FOLDS_ITS_NORM)
    return isinstance(layer, layers.Rescaling | layers.Concatenate | layers.Multiply)


def _ranges(model: keras.Model, sample: list[np.ndarray]) -> dict[str, Any]:
    outputs = {layer.name: layer.get_output_at(-1) for layer in model.layers}
    extremes = {name: tf.stack([tf.reduce_min(value), tf.reduce_max(value)]) for name, value in outputs.items()}
    return {name: each.numpy() for name, each in keras.Model(model.inputs, extremes)(sample, training=False).items()}


def _clipped_ranges(model: keras.Model, sample: list[np.ndarray], clip: float) -> dict[str, Any]:
    """A few of EfficientNet's activations are a hundred times the rest, which would be left a step or two."""
    ranges = _ranges(model, sample)
    maps = {layer.name: layer.output for layer in model.layers if _is_map(layer)}
    for name, values in keras.Model(model.inputs, maps)([each[:_CLIP_SAMPLE] for each in sample]).items():
        low, high = np.quantile(values.numpy().ravel()[::11], [clip, 1 - clip])
        following = model.get_layer(name).outbound_nodes[0].outbound_layer
        ranges[name] = max(low, _SWISH_FLOOR) if following.get_config().get("activation") == "swish" else low, high
    return ranges


def _is_map(layer: keras.layers.Layer) -> bool:
    shape = layer.get_output_at(-1).shape
    return len(shape) == 4 and shape[1] > 1 and not isinstance(layer, layers.InputLayer | layers.ZeroPadding2D)


def _seed_ranges(aware: keras.Model, ranges: dict[str, Any]) -> None:
    """tfmot starts every range at ±6 and moves it a thousandth of the way each step, so a short run would clip."""
    for layer in aware.layers:
        source = layer.layer if hasattr(layer, "layer") else layer.inbound_nodes[0].inbound_layers
        for variable in layer.non_trainable_weights:
            kind = variable.name.removesuffix(":0")
            # tfmot splits a separable convolution in two; the half with a new name has no float twin.
            # A sigmoid's input is quantized instead of its output, and ±6 suits that.
            is_output = not any(word in kind.rsplit("/")[-1] for word in ("kernel", "pre_activation"))
            if kind.endswith(("_min", "_max")) and is_output and source.name in ranges:
                low, high = ranges[source.name]
                variable.assign(min(low, 0) if kind.endswith("_min") else max(high, 1e-3))
