import pytest
from jinja2 import UndefinedError

from mammo_export.templates.environment import render


def test_a_missing_value_is_an_error_and_not_a_gap():
    with pytest.raises(UndefinedError, match="patients"):
        render("evaluation/summary.md.j2", results={"masses": None, "images": None, "images_not_analysed": 0})
