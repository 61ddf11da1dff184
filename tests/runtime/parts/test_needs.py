import pytest
from bundles import needing_descriptors
from msgspec.structs import replace

from mammo_infer import Model
from mammo_infer.analysis.board import check
from mammo_infer.parts.bundle import Bundle
from mammo_infer.parts.needs import with_stated_needs


@pytest.mark.parametrize("how", ["recipe", "lineage", []])
def test_a_model_that_needs_descriptors_refuses_to_guess(model, png, mass, tmp_path, how):
    needy = Model.load(needing_descriptors(tmp_path / "b", how))
    for request in ({}, {"roi": mass}, {"cropped": True}, {"roi": mass, "density": "C", "subtlety": 3}):
        result = needy.predict(png, **request)
        assert (result.status, result.probability) == ("refused", None)
        assert "--shape, --margins or --assessment" in result.reason
        assert ("--roi or --cropped" in result.reason) == (not request)
    assert needy.predict(png, mass, margins="spiculated") == model.predict(png, mass, margins="spiculated")
    assert needy.masses.needs_a_box


def test_it_needs_each_one_that_it_always_had(png, mass, tmp_path):
    needy = Model.load(needing_descriptors(tmp_path / "b", ["shape", "assessment"]))
    assert "give --shape and --assessment" in needy.predict(png, mass, shape="oval", margins="obscured").reason
    assert needy.predict(png, mass, shape="oval", assessment=0).status == "ok"


def test_its_stored_answers_are_still_checked(png, tmp_path, monkeypatch):
    monkeypatch.setattr(check, "_ROUNDS", 1)
    folder = needing_descriptors(tmp_path / "b", "recipe")
    assert check.check_board(Model.load(folder), str(folder), [png]).is_sound


def test_only_the_stages_behind_the_exported_classifier_count():
    index = Bundle.open("mammogram").index
    stages = index.recipe["stages"] | {"unused": {"run": "choose-preprocessing", "branches": "both"}}
    base = {"training": {"@base": {"base": {"feeding": {"branches": "both"}}}}}
    assert "needs" not in with_stated_needs(
        index.parts["features"], replace(index, recipe={"stages": stages}, results=base)
    )
