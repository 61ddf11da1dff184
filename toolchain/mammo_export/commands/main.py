"""The `mammo-export` command."""

from pathlib import Path

import click

import mammo_models
from mammo_export.commands.errors import reporting_errors
from mammo_export.commands.explain import explain
from mammo_export.commands.importers import importers
from mammo_export.commands.options import (
    base_option,
    data_option,
    folder_path,
    manifest_path,
    more_data_argument,
    ray_option,
    recipes_and_manifests,
)
from mammo_export.commands.quantize import quantize
from mammo_export.commands.run import run


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mammo-edge")
def main() -> None:
    """Train, export and evaluate the bundles that mammo-infer runs."""


main.add_command(run)
main.add_command(importers)
main.add_command(explain)
main.add_command(quantize)


@main.command()
@click.argument("bundle")
@data_option
@more_data_argument
@click.option(
    "--out", required=True, type=folder_path, help="Where to write results.json, report.html and answers.csv."
)
@click.option("--group-by", multiple=True, metavar="COLUMN", help="Also give figures for each value of this column.")
@click.option("--record", metavar="TITLE", help="Also store the results in the bundle and its model card.")
@click.option("--into", metavar="BUNDLE", help="Record them in this other bundle instead, as development figures.")
def evaluate(
    bundle: str,
    data: tuple[Path, ...],
    more_data: tuple[Path, ...],
    out: Path,
    group_by: tuple[str, ...],
    record: str | None,
    into: str | None,
) -> None:
    """Measure BUNDLE through the runtime, on the manifests' test rows, or on all rows if they have no split.

    BUNDLE is a shipped name, a bundle's folder or its run's.
    """
    if into and not record:
        raise click.UsageError("--into needs --record TITLE.")
    with reporting_errors():
        from mammo_export.evaluation.evaluate import evaluate_bundle

        click.echo(evaluate_bundle(bundle, [*data, *more_data], out, record, into, group_by))


@main.command()
@click.argument("words", nargs=-1, required=True, metavar="RECIPE...|BUNDLE...")
@data_option
@click.option("--out", required=True, type=folder_path, help="The comparison's folder. Give it again to resume.")
@click.option("--folds", type=click.IntRange(2, 100), help="Folds of patients.  [default: 5, unless --seeds is given]")
@click.option("--seeds", type=click.IntRange(1, 100), default=1, help="Runs of each fold, or else of one fold in five.")
@click.option("--figure", "figures", multiple=True, help="One to print, such as image.accuracy.  [default: each AUC]")
@base_option
@ray_option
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

    The test patients take no part. If a folder is among them, they are finished bundles instead, and are measured on
    the same test patients.
    """
    recipes, manifests = recipes_and_manifests(words, data)
    if not recipes:
        raise click.UsageError("Missing argument 'RECIPE...'.")
    if any(Path(word).is_dir() and word not in mammo_models.recipes() for word in recipes):
        if folds or seeds > 1 or base or ray:
            raise click.UsageError("--folds, --seeds, --from and --ray are for recipes, not for finished bundles.")
        with reporting_errors():
            from mammo_export.comparing.bundles import compare_bundles

            click.echo(compare_bundles(recipes, manifests, out, list(figures)))
        return
    with reporting_errors():
        from mammo_export.comparing.compare import compare
        from mammo_export.runner.plan import StartingPoint

        click.echo(compare(recipes, manifests, out, folds, seeds, list(figures), StartingPoint(base), ray))


@main.command()
@click.argument("bundle")
@click.option("--pool", required=True, type=click.Path(exists=True, path_type=Path), help="A folder or a manifest.")
@click.option("-n", "count", type=click.IntRange(1, 1000), default=50, show_default=True, help="How many to ask for.")
@click.option("--out", type=folder_path, default="query", show_default=True, help="A new or empty folder.")
@click.option(
    "--labelled", multiple=True, type=manifest_path, help="Skip its images, as well as those of BUNDLE's run."
)
def query(bundle: str, pool: Path, count: int, out: Path, labelled: tuple[Path, ...]) -> None:
    """List the pool's images that BUNDLE is least sure of, in a manifest to label and a contact sheet.

    BUNDLE is a shipped name, a bundle's folder or its run's.
    """
    with reporting_errors():
        from mammo_export.querying.query import write_query

        click.echo(write_query(bundle, pool, count, out, list(labelled)))
