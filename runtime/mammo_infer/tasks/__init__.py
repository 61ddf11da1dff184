"""The table of tasks that a bundle may list."""

from pkgutil import resolve_name

from mammo_infer.domain.task import Task
from mammo_infer.engines import EngineChoice
from mammo_infer.parts.bundle import Bundle, too_new
from mammo_infer.parts.kinds import load_part
from mammo_infer.preprocess.view import ViewSpec

# A loader takes the task's view, its other parts by slot, and the engine.
TASKS = {
    "masses": "mammo_infer.tasks.masses:MassTask.load",
}


def load_task(bundle: Bundle, name: str, shared_view: ViewSpec, engine: EngineChoice) -> Task:
    """A task with no view of its own works on the shared one."""
    if name not in TASKS:
        raise too_new(bundle.folder, f"task {name!r}")
    parts = dict(bundle.task_parts[name])
    view = load_part(parts.pop("view"), engine) if "view" in parts else shared_view
    task: Task = resolve_name(TASKS[name])(view, parts, engine)
    return task
