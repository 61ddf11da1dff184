"""What PS3.3 and PS3.16 let a header say of a picture that the models are not for."""

import numpy as np
import pytest
from dicoms import code, item, make_dicom, read_mammogram
from pydicom.sr.codedict import codes
from pydicom.sr.coding import snomed_mapping

from mammo_infer.domain.errors import OutOfScopeError
from mammo_infer.modalities.reading import read_as
from mammo_infer.modalities.ultrasound import ULTRASOUND

PIXELS = np.arange(64, dtype=np.uint8).reshape(8, 8)
BIOPSY_STEPS = [
    *("STEREO_SCOUT", "STEREO_MINUS", "STEREO_PLUS", "TOMO_SCOUT"),
    *(step + end for step in ("PREFIRE", "POSTFIRE", "POSTBIOPSY", "POSTMARKER") for end in ("", "_MINUS", "_PLUS")),
]
VOLUME = {"XRay3DAcquisitionSequence": [item(FieldOfViewShape="RECTANGLE")]}


def read(**tags):
    return read_mammogram(make_dicom(PIXELS, **tags))


def typed(*values):
    return {"ImageType": ["DERIVED", "PRIMARY", *values]}


def distances(detector, patient):
    return {"DistanceSourceToDetector": detector, "DistanceSourceToPatient": patient}


def shared(**groups):
    return {"SharedFunctionalGroupsSequence": [item(**groups)]}


def region(value, meaning="", scheme="SCT"):
    return {"AnatomicRegionSequence": code(value, meaning, CodingSchemeDesignator=scheme)}


def modified(value, meaning=""):
    return {"ViewCodeSequence": code("399162004", ViewModifierCodeSequence=code(value, meaning))}


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        *((typed(step), "stereotactic or biopsy") for step in BIOPSY_STEPS),
        (typed("TOMO_SCOUT", "GENERATED_2D"), "biopsy"),
        (typed("POST_CONTRAST", "ADDITION"), "addition"),
        ({"QualityControlImage": "YES"}, "quality-control"),
        ({"QualityControlSubject": "YES"}, "quality-control"),
        ({"BodyPartExamined": "PHANTOM"}, "phantom"),
        ({"SeriesDescription": "Flat Field Conv"}, "phantom"),
        (typed("PHANTOM"), "phantom"),
        (region("706342009"), "phantom"),
        (region("113681", scheme="DCM"), "phantom"),
        (modified("399161006"), "cleavage"),
        (modified("R-102D2"), "cleavage"),
        (modified("1", "Cleavage"), "cleavage"),
        ({"ViewPosition": "CV"}, "cleavage"),
        (distances(660, 367), "magnification"),
        (distances(660, 440) | {"EstimatedRadiographicMagnificationFactor": 1}, "magnification"),
        (shared(XRayGeometrySequence=[item(**distances(700, 390))]), "magnification"),
        (VOLUME, "tomosynthesis"),
        (VOLUME | {"NumberOfFrames": 40}, r"tomosynthesis volume \(40 frames\)"),
        (region("72696002", "Knie"), "KNEE"),
        (region("T-11180", scheme="SRT"), "MANDIBLE"),
        (region("51185008") | {"Modality": "DX"}, "CHEST"),
        (region("7", "Knee", "99LOCAL"), "KNEE"),
        (shared(FrameAnatomySequence=[item(**region("72696002"))]), "KNEE"),
    ],
)
def test_refused(tags, reason):
    with pytest.raises(OutOfScopeError, match=reason):
        read(**tags)


@pytest.mark.parametrize(
    "tags",
    [
        typed(""),
        typed("POST_CONTRAST", "", "LOW_ENERGY"),
        typed("PRE_CONTRAST"),
        *({"QualityControlImage": said} for said in ("NO", "BOTH", "")),
        {"SeriesDescription": "L CC post biopsy clip", "StudyDescription": "Stereotactic biopsy"},
        {"SeriesDescription": "R CC CV"},
        *(distances(*pair) for pair in [(660, 660), (700, 677), (650, 550), (660, 0), (660, 63), (66, 640), ("", 600)]),
        {"XRay3DAcquisitionSequence": []},
        *(modified(each) for each in ("399011000", "442581004", "399197002")),
        region("76752008", "Brust") | {"Modality": "CR", "BodyPartExamined": "CHEST"},
        region("T-04000", scheme="SNM3"),
        region("51185008", "Chest"),
        region("72696002", scheme="99LOCAL"),
    ],
)
def test_a_standard_mammogram_is_read(tags):
    np.testing.assert_array_equal(read(**tags).pixels, PIXELS)


def test_every_view_of_the_standard_is_named_by_either_code():
    for view in codes.cid4014.concepts.values():
        if "specimen" not in view.meaning:
            both = view.value, snomed_mapping["SCT"][view.value]
            [name] = {read(ViewCodeSequence=code(each)).facts.view for each in both}
            assert name


@pytest.mark.parametrize(
    "tags",
    [
        typed("TOMOSYNTHESIS", "GENERATED_2D"),
        shared(XRay3DFrameTypeSequence=[item(FrameType=["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"])]),
    ],
)
def test_a_synthesized_image_may_say_how_it_was_acquired(tags):
    assert read(**VOLUME, **tags).facts.synthesized


@pytest.mark.parametrize(
    "tags",
    [region("76752008"), region("T-04030", "乳房", "SRT"), shared(FrameAnatomySequence=[item(**region("73056007"))])],
)
def test_a_code_alone_says_that_a_scan_is_of_the_breast(tags):
    assert read_as(make_dicom(PIXELS, Modality="US", **tags), ULTRASOUND).facts.names_the_breast


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        (region("10200004", "Leber"), "LIVER"),
        (region("69748006") | {"StudyDescription": "US BREAST"}, "THYROID"),
        (region("T-32000", scheme="SRT"), "HEART"),
        (region("69105007"), "CAROTID"),
        ({"QualityControlImage": "YES"}, "quality-control"),
    ],
)
def test_a_scan_of_something_else(tags, reason):
    with pytest.raises(OutOfScopeError, match=reason):
        read_as(make_dicom(PIXELS, Modality="US", **tags), ULTRASOUND)


@pytest.mark.parametrize(
    ("tags", "spacing"),
    [
        ({"NominalScannedPixelSpacing": [0.05, 0.04]}, (0.04, 0.05)),
        ({"NominalScannedPixelSpacing": [0.05, 0.05], "ImagerPixelSpacing": [0.1, 0.1]}, (0.1, 0.1)),
        (shared(FramePixelDataPropertiesSequence=[item(ImagerPixelSpacing=[0.07, 0.07])]), (0.07, 0.07)),
    ],
)
def test_spacing_at_the_film_or_detector_is_an_estimate(tags, spacing):
    facts = read(**tags).facts
    assert (facts.spacing, facts.spacing_estimated) == (spacing, True)
