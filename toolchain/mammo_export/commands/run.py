"""The `run` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mammo_export.commands.errors import reporting_errors
from mammo_export.commands.options import (
    above_zero,
    base_option,
    data_option,
    feeding_options,
    folder_path,
    manifest_path,
    ray_option,
    recipes_and_manifests,
)
from mammo_export.workspace.contents import NEGATIVES, PUBLISH

if TYPE_CHECKING:
    from mammo_export.runner.run import RecipeRun


@click.command()
@click.argument("words", nargs=-1, metavar="[RECIPE]")
@data_option
@click.option("--out", required=True, type=folder_path, help="The run's folder. Give it again to resume.")
@base_option
@click.option(
    "--calibrate-only", is_flag=True, help="Keep its networks and head, and refit probabilities and thresholds."
)
@click.option("--scope-only", is_flag=True, help="Keep every part but the scope check, and train that anew.")
@click.option(
    "--negatives",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A folder or manifest of pictures that the scope check should refuse. Repeat it for each kind.",
)
@click.option(
    "--teacher",
    "teachers",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="MODEL",
    help="Distil from this ONNX, Keras or TFLite file, or a folder that `quantize` made. Repeat it for an ensemble.",
)
@feeding_options(required=False)
@click.option(
    "--budget-ms",
    type=float,
    callback=above_zero,
    metavar="T",
    help="Search for a student that classifies one mass in this time.",
)
@click.option(
    "--budget-mb", type=float, callback=above_zero, metavar="M", help="Search for a student of at most this size."
)
@click.option(
    "--board",
    type=manifest_path,
    metavar="PROFILE",
    help="What `mammo-infer --benchmark --json` printed on the board.  [default: this computer]",
)
@ray_option
def run(
    words: tuple[str, ...],
    data: tuple[Path, ...],
    out: Path,
    base: str | None,
    calibrate_only: bool,
    scope_only: bool,
    negatives: tuple[Path, ...],
    teachers: tuple[Path, ...],
    budget_ms: float | None,
    budget_mb: float | None,
    board: Path | None,
    ray: str | None,
    **feeding: Any,
) -> None:
    """Run RECIPE, a shipped name or a TOML file, from manifests to a verified bundle in OUT/bundle.

    A manifest from `query` starts it from the bundle that asked. With that, --from, --calibrate-only or --scope-only,
    RECIPE may be left out.
    """
    recipes, manifests = recipes_and_manifests(words, data)
    manifests += map(manifest_path, recipes[1:])
    if not teachers and (unused := [name for name, value in feeding.items() if value is not None]):
        raise click.UsageError(f"--{unused[0].replace('_', '-')} describes a --teacher.")
    if bool(feeding["mean"]) != bool(feeding["std"]):
        raise click.UsageError("Give both --mean and --std, or neither.")
    with reporting_errors():
        from mammo_export.data.cases import read_cases
        from mammo_export.data.negatives import read_negatives
        from mammo_export.querying.query import queried_from
        from mammo_export.runner.launch import launch
        from mammo_export.runner.plan import StartingPoint, plan
        from mammo_export.runner.recipe_files import read_recipe
        from mammo_export.stages import STAGES
        from mammo_export.workspace.publishing import publish
        from mammo_export.workspace.run_folder import claim

        start = StartingPoint(base or queried_from(manifests), calibrate_only, scope_only)
        if not (recipes or start.modes):
            raise click.UsageError("Missing argument 'RECIPE'.")
        recipe = recipes[0] if recipes else start.suitable_recipe()
        planned, mode = plan(read_recipe(recipe), recipe, read_cases(manifests), start, STAGES)
        if negatives and not planned.recipe.reads(NEGATIVES):
            raise click.UsageError("No stage of this run trains a scope check, so --negatives would not be used.")
        planned.negatives = read_negatives(list(negatives))
        if teachers:
            mode += _add_teachers(planned, teachers, **feeding)
        if budget_ms or budget_mb or board:
            mode += _add_budget(planned, budget_ms, budget_mb, board)
        with claim(out) as work:
            launch([planned], [mode], work, ray)
            publish(planned.folders, work)
    if any((folder / PUBLISH / "bundle").is_dir() for folder in planned.folders.values()):
        click.echo(f"Finished. The bundle is {out / 'bundle'}")
    else:
        click.echo(f"Finished. The recipe has no verify stage, so it made no bundle; its work is in {out / 'stages'}")


def _add_teachers(
    run: "RecipeRun", paths: tuple[Path, ...], size: tuple[int, int] | None, malignant_class: int | None, **usage: Any
) -> str:
    from mammo_export.outside.files import read_teacher
    from mammo_export.outside.model import Usage
    from mammo_export.stages.rewiring import with_teachers

    run.models = [read_teacher(path, Usage(**usage, malignant=malignant_class), size) for path in paths]
    run.recipe = with_teachers(run.recipe)
    return f" It distils from {', '.join(model.name for model in run.models)}, and trains no teacher of its own."


def _add_budget(run: "RecipeRun", milliseconds: float | None, megabytes: float | None, board: Path | None) -> str:
    from msgspec import to_builtins

    from mammo_export.networks.costs import read_profile
    from mammo_export.stages.rewiring import with_budget

    profile = read_profile(board) if board else None
    given = {"budget_ms": milliseconds, "budget_mb": megabytes, "board": to_builtins(profile)}
    run.recipe = with_budget(run.recipe, **{name: value for name, value in given.items() if value})
    threads = profile.threads if profile else 1
    return f" A search chooses the student, timed for LiteRT on {threads} thread(s) of the processor."
