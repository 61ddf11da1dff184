import csv
import json
import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from dicoms import SECRETS, write_dicom

from mammo_infer import Result, combine_views
from mammo_infer.reports.text import percent


@pytest.fixture
def clinic(tmp_path, breasts):
    """A folder as a clinic exports it."""
    folder = tmp_path / "clinic export"
    write_dicom(folder / "a/IM1", breasts[0], ImageLaterality="L", ViewPosition="CC")
    write_dicom(folder / "a/IM2", breasts[1], ImageLaterality="L", PresentationIntentType="FOR PROCESSING")
    cut = write_dicom(folder / "a/IM3", breasts[2], ImageLaterality="R")
    cut.write_bytes(cut.read_bytes()[:5000])
    write_dicom(folder / "b/IM1", breasts[4], ImageLaterality="R", StudyInstanceUID="1.2.3")
    (folder / "b/IM2").touch()
    for stray in ("notes.txt", "Thumbs.db", "a/._IM1"):
        (folder / stray).write_text("not an image")
    return folder


def test_the_main_job_needs_no_option(infer):
    done = infer("--sample")
    assert (done.returncode, done.stderr) == (0, "")
    for words in ("Whole image:", "not a medical device", "calcifications", "of the masses were malignant"):
        assert words in done.stdout


def test_json_is_the_python_result(infer, model, png, mass):
    assert infer(png, "--json").results == [model.predict(png).to_dict()]
    [result] = infer(
        png, "--json", "--roi", ",".join(map(str, mass)), "--margins", "ill-defined", "--density", "C"
    ).results
    assert result["probability"] == model.predict(png, mass, margins="ILL_DEFINED", density=3).probability
    assert result["findings"] == [
        {"box": list(mass), "score": None, "probability": result["probability"], "label": result["label"]}
    ]


def test_one_bad_file_never_stops_a_folder(infer, clinic):
    done = infer(clinic, "--json")
    assert done.returncode == 1
    assert [result["status"] for result in done.results] == ["ok", "refused", "error", "ok", "error"]
    assert [("probability" in result) for result in done.results] == [True, False, False, True, False]
    assert "Skipped 3 file(s)" in done.stderr


def test_threads_change_neither_the_results_nor_their_order(infer, clinic):
    assert infer(clinic, clinic, "--threads", 3).stdout == infer(clinic, clinic, "--threads", 1).stdout


def test_the_provider_is_printed_and_a_missing_one_is_an_error(infer, png):
    done = infer(png, "--json", "--engine", "onnx", "--provider", "cpu")
    assert done.results[0]["status"] == "ok"
    assert "Running on ONNX Runtime with CPUExecutionProvider" in done.stderr
    done = infer(png, "--engine", "onnx", "--provider", "TensorRT", "--provider", "cpu")
    assert (done.returncode, done.stdout) == (2, "")
    assert "has no provider 'TensorRT'" in done.stderr


def test_a_folder_ends_with_a_summary_by_study_and_breast(infer, clinic):
    first, second = infer(clinic).stdout.split("Summary by study and breast")[1].split("Study 2")
    assert "left breast: " in first
    assert "1 more NOT ANALYSED" in first
    assert "right breast: NOT ANALYSED" in first
    assert "right breast: " in second
    assert "1 refused, 2 unreadable" in second


def test_the_summary_combines_the_two_views_of_a_breast_whose_side_is_tagged(infer, model, breasts, tmp_path):
    files = {
        (side, view): write_dicom(tmp_path / f"{side}{view}.dcm", pixels, ImageLaterality=side, ViewPosition=view)
        for side, views in (("L", ("CC", "MLO")), ("R", ("CC",)), ("", ("CC", "MLO")))
        for view, pixels in zip(views, breasts, strict=False)
    }
    both = combine_views(model.predict(files["L", view]) for view in ("CC", "MLO"))
    [line] = [line for line in infer(tmp_path).stdout.splitlines() if "together" in line]
    assert line.strip().startswith("left breast")
    assert line.endswith(f"{percent(both)} from CC and MLO together")


@pytest.mark.parametrize(
    ("chances", "both"),
    [
        ([("CC", 0.9), ("MLO", 0.5)], 0.75),
        ([("CC", 0.2), ("MLO", 0.5), ("CC", 0.9), ("XCCL", 0.99)], 0.75),
        ([("CC", 1.0), ("MLO", 0.0)], 0.5),
        ([("CC", 0.9), ("CC", 0.5), ("MLO", None)], None),
    ],
)
def test_two_views_meet_halfway_in_log_odds(chances, both):
    assert combine_views(Result("", "ok", view=view, probability=chance) for view, chance in chances) == both


def test_no_output_holds_anything_that_identifies_the_patient(infer, model, clinic, tmp_path):
    with pytest.warns(UserWarning, match="Invalid value|exceeds"):
        write_dicom(clinic / "odd", np.eye(64, dtype=np.uint8), Modality="Secretname^Jane born 19510203")
    runs = infer(clinic, "--csv", tmp_path / "out/r.csv", "--overlay", tmp_path / "out"), infer(clinic, "--json")
    everything = "".join(done.stdout + done.stderr for done in runs) + repr(model.predict(clinic / "a/IM1"))
    everything += "".join(file.name + file.read_text("latin-1") for file in (tmp_path / "out").iterdir())
    for secret in ("Secretname", *SECRETS.values()):
        assert secret.lower() not in everything.lower()


def test_a_manifest_gives_a_result_for_each_row_in_order(infer, model, png, mass, tmp_path):
    box = ";".join(map(str, mass))
    (tmp_path / "m.csv").write_text(
        f"image;x;y;width;height;shape;site\n{png};{box};round;north\n{png};;;;;oval;south\n{png};{box};cube;\nlost.png\n"
    )
    given, searched, bad, lost = infer(tmp_path / "m.csv", "--json").results
    assert given["probability"] == model.predict(png, mass, shape="round").probability
    assert given["columns"]["site"] == "north"
    assert searched["probability"] == model.predict(png).probability
    assert "descriptors were not used" in searched["notes"][0]
    assert "row 4: unknown shape 'cube'" in bad["reason"]
    assert (lost["status"], lost["reason"]) == ("error", "no such file or directory")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--roi", "1,2,3"],
        ["--roi", "1,2,nan,4"],
        ["--roi", "1,2,30,40", "--cropped"],
        ["--shape", "round"],
        ["--cropped", "--density", "9"],
        ["--min-score", "-1"],
        ["--model", "nowhere"],
        ["--provider", "cpu"],
        ["--benchmark", "--cropped"],
    ],
)
def test_bad_usage(infer, png, arguments):
    done = infer(png, *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_help_imports_no_heavy_library_and_a_run_no_training_library(png):
    def imported(argument):
        script = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
        script += "from mammo_infer.commands.infer import main; main()"
        return set(
            subprocess.check_output([sys.executable, "-c", script, argument], text=True).splitlines()[-1].split()
        )

    assert not imported("--help") & {"numpy", "cv2", "pydicom", "ai_edge_litert"}
    assert not imported(str(png)) & {"tensorflow", "lightgbm", "treelite", "scipy", "pandas", "mammo_export"}


def test_the_table_keeps_text_as_text(infer, model, png, tmp_path):
    shutil.copy(png, tmp_path / "=1+1.png")
    (tmp_path / "m.csv").write_text("image,label,@note,depth\n=1+1.png,benign,=SUM(A1),-5\n")
    infer("m.csv", "--csv", "r.csv", cwd=tmp_path)
    [row] = csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines())
    assert (row["path"], row["'@note"], row["depth"], row["manifest_label"]) == (
        "'=1+1.png",
        "'=SUM(A1)",
        "-5",
        "benign",
    )
    assert float(row["probability"]) == model.predict(png).probability


def test_a_file_name_cannot_drive_the_terminal(infer, tmp_path):
    assert "\\x1b[2J\\nx.dcm" in infer(tmp_path / "\x1b[2J\nx.dcm").stdout


def test_an_overlay_marks_the_mass(infer, png, breast, mass, tmp_path):
    [result] = infer(png, "--json", "--min-score", "0", "--overlay", tmp_path).results
    picture = cv2.imread(result["overlay"]).astype(int)
    assert picture.shape[1] == breast.shape[1]
    x, y = map(int, mass.centre)
    assert np.ptp(picture[y, x]) == 0
    assert np.ptp(picture[mass.y + mass.height, x]) > 100  # the box


def test_overlays_never_replace_an_input_or_each_other(infer, clinic):
    before = {path: path.read_bytes() for path in clinic.rglob("*") if path.is_file()}
    for inputs in ([clinic / "a/IM1"], [clinic / "b/IM1"], [clinic]):
        results = infer(*inputs, "--json", "--overlay", clinic).results
    assert len(results) == 5
    assert len(list(clinic.glob("*.overlay.png"))) == 2
    assert all(path.read_bytes() == content for path, content in before.items())


def test_the_table_replaces_only_an_earlier_table(infer, png, tmp_path):
    manifest, image, table = tmp_path / "m.csv", shutil.copy(png, tmp_path), tmp_path / "r.csv"
    manifest.write_text(f"image\n{png}\n")
    assert infer(manifest, "--csv", manifest).returncode == 2
    assert infer("--csv", image, png).returncode == 2
    assert (manifest.read_text(), os.path.getsize(image)) == (f"image\n{png}\n", png.stat().st_size)
    assert [infer(png, "--csv", table).returncode for _ in range(2)] == [0, 0]
    assert infer(table, "--csv", table).returncode == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar_and_the_json_stays_clean(command, png):
    import pty

    screen, terminal = pty.openpty()
    environment = os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"}
    printed = subprocess.check_output([command(), png, png, "--json"], stderr=terminal, env=environment)
    assert [json.loads(line)["status"] for line in printed.splitlines()] == ["ok", "ok"]
    assert b"/2 [" in os.read(screen, 10000)
