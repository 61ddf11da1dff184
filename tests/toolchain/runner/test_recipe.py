import runpy
from pathlib import Path

import pytest

import mammo_models
from mammo_export.optimizers.table import OPTIMIZERS
from mammo_export.runner.recipe import check_recipe
from mammo_export.runner.recipe_files import Changes, read_recipe
from mammo_export.stages import STAGES
from mammo_export.workspace.contents import DraftBundle
from mammo_export.workspace.errors import RecipeError
from mammo_infer.parts.bundle import Bundle


def load_recipe(name):
    return check_recipe(read_recipe(name), name, STAGES)


@pytest.fixture
def extended(tmp_path):
    def load(text):
        (tmp_path / "r.toml").write_text('extends = "mammogram"\n' + text, encoding="utf-8-sig")
        return load_recipe(str(tmp_path / "r.toml"))

    return load


@pytest.mark.parametrize("name", mammo_models.recipes())
def test_shipped_recipes_end_in_verification(name):
    assert load_recipe(name).stages[-1].kind == "verify"


def test_the_shipped_bundle_came_from_todays_recipe():
    assert Bundle.open("mammogram").index.recipe == load_recipe("cbis-ddsm").to_dict()


def test_a_recipe_changes_only_what_it_names(extended):
    stages = extended('seed = 7\nwithout = ["teacher"]\n[stages.student]\nbackbone = "nasnet_mobile"').to_dict()[
        "stages"
    ]
    student = load_recipe("mammogram").to_dict()["stages"]["student"]
    del student["inputs"]["teacher"]
    assert stages["student"] == student | {"backbone": "nasnet_mobile", "seed": 7}
    assert "teacher" not in stages


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[stages.qat]\nepoch = 3", "stage 'qat': unknown setting `epoch`; the settings are seed, epochs"),
        ("[stages.student]\nepochs = -1", "`epochs`: Input should be greater than 0"),
        ('[stages.student]\nbackbone = "alexnet"', "use one of mobilenet_v2, "),
        ('[stages.student]\npatients = ["held-out"]', "'fit' or 'validation'"),
        ('[stages.views]\nsteps = [{ step = "blur" }]', "border, nlm, clahe"),
        ("[stages.stduent]\nepochs = 1", "stage 'stduent': `run` is one of"),
        ('[stages.views]\ninputs = { split = "qat" }', "circle"),
        ('[stages.views]\ninputs = ["splat"]', "'splat' is not a stage"),
        ('without = ["search"]', "stage 'refit': it needs a 'preprocessing' input, or a 'start'"),
        ('[stages.refit]\nbackbone = "vgg16"', "`backbone` comes from its 'start'"),
        ("[stages.student]\nfusion = [0, 20, 40, 20, 100, 20, 50]", "each layer needs a unit"),
        ("[stages.student]\npatients = []", "at least 1 item"),
        ("seed = -1", "`seed`"),
        ('without = ["qat"]', "stage 'head': wrong inputs: missing a required argument: 'network'"),
        ('without = ["tutor"]', "names no stage"),
        ("name = \n", "line 2"),
        ('[stages.qat]\ninputs.student = "finder"', "'finder' gives a float finder, which can't be its 'student'"),
        ("[stages.refit]\npatience = 3", "watches the validation patients"),
        ("[stages.search]\nsources = [0.5, 0.5, 0.5, 0.5]", "add up to 1"),
        ('[stages.preprocessing]\none_hot = { shapes = ["square"], margins = [] }', "unknown shape 'square'"),
        ("[stages.split]\nheld_out = 1", "`held_out` must be less than 1"),
        ("[modes.finetune]", "`modes.finetune`: Input should be 'fine-tune'"),
        ("[variants.a]\nstudent.epochs = 1", "unknown setting `variants.a.student`"),
        (
            '[stages.other]\nrun = "choose-preprocessing"\ninputs = ["views"]\n'
            '[stages.teacher]\ninputs = { views = "views", preprocessing = "other" }',
            "stage 'student': a teacher and its student must take the same",
        ),
    ],
)
def test_a_slip_is_caught_before_any_work(extended, text, message):
    with pytest.raises(RecipeError, match=message):
        extended(text)


def test_an_added_stage_runs_before_the_one_that_reads_it(extended):
    added = '[stages.tutor]\nrun = "train-classifier"\ninputs = ["views", "preprocessing"]\n'
    names = [stage.name for stage in extended(added + '[stages.refit]\ninputs.teacher = "tutor"').stages]
    assert names.index("search") < names.index("tutor") < names.index("refit")


def test_what_a_parent_leaves_out_stays_out(tmp_path):
    (tmp_path / "r.toml").write_text('extends = "lesion"\nwithout = ["teacher"]')
    assert not {"finder", "teacher"} & {stage.name for stage in load_recipe(str(tmp_path / "r.toml")).stages}


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[3].glob("benchmarks/studies/*/*.toml")), ids=str)
def test_every_variant_of_a_study_is_a_sound_recipe(path, monkeypatch):
    for name, build in runpy.run_path(str(path.parents[1] / "grey-wolf/rivals.py"))["RIVALS"].items():
        monkeypatch.setitem(OPTIMIZERS, name, build)
    written = read_recipe(str(path))
    for changes in written.variants.values() or [Changes()]:
        assert check_recipe(written.changed(changes), path.stem, STAGES).making(DraftBundle)
