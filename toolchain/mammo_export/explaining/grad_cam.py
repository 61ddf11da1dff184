"""Grad-CAM (Selvaraju et al. 2017), from the exported network itself, cut in two at its last pooling."""

from dataclasses import replace

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from mammo_export.int8.graph import Graph, Op
from mammo_infer.domain.descriptors import Descriptors
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.view import View
from mammo_infer.engines.litert import Engine
from mammo_infer.parts.classifier import LesionNetwork

_STEP = 0.01


class GradCam:
    def __init__(self, source: LesionNetwork, tflite: bytes) -> None:
        below, above = Graph(tflite), Graph(tflite)
        pooling = [op for op in below.main.operators if below.kind(op) == Op.MEAN][-1]
        (feature_map, _), [pooled] = pooling.inputs, pooling.outputs
        patch, descriptors = below.main.inputs
        below.cut({"patch": patch}, {"map": feature_map})
        self._source = replace(source, network=Engine(below.to_bytes(), 1))

        # In int8, a small step would change nothing.
        above.dequantize()
        above.cut({"pooled": pooled, "descriptors": descriptors}, {"logit": above.main.outputs[0]})
        self._above = Interpreter(model_content=above.to_bytes())
        width = above.main.tensors[pooled].shape[-1]
        for index in (pooled, descriptors):
            self._above.resize_tensor_input(index, [width + 1, above.main.tensors[index].shape[-1]])
        self._above.allocate_tensors()
        self._steps = _STEP * np.eye(width + 1, width, -1, np.float32)

    def __call__(self, view: View, lesion: Box, descriptors: Descriptors) -> np.ndarray:
        """Over the patch: positive where it raises the network's logit. Like that logit, it is the flips' mean."""
        spec, encoded = self._source.spec, np.array(self._source.encode(descriptors), np.float32)
        maps = self._source.network(patch=spec.batch(view, lesion))["map"]
        heat = [
            (each @ self._gradient(each.mean(axis=(0, 1)), encoded))[::down, ::across]
            for each, (across, down) in zip(maps, spec.flips, strict=True)
        ]
        return cv2.resize(np.mean(heat, axis=0), (spec.size, spec.size), interpolation=cv2.INTER_CUBIC)

    def _gradient(self, pooled: np.ndarray, encoded: np.ndarray) -> np.ndarray:
        """The layers above are linear piece by piece, so a difference gives it."""
        given = pooled + self._steps, np.tile(encoded, (len(self._steps), 1))
        for tensor, values in zip(self._above.get_input_details(), given, strict=True):
            self._above.set_tensor(tensor["index"], values)
        self._above.invoke()
        logits = self._above.get_tensor(self._above.get_output_details()[0]["index"])[:, 0]
        return (logits[1:] - logits[0]) / _STEP
