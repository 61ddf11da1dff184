"""Label by `mammo-export query` or at random, with the known labels as the oracle: `active_learning.py MANIFEST OUT`.

Accuracy is of three classes, through the runtime, on a fifth of the training patients that is never in the pool.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from mammo_export.commands.main import main as mammo_export
from mammo_export.data.cases import CLASSES, Case, read_cases, write_manifest
from mammo_export.data.folds import patient_folds
from mammo_export.metrics.significance import analyse
from mammo_export.workspace.files import read_json, write_json
from mammo_infer import Model
from mammo_infer.inputs.manifest import read_manifest

SEEDS, FIRST_OF_A_CLASS, ROUNDS, BATCH = 5, 30, 3, 60
LABELS = [len(CLASSES) * FIRST_OF_A_CLASS + BATCH * each for each in range(ROUNDS + 1)]


def command(*words: object) -> None:
    mammo_export(list(map(str, words)), standalone_mode=False)


def train(labelled: list[Case], unseen: list[Case], recipe: Path, out: Path, *start: object) -> float:
    """It is skipped if it was done before."""
    if not (out / "accuracy.json").exists():
        write_manifest(manifest := out.with_suffix(".csv"), labelled)
        command("run", recipe, "--data", manifest, "--out", out, *start)
        model = Model.load(out / "bundle")
        said = [model.predict(case.image).probabilities for case in unseen]
        right = [max(each, key=each.__getitem__) == case.label for each, case in zip(said, unseen, strict=True) if each]
        write_json(out / "accuracy.json", float(np.mean(right)))
    return float(read_json(out / "accuracy.json"))


def most_uncertain(pool: list[Case], run: Path, out: Path) -> list[Case]:
    if not (out / "query.csv").exists():
        write_manifest(manifest := out.with_suffix(".csv"), [replace(case, box=None) for case in pool])
        command("query", run, "--pool", manifest, "-n", BATCH, "--out", out)
    asked = {str(row.image.resolve()) for row in read_manifest(out / "query.csv")}
    return [case for case in pool if case.image in asked]


def curves(pool: list[Case], unseen: list[Case], seed: int, out: Path) -> dict[str, list[float]]:
    recipe = out / f"{seed}.toml"
    recipe.write_text(f"extends = '{Path(__file__).resolve().with_name('rounds.toml')}'\nseed = {seed}\n")
    shuffled = [pool[index] for index in np.random.default_rng(seed).permutation(len(pool))]
    first = [case for name in CLASSES for case in [each for each in shuffled if each.label == name][:FIRST_OF_A_CLASS]]
    found = {}
    for way in ("entropy", "random"):
        labelled, run = list(first), out / f"{seed}-first"
        found[way] = [train(labelled, unseen, recipe, run)]
        for number in range(ROUNDS):
            left, following = [case for case in shuffled if case not in labelled], out / f"{seed}-{way}-{number}"
            labelled += left[:BATCH] if way == "random" else most_uncertain(left, run, out / f"{seed}-query-{number}")
            found[way].append(train(labelled, unseen, recipe, following, "--from", run))
            run = following
    return found


def main(manifest: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    cases = [replace(case, split=None) for case in read_cases([manifest]) if case.split != "test"]
    rows = patient_folds([case.patient for case in cases], np.array([case.malignant for case in cases]), 0)[0]
    pool, unseen = ([cases[row] for row in each] for each in rows)
    runs = [curves(pool, unseen, seed, out) for seed in range(SEEDS)]
    results = [
        analyse({way: np.array([run[way][step] for run in runs]) for way in runs[0]}) for step in range(len(LABELS))
    ]
    write_json(
        out / "results.json", {"unseen_images": len(unseen), **dict(zip(map(str, LABELS), results, strict=True))}
    )

    figure = Figure((4.6, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel="Labelled images", ylabel="Accuracy, three classes", xticks=LABELS)
    for way in runs[0]:
        mean, low, high = ([each["variants"][way][key] for each in results] for key in ("mean", "low", "high"))
        axes.plot(LABELS, mean, "o-", label=way.capitalize())
        axes.fill_between(LABELS, low, high, alpha=0.15)
    axes.legend(loc="lower right")
    figure.savefig(out / "curve.png", dpi=110)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
