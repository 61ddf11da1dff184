"""The peak memory of a short run of every stage, on a manifest and on ten times its patients.

python -m benchmarks.training_memory MANIFEST
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from mammo_export.data.cases import Case, read_cases, write_manifest

# Small networks, so that what grows with the data would stand out, and as many steps at either size.
_RECIPE = """
extends = "mammogram"
without = ["teacher"]

[stages]
views.size = 384
scope = {{ size = 32, epochs = {epochs}, max_refused = 1 }}
finder = {{ height = 128, width = 96, patch = 64, teachers = [], time_share = 1, epochs = {epochs} }}
finder-int8.epochs = {few}
preprocessing = {{ size = 32, nlm = [2, 4], clahe = [] }}
student.epochs = {epochs}
search = {{ solutions = 2, generations = 0, copies = 2, epochs = {epochs} }}
refit.epochs = {epochs}
qat.epochs = {few}
verify = {{ min_correlation = -1, max_auc_drop = 1 }}
"""


def copied(case: Case, copy: int, folder: Path) -> Case:
    """With bytes added at the end, or the run would refuse one image under two patients."""
    image = folder / f"{copy}-{Path(case.image).name}"
    image.write_bytes(Path(case.image).read_bytes() + bytes(2 * copy))
    return replace(case, image=str(image), patient=f"{copy}-{case.patient}")


def peak_megabytes(cases: list[Case], times: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_manifest(folder / "data.csv", [copied(case, copy, folder) for copy in range(times) for case in cases])
        (folder / "recipe.toml").write_text(_RECIPE.format(epochs=1 / times, few=0.05 / times))
        command = [str(Path(sys.executable).with_name("mammo-export")), "run", "recipe.toml", "--data", "data.csv"]
        _, status, usage = os.wait4(subprocess.Popen([*command, "--out", "run"], cwd=folder).pid, 0)
    if status:
        sys.exit("the run failed")
    return usage.ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    training = [case for case in read_cases([Path(sys.argv[1])]) if case.split != "test"]
    for times in (1, 10):
        images = times * len({case.image for case in training})
        print(f"{images} images: {peak_megabytes(training, times):.0f} MB", flush=True)
