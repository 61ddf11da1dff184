"""`min_score` chooses what is listed, and nothing else."""

import pytest
from dicoms import write_study_image
from msgspec import structs

from mammo_infer.images.files import ImageFile
from mammo_infer.parts.calibration import Scale
from mammo_infer.reports.dicom.source import SourceImage
from mammo_infer.reports.dicom.structured import structured_report
from mammo_infer.reports.summary import Summary
from mammo_infer.reports.text import describe


def concluded(source, result):
    """The summary's text, and the values in the DICOM report's group for the whole image."""
    (summary := Summary()).add(result)
    whole = structured_report(source, result).ContentSequence[-1].ContentSequence[0]
    values = [each.value for each in whole.iterall() if each.keyword in ("CodeMeaning", "TextValue", "NumericValue")]
    return result.label, result.probability, result.probabilities, str(summary), values


@pytest.mark.parametrize(
    ("cut_off", "threshold", "label", "code"),
    [
        (1, 1, "no mass found", "without findings"),
        (0.01, 1, "likely benign", "with findings"),
        (0.01, 0, "suspicious", "with findings"),
        (1, 0, "suspicious", "with findings"),
    ],
)
def test_nothing_that_is_concluded_depends_on_it(model, breast, tmp_path, cut_off, threshold, label, code):
    path = write_study_image(tmp_path / "a.dcm", breast)
    source = SourceImage.read(ImageFile(path))
    calibration = structs.replace(model.masses.calibration, min_score=cut_off, image=Scale(threshold=threshold))
    results = [model.with_masses(calibration=calibration).predict(path, min_score=each) for each in (None, 0, 0.3, 1)]
    default, *others = (concluded(source, result) for result in results)
    assert others == [default] * 3
    assert default[0] == label
    assert any(str(value).startswith(label.capitalize()) for value in default[-1])
    assert f"All algorithms succeeded; {code}" in default[-1]
    assert (len(results[1].findings), len(results[3].findings)) == (10, 0)
    assert ("Not listed" in describe(results[3])) == bool(results[0].findings)
    assert "unlisted" not in results[3].to_dict()
