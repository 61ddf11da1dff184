"""Small ONNX models, written out as PyTorch would export them."""

import numpy as np
import onnx
from onnx import numpy_helper

_BODY = """
<ir_version: 9, opset_import: ["": 17, "mine": 1]>
net (float[{shape}] input) => (float[N, ?] output) {{
    {turn}
    edges = Conv <pads = [1, 1, 1, 1]> (picture, kernel)
    {lit}
    squeezed = GlobalAveragePool(lit)
    gate = Sigmoid(squeezed)
    excited = Mul(lit, gate)
    mixed = Conv(excited, mix)
    pooled = GlobalAveragePool(mixed)
    flat = Flatten(pooled)
    logits = Gemm(flat, weights, bias)
    {ending}
}}
"""


def write_onnx(
    path,
    channels=1,
    first=True,
    side=32,
    ending="Identity(logits)",
    classes=(1,),
    batch="N",
    picked=None,
    lit="lit = Relu(edges)",
    **saving,
):
    """It scores the area of what is bright, which a phantom's star has less of than its round mass.

    Each of `classes` is that score's weight in one output.
    """
    shape = f"{batch}, {channels}, {side}, {side}" if first else f"{batch}, {side}, {side}, {channels}"
    turn = "picture = Identity(input)" if first else "picture = Transpose <perm = [0, 3, 1, 2]> (input)"
    pick = "Gather <axis = 1> (all, which)" if picked is not None else "Identity(all)"
    ending = f"all = {ending} which = Constant <value_int = {picked or 0}> () output = {pick}"
    model = onnx.parser.parse_model(_BODY.format(shape=shape, turn=turn, ending=ending, lit=lit))
    rng = np.random.default_rng(0)
    constants = {
        "kernel": rng.uniform(0.5, 1.5, (4, channels, 3, 3)) / 9 / channels,
        "mix": rng.uniform(0.5, 1.5, (4, 4, 1, 1)) / 4,
        "weights": -8 * np.outer(np.ones(4), classes),
        "bias": 3 * np.array(classes),
    }
    model.graph.initializer.extend(numpy_helper.from_array(np.float32(each), name) for name, each in constants.items())
    onnx.save(model, path, **saving)
    return path
