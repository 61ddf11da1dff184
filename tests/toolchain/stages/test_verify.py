"""Verification, of bundles that were broken on purpose."""

import re
import shutil

import numpy as np
import onnx
import pytest

from mammo_export.bundles.sealing import seal
from mammo_export.evaluation.verification import Limits, faults, find_fault
from mammo_export.int8.graph import Graph
from mammo_export.stages.verify import verification_of
from mammo_export.workspace.opening import stages_behind
from mammo_infer.parts.bundle import Bundle


@pytest.fixture(scope="module")
def verification(run):
    folders = stages_behind(Bundle.open(run / "bundle"))
    return verification_of(folders["views"], folders["bundle"], folders["refit"], folders["finder"])


def with_bias(stem, output, shift):
    def spoil(bundle):
        graph = Graph((bundle / f"{stem}.tflite").read_bytes())
        bias = graph.makers()[graph.outputs[output]].inputs[2]
        graph.set_values(bias, graph.values(bias) + shift)
        (bundle / f"{stem}.tflite").write_bytes(graph.to_bytes())

    return spoil


def with_onnx_output(stem, output, operator, constant):
    def spoil(bundle):
        model = onnx.load(bundle / f"{stem}.onnx")
        next(node for node in model.graph.node if output in node.output).output[0] = "true"
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(constant), "constant"))
        model.graph.node.append(onnx.helper.make_node(operator, ["true", "constant"], [output]))
        onnx.save(model, bundle / f"{stem}.onnx")

    return spoil


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda bundle: None, None),
        # These three correlate perfectly with the float networks.
        (with_bias("classifier", "logit", 12), "probabilities that differ by .* between LiteRT and float"),
        (with_onnx_output("classifier", "logit", "Add", -12), "probabilities that differ by .* between ONNX and float"),
        (with_bias("finder", "boxes", [0, 0, 0.45, 0.45]), "search of whole images gives .* between LiteRT and float"),
        (with_onnx_output("finder", "heat", "Min", -2), "finder correlates .* on ONNX Runtime"),
        (with_onnx_output("classifier", "logit", "Mul", 0), "correlates 0.000"),
    ],
)
def test_a_broken_network_is_caught(run, verification, tmp_path, spoil, fault):
    bundle = shutil.copytree(run / "bundle", tmp_path / "bundle")
    index = Bundle.open(bundle).index
    spoil(bundle)
    seal(bundle, index)
    found = "\n".join(faults(verification.checks(bundle), Limits()))
    assert re.search(fault, found) if fault else not found, found


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({}, None),
        ({"mean_change": 0.031}, "probabilities"),
        ({"clear_labels_changed": 6}, "6 of 100 labels"),
        ({"boxes_lost": 6}, "6 of 50 boxes"),
        ({"count": 5, "clear_labels_changed": 1, "boxes": 5, "boxes_lost": 1}, None),
    ],
)
def test_the_rule_for_final_answers(changes, fault):
    answers = {"count": 100, "mean_change": 0.03, "clear_labels_changed": 5, "boxes": 50, "boxes_lost": 5} | changes
    found = find_fault({"answers": {"a and b": answers}}, Limits())
    assert fault in found if fault else found is None


@pytest.mark.parametrize(
    ("correlation", "change", "fault"),
    [
        (0.979, (0, -0.01, 0.01), "correlates"),
        (0.99, (-0.02, -0.03, -0.005), "loses 0.020 AUC"),
        (0.99, (-0.02, -0.05, 0.005), None),
        (0.99, (-0.005, -0.008, -0.001), None),
    ],
)
def test_the_rule_for_logits(correlation, change, fault):
    check = {
        "correlation": correlation,
        "onnx_correlation": 1,
        "float_auc": 0.8,
        "auc_change": dict(zip(("value", "low", "high"), change, strict=True)),
    }
    found = find_fault(check, Limits())
    assert fault in found if fault else found is None
