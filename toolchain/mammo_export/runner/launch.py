"""Say what runs will do and how long that will take, and then run them."""

from pathlib import Path

from mammo_export.runner.estimate import estimate_time
from mammo_export.runner.migration import migrate
from mammo_export.runner.run import RecipeRun, run_stages
from mammo_export.workspace.parallel import cluster
from mammo_export.workspace.progress import say
from mammo_infer.domain.text import printable


def launch(runs: list[RecipeRun], modes: list[str], work: Path, ray: str | None) -> None:
    migrate(work)
    with cluster(ray, work):
        for run in runs:
            run.store_sources(work)
            list(run.ready(work))  # notes what is finished
            for stage in run.remaining:
                stage.download()
        for line in (*modes, estimate_time(runs) + (" The cluster will share that out." if ray else "")):
            say(printable(line))
        run_stages(runs, work)
