import cv2
import numpy as np
import pytest
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import regionprops, shannon_entropy

from mammo_infer import Box
from mammo_infer.parts.measures.outline import segment, shape
from mammo_infer.parts.measures.source import LesionMeasures
from mammo_infer.parts.measures.texture import histogram, texture
from mammo_infer.preprocess.patches import PatchSpec


def clouds(seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).random((48, 56)), (0, 0), (2 + seed % 3))
    return cv2.normalize(noise, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


@pytest.mark.parametrize("seed", range(4))
def test_texture_matches_scikit_image(seed):
    pixels = clouds(seed)
    # Its angles turn the other way.
    matrices = graycomatrix(pixels // 32, [1], -np.radians([0, 45, 90, 135]), 8, symmetric=True, normed=True)
    found = texture(pixels)
    found |= {"ASM": found["energy"], "mean": found["sum_average"] / 2 - 1}
    for name in ("contrast", "dissimilarity", "homogeneity", "ASM", "correlation", "variance", "entropy", "mean"):
        np.testing.assert_allclose(found[name], graycoprops(matrices, name)[0], err_msg=name)
    assert histogram(pixels)["entropy"] == pytest.approx(shannon_entropy(pixels, np.e))


def test_the_other_statistics_of_black_and_white_stripes():
    stripes = np.tile(np.uint8([0, 255]), (8, 4))
    across = {name: values[0] for name, values in texture(stripes).items()}
    expected = {
        "autocorrelation": 8,
        "cluster_prominence": 0,
        "maximum_probability": 0.5,
        "sum_variance": 0,
        "difference_entropy": 0,
        "information_1": -1,
        "information_2": 0.75**0.5,
        "inverse_difference": 1 / 8,
        "inverse_difference_normalized": 8 / 15,
        "inverse_difference_moment_normalized": 64 / 113,
    }
    assert {name: across[name] for name in expected} == pytest.approx(expected)
    assert [histogram(stripes)[name] for name in ("mean", "skewness", "kurtosis", "energy")] == [127.5, 0, 1, 0.5]


@pytest.mark.parametrize("seed", range(8))
def test_shape_matches_scikit_image(seed):
    mask = segment(clouds(seed), Box(3, 2, 50, 40))
    [region] = regionprops(mask)
    names = {
        "major_axis": "axis_major_length",
        "minor_axis": "axis_minor_length",
        "convex_area": "area_convex",
        "diameter": "equivalent_diameter_area",
    }
    found = shape(mask)
    assert found == pytest.approx({name: getattr(region, names.get(name, name)) for name in found})


@pytest.mark.parametrize("box", [Box(300, 400, 80, 60), Box(2, 2, 4, 4), Box(100, 500, 400, 2), Box(-20, 990, 60, 60)])
def test_any_box_has_104_finite_measures(model, breast, box):
    source = LesionMeasures(PatchSpec(64, 1.2, [{"step": "median"}, {"step": "equalize"}]))
    values = list(source.measures(model.view.view(breast), box).values())
    assert len(values) == 104
    assert np.isfinite(values).all()
