"""The `mammo-export` command."""

from pathlib import Path

import click

from mammo_export.errors import reporting_errors
from mammo_export.importing.cli import importers

_manifest = click.Path(exists=True, dir_okay=False, path_type=Path)
_folder = click.Path(file_okay=False, path_type=Path)
_data = click.option(
    "--data", required=True, multiple=True, type=_manifest, metavar="MANIFEST...", help="One or more manifests."
)
# A click option takes one value, so the manifests after the first arrive as arguments.
_more_data = click.argument("more_data", nargs=-1, type=_manifest, metavar="")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mammo-edge")
def main() -> None:
    """Train, export and evaluate the bundles that mammo-infer runs."""


main.add_command(importers)


@main.command()
@click.argument("recipe")
@_data
@_more_data
@click.option("--out", required=True, type=_folder, help="The run's folder. Give it again to resume.")
def run(recipe: str, data: tuple[Path, ...], more_data: tuple[Path, ...], out: Path) -> None:
    """Run RECIPE, a shipped name or a TOML file, from manifests to a verified bundle in OUT/bundle."""
    with reporting_errors():
        from mammo_export.recipe import load_recipe
        from mammo_export.run import run_recipe

        loaded = load_recipe(recipe)
        run_recipe(loaded, [*data, *more_data], out)
    if any(stage.kind == "verify" for stage in loaded.stages):
        click.echo(f"Finished. The bundle is {out / 'bundle'}")
    else:
        click.echo(f"Finished. The recipe has no verify stage, so it made no bundle; its work is in {out / 'stages'}")


@main.command()
@click.argument("bundle")
@_data
@_more_data
@click.option("--out", required=True, type=_folder, help="Where to write results.json and report.html.")
@click.option("--record", metavar="TITLE", help="Also store the results in the bundle and its model card.")
def evaluate(bundle: str, data: tuple[Path, ...], more_data: tuple[Path, ...], out: Path, record: str | None) -> None:
    """Measure BUNDLE through the runtime, on the manifests' test rows, or on all rows if they have no split."""
    with reporting_errors():
        from mammo_export.evaluation.evaluate import evaluate_bundle

        click.echo(evaluate_bundle(bundle, [*data, *more_data], out, record))
