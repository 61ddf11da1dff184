import json
from html import unescape

from mammo_export.evaluation.evaluate import evaluate_bundle
from mammo_export.evaluation.page import report_page
from mammo_export.workspace.contents import CURVE_FILE

MARKUP = '<script>"a" | [b](c) *d* &amp; {{ 7 * 7 }}'


def test_a_wrong_answers_caption_names_its_manifest_as_text(png, mass, tmp_path):
    box = ",".join(map(str, mass))
    captions = []
    for label in ("benign", "malignant"):  # the model is wrong about one of them
        manifest = tmp_path / "<script>&amp;.csv"
        manifest.write_text(f"image,patient,label,x,y,width,height\n{png},A,{label},{box}\n")
        evaluate_bundle("mammogram", [manifest], tmp_path, None)
        page = (tmp_path / "report.html").read_text()
        assert "<script" not in page
        captions += [line for line in page.splitlines() if "<figcaption>" in line]
    assert any("%: &lt;script&gt;&amp;amp;.csv" in caption for caption in captions)


def test_names_of_models_classifiers_and_stages_stay_text(tmp_path, monkeypatch):
    monkeypatch.setattr("mammo_export.evaluation.plots.learning_plot", lambda curve: "data:,")
    (tmp_path / CURVE_FILE).write_text(json.dumps([]))
    results = {
        "model": {"name": MARKUP, "version": MARKUP},
        "patients": 1,
        "images_not_analysed": 0,
        "masses": None,
        "images": None,
        "side_by_side": [{"name": MARKUP, "auc": {"image": None}, "megabytes": 1, "milliseconds": 1}],
    }
    page = report_page(results, {}, {}, [], [], {MARKUP: tmp_path})
    assert "<script" not in page
    shown = unescape(page)
    assert f"<title>Evaluation of {MARKUP} {MARKUP}</title>" in shown
    assert f"<h1>Evaluation of {MARKUP} {MARKUP}</h1>" in shown
    assert f"<td>{MARKUP}</td>" in shown
    assert f"<figcaption>Learning curve: {MARKUP}.</figcaption>" in shown
