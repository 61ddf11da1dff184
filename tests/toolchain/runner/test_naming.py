import pytest

from mammo_export.data.cases import read_cases
from mammo_export.runner.naming import bundle_name
from mammo_export.runner.plan import StartingPoint, plan
from mammo_export.runner.recipe_files import read_recipe
from mammo_export.stages import STAGES

ANEW, TUNED, RECALIBRATED = StartingPoint(), StartingPoint("mammogram"), StartingPoint(None, True)


@pytest.mark.parametrize(
    ("recipe", "start", "name"),
    [
        ("cbis-ddsm", ANEW, "mammogram"),
        ("busi-uclm", ANEW, "ultrasound"),
        ("mammogram", ANEW, "mammogram-custom"),
        ("ultrasound", ANEW, "ultrasound-custom"),
        ("lesion", ANEW, "lesion"),
        ("mammogram", TUNED, "mammogram-tuned"),
        ("cbis-ddsm", TUNED, "mammogram-tuned"),
        ("lesion", RECALIBRATED, "mammogram-recalibrated"),
        ("ultrasound", RECALIBRATED, "ultrasound-recalibrated"),
        ('extends = "cbis-ddsm"\nseed = 1', ANEW, "mammogram-custom"),
        ('extends = "mammogram"', TUNED, "mammogram-tuned"),
        ('extends = "mammogram"\nname = "ours"', TUNED, "ours"),
        ('extends = "mammogram"\nname = "lesion"', RECALIBRATED, "lesion"),
    ],
)
def test_a_bundle_is_not_named_like_a_shipped_one_or_its_base(recipe, start, name, manifest, tmp_path):
    if "=" in recipe:
        (tmp_path / "r.toml").write_text(recipe)
        recipe = str(tmp_path / "r.toml")
    run, _ = plan(read_recipe(recipe), "r", read_cases([manifest]), start, STAGES)
    assert run.recipe.to_dict()["name"] == name


def test_each_round_of_tuning_has_a_name_of_its_own():
    names = ["ours"]
    for _ in range(3):
        names.append(bundle_name(read_recipe("mammogram"), ["fine-tune", "breast-labels"], names[-1]))
    assert names == ["ours", "ours-tuned", "ours-tuned-2", "ours-tuned-3"]
