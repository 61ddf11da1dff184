from html import escape

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from mammo_export.bundles.card import model_card
from mammo_export.bundles.sealing import CARD_FILE
from mammo_infer.parts.bundle import Bundle
from mammo_models import bundles

MARKUP = "<script>a</script> | [b](c) ![d](e) *f* `g` &amp; {{ 7 * 7 }}\n# h"


def shipped_index(name="mammogram"):
    return Bundle.open(bundles()[name]).index


@pytest.mark.parametrize("name", bundles())
def test_a_shipped_card_is_what_its_index_renders(name):
    assert model_card(shipped_index(name)).encode() == (bundles()[name] / CARD_FILE).read_bytes()


def test_names_and_titles_stay_text():
    index = replace(shipped_index(), name=MARKUP, version=MARKUP)
    named = {"name": MARKUP, "version": MARKUP}
    results = next(iter(index.results["evaluations"].values())) | {"model": named}
    index.results.update(evaluations={MARKUP: results}, siblings={MARKUP: results})
    index.results["training"]["@base"] = {"base": named | {"data_notes": [], "trained_on_normals": False}}

    shown = MarkdownIt("commonmark").enable("table").render(model_card(index))  # which lets raw HTML through
    text = escape(MARKUP.replace("\n", " "))
    assert f"<h1>Model card: {text} {text}</h1>" in shown
    assert shown.count(f"<h3>{text}</h3>") == 2
    assert f"Measured on another bundle, {text} {text}." in shown
    assert f"Parts of it come from {text} {text}," in shown


@pytest.mark.parametrize(("folds", "held_out", "is_folded"), [(4, 0.2, True), (1, 0.2, False), (4, 1.0, False)])
def test_it_speaks_of_folds_only_if_the_split_dealt_them(folds, held_out, is_folded):
    index = shipped_index()
    split = next(stage for stage in index.recipe["stages"].values() if stage["run"] == "split")
    split.update(folds=folds, held_out=held_out)
    assert (f"{folds} more times, each without one fold" in model_card(index)) == is_folded


@pytest.mark.parametrize(
    ("name", "view", "judges_whole", "takes_descriptors"),
    [
        ("mammogram", "trimmed", False, True),
        ("mammogram", "whole", True, False),
        ("ultrasound", "scan", False, False),
        ("ultrasound", "whole-scan", True, False),
    ],
)
def test_its_limits_follow_the_modality_and_the_view(name, view, judges_whole, takes_descriptors):
    index = shipped_index(name)
    index.parts["view"]["kind"] = view
    index.parts["calibration"]["described_mass"] = index.parts["calibration"]["mass"]
    card = model_card(index)
    assert ("It judges the whole image" in card) == judges_whole
    assert ("Its data had no descriptors" in card) == ("for a described mass" in card) == takes_descriptors
    assert ("B-mode picture, and can't tell a breast" in card) == (name == "ultrasound")


def test_a_bundle_of_format_2_has_the_same_card():
    index = shipped_index()
    shared = {slot: spec for slot, spec in index.parts.items() if slot in ("view", "scope")}
    own = {slot: spec for slot, spec in index.parts.items() if slot not in shared}
    assert model_card(replace(index, format=2, parts=shared, tasks={"masses": own})) == model_card(index)
