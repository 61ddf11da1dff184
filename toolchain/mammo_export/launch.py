"""Say what jobs will do and how long that will take, and then run them."""

from pathlib import Path

from mammo_export.estimate import estimate_time
from mammo_export.parallel import cluster
from mammo_export.run import Job, run_jobs
from mammo_export.stage import say
from mammo_infer.reports.text import printable


def launch(jobs: list[Job], modes: list[str], work: Path, ray: str | None) -> None:
    with cluster(ray, work):
        for job in jobs:
            job.store_sources(work)
            list(job.ready(work))  # notes what is finished
            for stage in job.remaining:
                stage.settings.download(set(stage.inputs))
        for line in (*modes, estimate_time(jobs) + (" The cluster will share that out." if ray else "")):
            say(printable(line))
        run_jobs(jobs, work)
