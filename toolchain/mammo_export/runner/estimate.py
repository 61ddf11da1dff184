"""How long the remaining stages will take."""

from mammo_export.networks.devices import describe_devices
from mammo_export.runner.run import RecipeRun
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload


def estimate_time(runs: list[RecipeRun]) -> str:
    if not any(run.remaining for run in runs):
        return "Every stage is finished already."
    # Runs share the stages that have the same rows, settings and inputs.
    seconds: dict[tuple[int, str], float] = {}
    for run in runs:
        work = Workload.of(run.cases, run.base)
        seconds |= {(id(run.cases), _history(run, each)): each.seconds(work, run.expanded) for each in run.remaining}
    minutes = sum(seconds.values()) / 60
    length = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{max(round(minutes), 1)} min"
    return f"Estimate: about {length} for {len(seconds)} stages, on {describe_devices()}."


def _history(run: RecipeRun, stage: Stage) -> str:
    inputs = [run.folders.get(name) or _history(run, run.expanded[name]) for name in stage.inputs.values()]
    return str(hash(repr([stage.name, stage.settings, inputs])))
