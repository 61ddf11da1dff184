import numpy as np
import onnx
import pytest
from int8_networks import job_of, pictures, quantized

from mammo_export.networks.framework import layers
from mammo_infer.engines import litert
from mammo_infer.engines.onnx import Engine

GIVEN = pictures(64, 2, 3)


def one_cell_maps(x):
    x = layers.Conv2D(8, 2)(x)
    for _ in range(3):
        wide = layers.ReLU(6)(layers.Conv2D(16, 1)(x))
        x += layers.Conv2D(8, 1)(layers.ReLU(6)(layers.DepthwiseConv2D(3, padding="same")(wide)))
    return layers.Dense(1)(layers.Dense(8, "relu")(layers.Conv2D(8, 1)(x)[:, 0, 0]))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    job, folder = job_of(one_cell_maps, GIVEN), tmp_path_factory.mktemp("exported")
    quantized(job).write(folder, "net")
    return folder, litert.Engine(job.exact.to_bytes(), 1)(x=GIVEN)["y"]


def test_one_cell_maps_leave_no_idle_reshape(exported):
    graph = onnx.shape_inference.infer_shapes(onnx.load(exported[0] / "net.onnx")).graph
    shapes = {each.name: each.type for each in (*graph.input, *graph.value_info, *graph.output)}
    reshapes = [node for node in graph.node if node.op_type == "Reshape"]
    assert not [node for node in reshapes if shapes[node.input[0]] == shapes[node.output[0]]]


def test_the_float_copy_stores_every_int8_kernel_in_int8(exported):
    folder, wanted = exported
    stored = map(onnx.numpy_helper.to_array, onnx.load(folder / "net.onnx").graph.initializer)
    assert sorted(each.size for each in stored if each.dtype == np.int8) == [64, 64, 96, *[128] * 6, *[144] * 3]
    np.testing.assert_allclose(Engine((folder / "net.onnx").read_bytes(), 1)(x=GIVEN)["y"], wanted, atol=0.02)


def test_the_copy_for_tensorrt_is_symmetric_qdq_with_a_scale_for_each_channel(exported):
    folder, wanted = exported
    onnx.checker.check_model(model := onnx.load(folder / "accelerators/net.onnx"), full_check=True)
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    makers = {node.output[0]: node for node in model.graph.node}
    for node in (node for node in model.graph.node if node.op_type.endswith("uantizeLinear")):
        assert (stored[node.input[2]].dtype, stored[node.input[2]].any()) == (np.int8, False)
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    assert len(convolutions) == 11
    for source, kernel in (map(makers.get, node.input[:2]) for node in convolutions):
        assert source.op_type == kernel.op_type == "DequantizeLinear"
        assert stored[source.input[1]].shape == ()
        assert stored[kernel.input[1]].shape == stored[makers[kernel.input[0]].input[0]].shape[:1]
    np.testing.assert_allclose(Engine(model.SerializeToString(), 1)(x=GIVEN)["y"], wanted, atol=0.1 * wanted.std())
