"""The commands of docs/walkthrough.md, with its spreadsheet and its recipe, lead to a bundle that runs."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import openpyxl
from dicoms import write_study_image
from phantoms import phantom

from mammo_infer import analyse

PAGE = (Path(__file__).parents[2] / "docs/walkthrough.md").read_text(encoding="utf-8")
PATIENTS = 60


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def write_clinic(folder):
    """The page's table, continued by taking its two rows in turn, and a drawn image for each row."""
    header, _, *examples = (row.strip("| ").split(" | ") for row in re.findall(r"^\|.*", PAGE, re.MULTILINE)[:4])
    rng, workbook = np.random.default_rng(0), openpyxl.Workbook()
    workbook.active.append(header)
    for number in range(PATIENTS):
        patient, (_, side, pathology) = f"P{number + 1:03}", examples[number % 2]
        workbook.active.append([patient, side, pathology])
        pixels, _ = phantom(rng, malignant=pathology != "Benign")
        tags = {"PatientID": patient, "ImageLaterality": side, "ViewPosition": "CC"}
        write_study_image(folder / "dicoms" / patient / "IM0001.dcm", pixels, **tags)
    workbook.save(folder / "labels.xlsx")


def wording(text):
    """Without what depends on the processor: figures, times, and so labels."""
    text = re.sub(r"(?i)suspicious|likely benign|no mass found", "LABEL", re.sub(r"Estimate: .*", "Estimate", text))
    return re.sub(r"\d+(\.\d+)?", "N", text)


def test_the_pages_commands_make_a_bundle_that_runs(tmp_path, command):
    write_clinic(tmp_path)
    (recipe,) = blocks("toml")
    (tmp_path / "short.toml").write_text(recipe)
    for block in blocks("console"):
        typed, *shown = block.replace("\\\n", "").splitlines()
        program, *arguments = shlex.split(typed.removeprefix("$ "))
        done = subprocess.run([command(program), *arguments], cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        for line in shown:
            assert wording(line.removesuffix("...")) in wording(done.stdout + done.stderr)

    result = analyse(tmp_path / "dicoms/P001/IM0001.dcm", model=tmp_path / "runs/ours/bundle")
    assert (result.status, result.model.name) == ("ok", "our-clinic")
    assert "Whole-image specificity" in (tmp_path / "runs/ours/report/report.html").read_text(encoding="utf-8")
