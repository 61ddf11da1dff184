import pickle
import zipfile
from dataclasses import replace

import keras as keras3
import numpy as np
import pytest
from onnx_models import write_onnx

from mammo_export.int8 import export
from mammo_export.int8.float_graph import to_tflite
from mammo_export.int8.graph import Graph, Op
from mammo_export.int8.job import Job
from mammo_export.networks.framework import keras, tf
from mammo_export.outside.conversion import as_tflite
from mammo_export.outside.files import read_model
from mammo_export.outside.model import Usage
from mammo_export.workspace.errors import ModelError
from mammo_infer.engines.onnx import Engine
from mammo_models import bundles

USAGE = Usage((0.6,), (0.25,))
PICTURE = np.random.default_rng(0).uniform(0.3, 1, (32, 32)).astype(np.float32)
SCALED = (PICTURE - 0.6) / 0.25


def logit_of(model):
    return model.fed(model.usage.mean, model.usage.std, 1).logit(PICTURE)


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ({}, {}),
        ({"first": False, "batch": 1}, {}),
        ({"ending": "Sigmoid(logits)"}, {}),
        ({"classes": (-0.25, 0.75), "ending": "Softmax(logits)"}, {}),
        ({"classes": (1, 0)}, {"usage": Usage((0.6,), (0.25,), malignant=0)}),
        ({"classes": (1.5, 0.5), "ending": "Softmax(logits)", "picked": 0}, {}),
        ({"classes": (-0.5, 1), "ending": "Sigmoid(logits)"}, {}),
        ({"side": "S"}, {"size": (32, 32)}),
        ({"save_as_external_data": True, "size_threshold": 0}, {}),
    ],
)
def test_every_form_of_an_onnx_model_gives_its_logit(tmp_path, form, options):
    plain = Engine(write_onnx(tmp_path / "plain.onnx").read_bytes(), 1)(input=SCALED[None, None])["output"].item()
    model = read_model(write_onnx(tmp_path / "model.onnx", **form), **{"usage": USAGE} | options)
    assert logit_of(model) == pytest.approx(plain, abs=1e-4)


@pytest.mark.parametrize("first", [True, False])
def test_three_channels_convert_with_a_mean_for_each(tmp_path, first):
    usage = Usage((0.4, 0.5, 0.6), (0.2,))
    file = write_onnx(tmp_path / "model.onnx", 3, first)
    given = (PICTURE[None, ..., None] - np.float32(usage.mean)) / 0.2
    wanted = Engine(file.read_bytes(), 1)(input=np.moveaxis(given, -1, 1) if first else given)["output"].item()
    assert logit_of(as_tflite(read_model(file, usage))) == pytest.approx(wanted, abs=1e-4)


def test_a_spelled_out_gelu_a_padded_maximum_and_a_scalar_output_are_quantized(tmp_path):
    lit = """root = Constant <value_float = 1.4142135> () one = Constant <value_float = 1.0> ()
        half = Constant <value_float = 0.5> () a = Div(edges, root) b = Erf(a) c = Add(b, one) d = Mul(edges, c)
        e = Mul(d, half) f = Conv(e, mix)
        lit = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]> (f)"""
    file = write_onnx(tmp_path / "model.onnx", ending="Squeeze(logits)", batch=1, lit=lit)
    model = as_tflite(read_model(file, USAGE))
    assert {Op.GELU, Op.PADV2} <= set(map((graph := Graph(model.content)).kind, graph.ops))
    job = Job(Graph(model.content), lambda rng, count: {"pixels": rng.normal(0.2, 1, (count, 32, 32, 1))}, samples=16)
    in_int8 = replace(model, content=export.to_tflite(export.quantize(job, export.Int8Settings()).integer))
    assert logit_of(in_int8) == pytest.approx(logit_of(model), abs=0.1)


def keras_model(library, *middle, side=32):
    library.utils.set_random_seed(0)
    layers = library.layers
    top = [layers.Conv2D(4, 3, activation="relu"), layers.GlobalAveragePooling2D(), layers.Flatten()]
    return library.Sequential([library.Input((side, side, 1)), *middle, *top, layers.Dense(1, "sigmoid")])


@pytest.mark.filterwarnings("ignore:.*(HDF5|copy keyword|__array__)")
@pytest.mark.parametrize("library", [keras, keras3], ids=["keras 2", "keras 3"])
@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_keras_files_give_their_logit_and_never_run_their_own_code(tmp_path, library, name):
    model = keras_model(library, side=None)
    model.compile(loss="binary_crossentropy")
    model.save(tmp_path / name)
    chance = float(model(SCALED[None, ..., None])[0, 0])
    assert logit_of(read_model(tmp_path / name, USAGE, (32, 32))) == pytest.approx(
        np.log(chance / (1 - chance)), abs=1e-4
    )

    keras_model(library, library.layers.Lambda(lambda x: 2 * x)).save(tmp_path / name)
    with pytest.raises(ModelError, match=r"Python code of its own \(Lambda"):
        read_model(tmp_path / name, USAGE)


@pytest.mark.parametrize("half", [False, True])
def test_a_float_tflite_file_with_an_open_batch_gives_its_logit(tmp_path, half):
    model = keras_model(keras, keras.layers.Reshape((16, 64, 1)))
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [tf.function(lambda x: model(x)).get_concrete_function(tf.TensorSpec((None, 32, 32, 1)))]
    )
    if half:
        converter.optimizations, converter.target_spec.supported_types = [tf.lite.Optimize.DEFAULT], [tf.float16]
    (tmp_path / "model").write_bytes(converter.convert())
    chance = float(model(SCALED[None, ..., None])[0, 0])
    assert logit_of(read_model(tmp_path / "model", USAGE)) == pytest.approx(np.log(chance / (1 - chance)), abs=2e-3)


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("name", ["model.pt", "model.onnx", "model.keras"])
@pytest.mark.parametrize("zipped", [False, True])
def test_a_pickle_is_refused_unopened_under_any_name(tmp_path, name, zipped):
    (file := tmp_path / name).write_bytes(content := pickle.dumps(Marker(tmp_path / "opened")))
    if zipped:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("archive/data.pkl", content)
    with pytest.raises(ModelError, match=r"a pickle.*torch\.onnx\.export"):
        read_model(file, USAGE)
    assert not (tmp_path / "opened").exists()


@pytest.mark.parametrize(
    ("form", "usage", "cause"),
    [
        ({"ending": "mine.Wavelet(logits)"}, USAGE, "operator Wavelet"),
        ({"side": "S"}, USAGE, "--size"),
        ({"batch": 8}, USAGE, "batches of 8"),
        ({"channels": 2}, USAGE, "one channel or three"),
        ({"classes": (1, 0, 0)}, USAGE, "3 scores.*--malignant-class"),
        ({}, Usage((0, 0, 0), (1,)), "1 channel"),
        ({}, Usage(malignant=1), "at most 0"),
    ],
)
def test_what_is_wrong_with_a_model_is_named(tmp_path, form, usage, cause):
    with pytest.raises(ModelError, match=f"model.onnx: .*{cause}"):
        read_model(write_onnx(tmp_path / "model.onnx", **form), usage)


def test_a_standard_operator_that_tflite_lacks_is_named(tmp_path):
    with pytest.raises(ModelError, match="operator Acosh"):
        as_tflite(read_model(write_onnx(tmp_path / "model.onnx", ending="Acosh(logits)"), USAGE))


def test_damaged_quantized_and_incomplete_files_are_refused(tmp_path):
    whole = write_onnx(tmp_path / "whole.onnx").read_bytes()
    flat = to_tflite(tf.function(lambda x: x + 1).get_concrete_function(tf.TensorSpec((1, 8, 8, 1))))
    write_onnx(tmp_path / "apart.onnx", save_as_external_data=True, size_threshold=0, location="weights.data")
    (tmp_path / "weights.data").unlink()
    contents = {
        "not an ONNX": [b"", b"hello", whole[:200]],
        "damaged": [flat[:60], b"PK\3\4 cut short"],
        "quantized already": [(bundles()["mammogram"] / "scope.tflite").read_bytes()],
        "another file": [(tmp_path / "apart.onnx").read_bytes()],
    }
    for cause, some in contents.items():
        for content in some:
            (tmp_path / "model.onnx").write_bytes(content)
            with pytest.raises(ModelError, match=cause):
                read_model(tmp_path / "model.onnx", USAGE)
