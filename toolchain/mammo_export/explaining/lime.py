"""LIME (Ribeiro et al. 2016): hide parts of the patch at random, and fit a line to what the whole bundle then says."""

from dataclasses import replace

import cv2
import numpy as np
from skimage.segmentation import slic
from sklearn.linear_model import Ridge

from mammo_infer.domain.descriptors import Descriptors
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.image import Image
from mammo_infer.domain.view import View
from mammo_infer.preprocess.patches import cut_square, square_matrix, z_score
from mammo_infer.tasks.masses import MassTask

_SUPERPIXELS, _HIDDEN, _KERNEL_WIDTH = 25, 0.3, 0.5


def lime(task: MassTask, view: View, lesion: Box, descriptors: Descriptors, samples: int) -> np.ndarray:
    """Over the patch: what each superpixel adds to the logit."""
    spec = task.features.spec
    window = spec.window(view, lesion)
    original = view.original if task.features.reads_originals else None
    source, window = (original.image.pixels, original.mapping.to_source(window)) if original else (view.pixels, window)
    patch = cut_square(source, window, spec.size)
    parts = slic(z_score(patch), _SUPERPIXELS, compactness=0.3, sigma=1, channel_axis=None, start_label=1)
    # Parts are hidden in the view, so that preprocessing sees what it would see of such an image. 0 is the rest.
    in_view = cv2.warpAffine(
        parts.astype(np.uint8),
        square_matrix(window, spec.size),
        source.shape[::-1],
        flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
    )
    x, y, width, height = cv2.boundingRect(in_view)
    inside, pixels = np.s_[y : y + height, x : x + width], np.array(source)

    shown = np.random.default_rng(0).random((samples, parts.max() + 1)) > _HIDDEN
    shown[0] = shown[:, 0] = True
    hidden = (
        replace(view, original=original._replace(image=Image(pixels))) if original else replace(view, pixels=pixels)
    )
    logits, survey = [], task.survey(view)  # the map is of the patch, so the finder goes on seeing all
    for row in shown:
        pixels[inside] = np.where(row[in_view[inside]], source[inside], int(patch.mean()))
        logits.append(task.logit(hidden, lesion, descriptors, survey))
    nearness = np.exp(-(((1 - shown.mean(axis=1)) / _KERNEL_WIDTH) ** 2))
    return np.asarray(Ridge().fit(shown, logits, nearness).coef_[parts])
