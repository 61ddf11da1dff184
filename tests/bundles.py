"""Altered copies of a bundle."""

import hashlib
import json
import shutil

from mammo_models import bundles


def rewrite_index(folder, index):
    """With a checksum that matches, as a faulty exporter would leave it."""
    old = hashlib.sha256((folder / "bundle.json").read_bytes()).hexdigest()
    (folder / "bundle.json").write_text(json.dumps(index))
    new = hashlib.sha256((folder / "bundle.json").read_bytes()).hexdigest()
    (folder / "SHA256SUMS").write_text((folder / "SHA256SUMS").read_text().replace(old, new))


def with_tasks(folder, **tasks):
    """Rewrite a bundle of format 1 in format 2, with more tasks."""
    index = json.loads((folder / "bundle.json").read_text())
    shared = {slot: index["parts"].pop(slot) for slot in ("view", "scope")}
    rewrite_index(folder, index | {"format": 2, "parts": shared, "tasks": {"masses": index["parts"], **tasks}})
    return folder


def needing_descriptors(folder, how):
    """A copy of the shipped bundle that needs these descriptors, or whose "recipe" or "lineage" says that it does."""
    shutil.copytree(bundles()["mammogram"], folder)
    index = json.loads((folder / "bundle.json").read_text())
    if how == "recipe":
        index["recipe"]["stages"]["preprocessing"]["branches"] = "both"
    elif how == "lineage":
        index["recipe"]["stages"] = {"qat": {"run": "keep", "inputs": {"base": "@base"}, "part": "features"}}
        base = {"name": "a", "version": "1", "data_notes": [], "trained_on_normals": False}
        index["results"]["training"]["@base"] = {"base": base | {"feeding": {"branches": "descriptors"}}}
    else:
        index["parts"]["features"]["needs"] = how
    rewrite_index(folder, index)
    return folder
