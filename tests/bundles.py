"""Altered copies of a bundle."""

import hashlib
import json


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
