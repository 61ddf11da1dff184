"""docs/settings.md says what the stages' code says."""

from pathlib import Path

import pytest

from mammo_export.commands.settings_reference import settings_reference
from mammo_export.stages import STAGES

PAGE = Path(__file__).parents[2] / "docs/settings.md"


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == settings_reference(STAGES), (
        "run: python -m mammo_export.commands.settings_reference > docs/settings.md"
    )


@pytest.mark.parametrize("kind", STAGES)
def test_a_stage_and_each_of_its_settings_have_a_description(kind):
    assert STAGES[kind].__doc__
    assert [name for name, field in STAGES[kind].settings_class().model_fields.items() if not field.description] == []


def test_a_stage_is_shown_with_its_inputs_bounds_and_defaults():
    page = settings_reference({"split": STAGES["split"], "keep": STAGES["keep"]})
    assert "| `data` | the manifests' rows | yes |" in page
    assert "| `base` | the bundle to start from | no |" in page
    assert "| `held_out` | number, above 0, at most 1 | `0.2` |" in page
    assert '| `part` | `"scope"`, `"finder"`, `"features"`, `"selection"`, `"head"` | required |' in page
