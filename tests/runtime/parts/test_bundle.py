import hashlib
import json
import platform
import shutil
import sys

import numpy as np
import pytest
from bundles import rewrite_index

import mammo_models
from mammo_infer import Model
from mammo_infer.domain.errors import BundleError
from mammo_infer.parts.bundle import Bundle
from mammo_infer.parts.heads.compiled import CompiledTrees
from mammo_infer.parts.heads.portable import PortableTrees

SHIPPED = mammo_models.bundles()["mammogram"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="heads are compiled for Linux")


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "bundle")


def test_the_shipped_bundle_is_small_and_names_nobody():
    files = list(SHIPPED.iterdir())
    assert sum(file.stat().st_size for file in files if file.suffix != ".onnx") <= 8_000_000
    assert {file.suffix for file in files} == {"", ".json", ".md", ".onnx", ".so", ".tflite"}
    for file in files:
        for trace in (b"P_00", b"P_01", b"/tmp/", b"/home/", b"/root/", b"/work/"):
            assert trace not in file.read_bytes(), file


def test_the_shipped_bundle_applies_all_three_steps(model):
    assert [step["step"] for step in model.view.steps + model.masses.features.spec.steps] == ["border", "nlm", "clahe"]


def test_the_heads_are_built_for_both_processors():
    machine = {name: (SHIPPED / f"head-linux-{name}.so").read_bytes()[18] for name in ("x86_64", "aarch64")}
    assert machine == {"x86_64": 62, "aarch64": 183}  # ELF's e_machine


@on_linux
def test_native_code_runs_only_from_a_shipped_or_trusted_bundle(model, copy):
    assert isinstance(model.masses.head.trees, CompiledTrees)
    assert isinstance(Model.load(copy).masses.head.trees, PortableTrees)
    assert isinstance(Model.load(copy, trust_bundle=True).masses.head.trees, CompiledTrees)


def test_a_folder_named_like_the_shipped_bundle_is_not_trusted(copy, monkeypatch):
    monkeypatch.chdir(copy.rename(copy.with_name("mammogram")).parent)
    assert Bundle.open("mammogram").folder == SHIPPED
    assert not Bundle.open("./mammogram").trusted


def test_other_platforms_walk_the_trees(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    assert isinstance(Model.load().masses.head.trees, PortableTrees)


def test_trusted_or_not_the_answer_is_the_same(model, copy, png, mass):
    untrusted = Model.load(copy)
    assert untrusted.predict(png) == model.predict(png)
    assert untrusted.predict(png, mass, margins="spiculated") == model.predict(png, mass, margins="spiculated")
    rng = np.random.default_rng(0)
    rows = rng.normal(0.3, 1, (300, 36 + len(model.masses.head.embedding))).astype(np.float32).astype(float)
    rows[rng.random(rows.shape) < 0.1] = np.nan
    assert [untrusted.masses.head.trees(row) for row in rows] == pytest.approx(
        [model.masses.head.trees(row) for row in rows]
    )


@pytest.mark.parametrize("name", ["bundle.json", "SHA256SUMS", "classifier.tflite", "finder.tflite", "head.json"])
@pytest.mark.parametrize("damage", ["missing", "truncated", "flipped"])
def test_damage_is_named(copy, name, damage):
    content = bytearray((copy / name).read_bytes())
    content[3] ^= 1
    (copy / name).unlink()
    if damage != "missing":
        (copy / name).write_bytes(content if damage == "flipped" else content[: len(content) // 3])
    with pytest.raises(BundleError, match=r"damaged bundle|neither a folder with a bundle\.json"):
        Model.load(copy)


@on_linux
def test_a_changed_library_is_never_loaded(copy):
    for library in copy.glob("*.so"):
        library.write_bytes(library.read_bytes() + b"\0")
    with pytest.raises(BundleError, match="checksum"):
        Model.load(copy, trust_bundle=True)


def test_a_newer_format_or_part_asks_for_an_upgrade(copy):
    index = json.loads((copy / "bundle.json").read_text())
    (copy / "bundle.json").write_text(json.dumps(index | {"format": 3}))
    with pytest.raises(BundleError, match=r"format 3 is newer.*upgrade"):
        Model.load(copy)
    shutil.copy(SHIPPED / "bundle.json", copy)
    index["parts"]["head"]["kind"] = "forest"
    rewrite_index(copy, index)
    with pytest.raises(BundleError, match="no head of kind 'forest'; upgrade"):
        Model.load(copy)


def test_a_part_cannot_name_a_file_outside_the_bundle(copy):
    index = json.loads((copy / "bundle.json").read_text())
    index["parts"]["head"]["files"]["trees"] = "../head.json"
    rewrite_index(copy, index)
    digest = hashlib.sha256((copy / "head.json").read_bytes()).hexdigest()
    shutil.copy(copy / "head.json", copy.parent)
    with (copy / "SHA256SUMS").open("a") as listing:
        listing.write(f"{digest}  ../head.json\n")
    with pytest.raises(BundleError, match="no checksum"):
        Model.load(copy)


def test_an_oversized_bundle_is_refused_unread(copy):
    with (copy / "classifier.tflite").open("r+b") as file:
        file.truncate(10**9)
    with pytest.raises(BundleError, match="limit of 500 MB"):
        Model.load(copy)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("version", 2, "`version`: Expected `str`"),
        ("parts.view.size", "large", "`parts.view.size`: Expected `int`, got `str`"),
        ("parts.view.size", 10**6, "`parts.view.size`: out of range"),
        ("parts.view", None, "`parts`: every task shares a `view`"),
        ("parts.finder.height", None, "`parts.finder`: Object missing required field `height`"),
        ("parts.finder.kind", None, "`parts.finder`: Object missing required field `kind`"),
        ("parts.finder.files.tflite", None, "`parts.finder.files`: missing `tflite`"),
        ("parts.features", None, "`features`: no mass can be judged"),
        ("parts.features.patch.tilt", 3, "`parts.features.patch`: Object contains unknown field `tilt`"),
        ("parts.calibration.image.threshold", 1.5, "`parts.calibration.image.threshold`: Expected `float` <= 1"),
        ("format", 2, "`tasks`"),
        ("modality", "mri", "no modality 'mri'; upgrade"),
    ],
)
def test_a_wrong_field_is_named(copy, path, value, message):
    node = index = json.loads((copy / "bundle.json").read_text())
    *parents, key = path.split(".")
    for parent in parents:
        node = node[parent]
    node.pop(key) if value is None else node.update({key: value})
    rewrite_index(copy, index)
    with pytest.raises(BundleError, match=message):
        Model.load(copy)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_a_mutated_index_gives_a_sound_result_or_a_bundle_error(copy, png):
    original = (copy / "bundle.json").read_text()
    rng, refused = np.random.default_rng(0), 0
    junk = [None, -1, 0, 10**9, float("nan"), "x", [], {}, True]
    for _ in range(150):
        index = json.loads(original)
        candidates = [*places(index["parts"]), *((index, key) for key in index)]
        node, key = candidates[rng.integers(len(candidates))]
        node[key] = junk[rng.integers(len(junk))]
        rewrite_index(copy, index)
        try:
            result = Model.load(copy).predict(png)
        except BundleError:
            refused += 1
        else:
            assert result.status == "refused" or (0 <= result.probability <= 1 and 0 <= result.threshold <= 1)
    assert refused > 50
