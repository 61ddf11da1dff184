"""A window or table that ruins the tissue is set aside, and any other is applied as it is."""

import numpy as np
import pytest
from dicoms import file_bytes, item, make_dicom, unit_range

from mammo_infer.images.read import read_image

LEVELS = np.arange(4096)


@pytest.fixture(scope="module", params=["mammogram", "scan"])
def pixels(request, breast, scan):
    """In 12 bits, with background over most of the frame."""
    picture = breast[::3, ::3] if request.param == "mammogram" else scan * np.uint16(16)
    return np.pad(picture, [(0, 60), (0, picture.shape[1])])


def tissue_at(pixels, *percents):
    return np.percentile(pixels[pixels > 300], percents).round().tolist()


def window(low, high, **tags):
    return {"WindowCenter": (low + high) / 2, "WindowWidth": high - low, **tags}


def table(entries, first=0):
    entry = item()
    entry.add_new("LUTDescriptor", "US", [len(entries), first, 16])
    entry.add_new("LUTData", "OW", np.asarray(entries).astype("<u2").tobytes())
    return entry


def read(pixels, **tags):
    return read_image(make_dicom(pixels, bits=12, **tags))


RUINOUS = {
    "for 10 bits": window(0, 1024),
    "for 8 bits": window(0, 256),
    "for 16 bits": window(20000, 60000),
    "too narrow": window(1500, 1540),
    "too high": window(3700, 4096),
    "exact": window(0, 900, VOILUTFunction="LINEAR_EXACT"),
    "steep sigmoid": window(1500, 1540, VOILUTFunction="SIGMOID"),
    "low sigmoid": window(0, 400, VOILUTFunction="SIGMOID"),
    "far sigmoid": window(30000, 32000, VOILUTFunction="SIGMOID"),
    "past the rescale": window(0, 4096, RescaleSlope=16, RescaleIntercept=0),
    "short table": {"VOILUTSequence": [table(LEVELS[:256])]},
    "constant table": {"VOILUTSequence": [table(LEVELS * 0)]},
    "coarse table": {"VOILUTSequence": [table(LEVELS >> 8)]},
    "flattening table": {"VOILUTSequence": [table(np.interp(LEVELS, [0, 300, 4095], [0, 3900, 4095]))]},
    "short modality table": {"ModalityLUTSequence": [table(LEVELS[:256])]},
    "in a functional group": {"SharedFunctionalGroupsSequence": [item(FrameVOILUTSequence=[item(**window(0, 256))])]},
}


@pytest.mark.parametrize("name", RUINOUS)
def test_a_ruinous_one_is_set_aside(pixels, name):
    image = read(pixels, **RUINOUS[name])
    np.testing.assert_allclose(unit_range(image.pixels), unit_range(pixels), atol=1e-4)
    assert "none was used" in image.notes[0]


def test_the_next_sound_one_is_preferred(pixels):
    low, high = tissue_at(pixels, 4, 96)
    sound = read(pixels, **window(low, high))
    for tags in (
        {"WindowCenter": [128, (low + high) / 2, 2048], "WindowWidth": [256, high - low, 4096]},
        window(low, high, **RUINOUS["short table"]),
        {"VOILUTSequence": [table(LEVELS * 0), table(np.arange(high - low), int(low))]},
    ):
        image = read(pixels, **tags)
        np.testing.assert_array_equal(image.pixels, sound.pixels)
        assert "another of the file's" in image.notes[0]


@pytest.mark.parametrize("seed", range(12))
def test_any_clinical_window_is_kept_and_any_that_saturates_most_tissue_is_not(pixels, seed):
    rng = np.random.default_rng(seed)
    low, high, too_low = tissue_at(pixels, rng.uniform(0, 20), rng.uniform(88, 100), rng.uniform(5, 45))
    sign, tags = [(1, {}), (-1, {"PhotometricInterpretation": "MONOCHROME1"})][seed % 2]
    stored = (pixels.astype(np.int16) - 2048) * sign

    def through(low, high):
        ends = sorted(sign * (end - 2048) for end in (low, high))
        return read_image(make_dicom(stored, **window(*ends, VOILUTFunction="LINEAR_EXACT", **tags)))

    np.testing.assert_array_equal(through(low, high).pixels, pixels.clip(low, high) - low)
    assert not through(low, high).notes
    np.testing.assert_array_equal(through(0, too_low).pixels, pixels)


def test_a_wide_window_loses_no_level(pixels):
    image = read(pixels, **window(0, 65536))
    np.testing.assert_array_equal(image.pixels, pixels)
    assert not image.notes


def test_a_window_may_black_out_a_grey_noisy_background(breast):
    noise = np.random.default_rng(0).integers(0, 30, (400, 900), np.uint16)
    pixels = np.pad(breast[::3, ::3] // 2, [(0, 400), (0, 900)])[:400, :900] + noise + 1500
    pixels[:, -100:] = 0
    assert not read(pixels, **window(1800, 3500)).notes


def test_the_rescale_of_an_enhanced_object(pixels):
    low, high = tissue_at(pixels, 4, 96)
    group = item(
        PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-200)],
        FrameVOILUTSequence=[item(**window(low - 200, high - 200))],
    )
    shown = read(pixels, PerFrameFunctionalGroupsSequence=[group]).pixels
    np.testing.assert_array_equal(shown, read(pixels, **window(low, high)).pixels)


def test_the_answer_is_that_of_the_sound_file_with_a_note(model, breast):
    sound, ruined = (model.predict(file_bytes(make_dicom(breast, bits=12, **window(0, top)))) for top in (4096, 1024))
    assert (ruined.status, ruined.probability) == ("ok", sound.probability)
    assert (len(sound.notes), len(ruined.notes)) == (0, 1)
