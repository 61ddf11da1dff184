"""The `mammo-export` command."""

from pathlib import Path

import click

from mammo_export.commands.errors import reporting_errors
from mammo_export.commands.explain import explain
from mammo_export.commands.importers import importers
from mammo_export.workspace.contents import NEGATIVES, PUBLISH

_manifest = click.Path(exists=True, dir_okay=False, path_type=Path)
_folder = click.Path(file_okay=False, path_type=Path)
_data = click.option(
    "--data", required=True, multiple=True, type=_manifest, metavar="MANIFEST...", help="One or more manifests."
)
# A click option takes one value, so the manifests after the first arrive as arguments.
_more_data = click.argument("more_data", nargs=-1, type=_manifest, metavar="")
_base = click.option(
    "--from", "base", metavar="BUNDLE", help="Fine-tune this: a shipped name, a bundle's folder or its run's."
)
_ray = click.option("--ray", metavar="ADDRESS", help="Share the work out on this Ray cluster: HOST:PORT, or auto.")
_TABLES = (".csv", ".tsv", ".txt", ".xlsx")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mammo-edge")
def main() -> None:
    """Train, export and evaluate the bundles that mammo-infer runs."""


main.add_command(importers)
main.add_command(explain)


def _recipes_and_manifests(words: tuple[str, ...], data: tuple[Path, ...]) -> tuple[list[str], list[Path]]:
    recipes = [word for word in words if not word.lower().endswith(_TABLES)]
    return recipes, [*data, *(_manifest(word) for word in words if word not in recipes)]


@main.command()
@click.argument("words", nargs=-1, metavar="[RECIPE]")
@_data
@click.option("--out", required=True, type=_folder, help="The run's folder. Give it again to resume.")
@_base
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
@_ray
def run(
    words: tuple[str, ...],
    data: tuple[Path, ...],
    out: Path,
    base: str | None,
    calibrate_only: bool,
    scope_only: bool,
    negatives: tuple[Path, ...],
    ray: str | None,
) -> None:
    """Run RECIPE, a shipped name or a TOML file, from manifests to a verified bundle in OUT/bundle.

    A manifest from `query` starts it from the bundle that asked. With that, --from, --calibrate-only or --scope-only,
    RECIPE may be left out.
    """
    recipes, manifests = _recipes_and_manifests(words, data)
    manifests += map(_manifest, recipes[1:])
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
        with claim(out) as work:
            launch([planned], [mode], work, ray)
            publish(planned.folders, work)
    if any((folder / PUBLISH / "bundle").is_dir() for folder in planned.folders.values()):
        click.echo(f"Finished. The bundle is {out / 'bundle'}")
    else:
        click.echo(f"Finished. The recipe has no verify stage, so it made no bundle; its work is in {out / 'stages'}")


@main.command()
@click.argument("bundle")
@_data
@_more_data
@click.option("--out", required=True, type=_folder, help="Where to write results.json and report.html.")
@click.option("--record", metavar="TITLE", help="Also store the results in the bundle and its model card.")
@click.option("--into", metavar="BUNDLE", help="Record them in this other bundle instead, as development figures.")
def evaluate(
    bundle: str, data: tuple[Path, ...], more_data: tuple[Path, ...], out: Path, record: str | None, into: str | None
) -> None:
    """Measure BUNDLE through the runtime, on the manifests' test rows, or on all rows if they have no split.

    BUNDLE is a shipped name, a bundle's folder or its run's.
    """
    if into and not record:
        raise click.UsageError("--into needs --record TITLE.")
    with reporting_errors():
        from mammo_export.evaluation.evaluate import evaluate_bundle

        click.echo(evaluate_bundle(bundle, [*data, *more_data], out, record, into))


@main.command()
@click.argument("words", nargs=-1, required=True, metavar="RECIPE...")
@_data
@click.option("--out", required=True, type=_folder, help="The comparison's folder. Give it again to resume.")
@click.option("--folds", type=click.IntRange(2, 100), help="Folds of patients.  [default: 5, unless --seeds is given]")
@click.option("--seeds", type=click.IntRange(1, 100), default=1, help="Runs of each fold, or else of one fold in five.")
@click.option("--figure", "figures", multiple=True, help="One to print, such as image.accuracy.  [default: each AUC]")
@_base
@_ray
def compare(
    words: tuple[str, ...],
    data: tuple[Path, ...],
    out: Path,
    folds: int | None,
    seeds: int,
    figures: tuple[str, ...],
    base: str | None,
    ray: str | None,
) -> None:
    """Run each RECIPE, or each of its [variants], on the same folds and seeds, and test their differences.

    The test patients take no part.
    """
    recipes, manifests = _recipes_and_manifests(words, data)
    if not recipes:
        raise click.UsageError("Missing argument 'RECIPE...'.")
    with reporting_errors():
        from mammo_export.comparing.compare import compare
        from mammo_export.runner.plan import StartingPoint

        click.echo(compare(recipes, manifests, out, folds, seeds, list(figures), StartingPoint(base), ray))


@main.command()
@click.argument("bundle")
@click.option("--pool", required=True, type=click.Path(exists=True, path_type=Path), help="A folder or a manifest.")
@click.option("-n", "count", type=click.IntRange(1, 1000), default=50, show_default=True, help="How many to ask for.")
@click.option("--out", type=_folder, default="query", show_default=True, help="A new or empty folder.")
@click.option("--labelled", multiple=True, type=_manifest, help="Skip its images, as well as those of BUNDLE's run.")
def query(bundle: str, pool: Path, count: int, out: Path, labelled: tuple[Path, ...]) -> None:
    """List the pool's images that BUNDLE is least sure of, in a manifest to label and a contact sheet.

    BUNDLE is a shipped name, a bundle's folder or its run's.
    """
    with reporting_errors():
        from mammo_export.querying.query import write_query

        click.echo(write_query(bundle, pool, count, out, list(labelled)))
