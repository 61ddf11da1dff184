"""LightGBM's trees, through Treelite, as data and as shared libraries."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import treelite

from mammo_export.workspace.errors import ExportError
from mammo_export.workspace.files import read_json, write_json
from mammo_export.workspace.parts import read_part
from mammo_export.workspace.progress import say
from mammo_infer.engines.quiet import stderr_to
from mammo_infer.parts.heads.compiled import CompiledTrees, native_target
from mammo_infer.parts.heads.context import ContextHead
from mammo_infer.parts.heads.portable import PortableTrees
from mammo_infer.parts.heads.trees import TreeHead

FOLDS_FILE = "folds.json"
REPEATABLE = {"deterministic": True, "num_threads": 1, "verbosity": -1}
# glibc 2.17 is older than any system that runs LiteRT.
TARGETS = {"linux-x86_64": "x86_64-linux-gnu.2.17", "linux-aarch64": "aarch64-linux-gnu.2.17"}


def portable_trees(booster: lightgbm.Booster) -> list[Any]:
    """In the form that `PortableTrees` walks."""

    def nested(tree: dict[str, list[Any]], node: int) -> Any:
        if tree["cleft"][node] < 0:
            return tree["leaf_value"][node]
        children = (nested(tree, tree[side][node]) for side in ("cleft", "cright"))
        # A split of known from missing values is at infinity, which JSON can't hold.
        threshold = min(tree["threshold"][node], sys.float_info.max)
        return [tree["split_index"][node], threshold, bool(tree["default_left"][node]), *children]

    model = treelite.frontend.from_lightgbm(booster)
    fields = "cleft", "cright", "split_index", "threshold", "default_left", "leaf_value"
    accessors = map(model.get_tree_accessor, range(model.num_tree))
    return [nested({name: np.asarray(tree.get_field(name)).tolist() for name in fields}, 0) for tree in accessors]


def export_trees(booster: lightgbm.Booster, inputs: np.ndarray, out: Path, prefix: str = "") -> dict[str, str]:
    """Write the trees in every form, check those against LightGBM on `inputs`, and return the files' names by key."""
    write_json(out / f"{prefix}head.json", portable := portable_trees(booster))
    compiled = _compile_trees(booster, out, prefix)
    forms: list[Callable[[np.ndarray], float]] = [PortableTrees(portable)]
    forms += [CompiledTrees(out / name) for target, name in compiled.items() if target == native_target()]
    for trees in forms:
        if not np.allclose(
            [trees(row) for row in inputs], np.asarray(booster.predict(inputs, raw_score=True)), atol=1e-9
        ):
            raise ExportError(f"{type(trees).__name__} disagrees with LightGBM; install the versions in uv.lock")
    return {f"{prefix}trees": f"{prefix}head.json"} | {prefix + target: name for target, name in compiled.items()}


def _compile_trees(booster: lightgbm.Booster, out: Path, prefix: str) -> dict[str, str]:
    """Cross-compile with Zig, and return each target's file name."""
    if not find_spec("tl2cgen"):
        say("  tl2cgen has no build for this host, so the head ships as data only")
        return {}
    import tl2cgen

    files = {target: f"{prefix}head-{target}.so" for target in TARGETS}
    with tempfile.TemporaryDirectory() as folder:
        with stderr_to(), redirect_stdout(None):  # notices that don't concern the user
            tl2cgen.generate_c_code(treelite.frontend.from_lightgbm(booster), folder, params={})
        for target, triple in TARGETS.items():
            command = ["cc", "-target", triple, "-O2", "-shared", "-fPIC", "-s", "main.c", "-o", files[target]]
            done = subprocess.run(
                [sys.executable, "-m", "ziglang", *command], cwd=folder, capture_output=True, text=True, check=False
            )
            if done.returncode:
                raise ExportError(f"compiling the head for {target} failed:\n{done.stderr}")
            (out / files[target]).write_bytes(Path(folder, files[target]).read_bytes())
    return files


def tree_head(spec: dict[str, Any], trees: list[Any]) -> TreeHead:
    if spec["kind"] == ContextHead.kind:
        return ContextHead(PortableTrees(trees), spec["embedding"], 1, blends=spec["blends"])
    return TreeHead(PortableTrees(trees), spec["embedding"], spec["logit_weight"])


def cross_fitted_heads(folder: Path) -> dict[str, TreeHead]:
    """For each held-out patient, a head that was fitted without them."""
    if not (folder / FOLDS_FILE).exists():  # kept from a bundle whose patients are unknown
        return {}
    spec = read_part(folder).spec
    return {
        patient: tree_head(spec | fold, fold["trees"])
        for fold in read_json(folder / FOLDS_FILE)
        for patient in fold["patients"]
    }
