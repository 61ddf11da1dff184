import numpy as np
import pytest

from mammo_export.int8.convert import export_network
from mammo_export.int8.graph import Graph, Op, runs_whole_in_xnnpack
from mammo_export.int8.qat import quantization_aware
from mammo_export.networks.backbones import BACKBONES, build_backbone
from mammo_export.networks.classifier import Classifier, Fusion, FusionShape
from mammo_export.networks.framework import keras, layers, tf
from mammo_export.training.finder_batches import target_maps
from mammo_export.training.objective import distillation_loss
from mammo_infer import Box
from mammo_infer.domain.descriptors import ENCODED_WIDTH
from mammo_infer.engines import litert, onnx
from mammo_infer.parts.finder import read_peaks

# As published, less the 1000-class top and two of the first layer's three colours.
TRAINABLE_WEIGHTS = {
    "mobilenet_v2": 2_223_872 - 576,
    "nasnet_mobile": 4_232_978 - 576,
    "densenet121": 6_953_856 - 6272,
    "resnet50": 23_508_032 - 6272,
    "vgg16": 14_714_688 - 1152,
    "inception_v3": 21_785_568 - 576,
    "vgg19": 20_024_384 - 1152,
    "xception": 20_806_952 - 576,
    "mobilenet_v2_short": 1_337_792 - 576,
    "efficientnet_b0": 4_007_548 - 576,
    "efficientnet_b1": 6_513_184 - 576,
    "efficientnet_b2": 7_700_994 - 576,
    "efficientnet_b3": 10_696_232 - 720,
    "efficientnet_b4": 17_548_616 - 864,
    "efficientnet_b5": 28_340_784 - 864,
    "efficientnet_b6": 40_735_704 - 1008,
    "efficientnet_b7": 63_786_960 - 1152,
}


@pytest.mark.parametrize(
    "name", [name for name, backbone in BACKBONES.items() if backbone.load_imagenet and backbone.quantizable]
)
def test_backbones_have_their_published_size(name):
    weights = build_backbone(name, 32, pretrained=False).trainable_weights
    assert sum(np.prod(weight.shape) for weight in weights) == TRAINABLE_WEIGHTS[name]


def test_dinov2_has_its_published_size():
    backbone = build_backbone("dinov2_small", 518, pretrained=False)
    # Less two colours, the mask token, the class token's own position, and the 24 scales that are folded in.
    assert backbone.count_params() == 22_056_576 - 2 * 14 * 14 * 384 - 26 * 384


def test_the_multi_kernel_network_has_thirty_convolutions_and_up_to_512_filters():
    backbone = build_backbone("multi_kernel", 64, pretrained=False)
    kernels = [layer.kernel_size[0] for layer in backbone.layers if isinstance(layer, layers.Conv2D)]
    assert (len(kernels), kernels.count(5), backbone.output_shape[-1]) == (30, 8, 512)


def test_clipped_ranges_keep_an_outlier_from_flattening_the_rest():
    source = keras.Input((64, 64, 1), name="x")
    model = keras.Model(source, layers.Conv2D(1, 1, kernel_initializer="ones")(layers.Rescaling(1)(source)))
    values = np.random.default_rng(0).uniform(0, 1, (4, 64, 64, 1)).astype(np.float32)
    values[0, 0, 0] = 8
    aware = quantization_aware(model, [values], clip=0.01)
    assert float(tf.reduce_max(aware(values))) == pytest.approx(1, abs=0.05)


def test_nasnet_goes_through_qat_to_int8(tmp_path):
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    backbone = build_backbone("nasnet_mobile", 32, pretrained=False)
    patches = rng.normal(0, rng.uniform(0.2, 1.5, (32, 1, 1, 1)), (32, 32, 32, 1)).clip(-4, 4).astype(np.float32)
    descriptors = rng.integers(2, size=(32, ENCODED_WIDTH)).astype(np.float32)
    exact = Classifier("nasnet_mobile", backbone, Fusion(FusionShape(), backbone.output_shape[-1]), None).whole()
    aware = quantization_aware(exact, [patches, descriptors])
    aware([patches, descriptors], training=True)  # sets the weights' ranges
    export_network(aware, ["logit"], [{"patch": patches, "descriptors": descriptors}], tmp_path, "net")
    content = (tmp_path / "net.tflite").read_bytes()
    graph = Graph(content)
    assert graph.float_tensors() == 0
    assert not {Op.RELU, Op.AVERAGE_POOL_2D} & set(map(graph.kind, graph.main.operators))
    wanted = exact([patches, descriptors])["logit"][:, 0]
    # Untrained, its activations fade to a few steps, so this can't reach the 0.98 that verification asks.
    for engine in (litert.Engine(content, 1), onnx.Engine((tmp_path / "net.onnx").read_bytes(), 1)):
        assert np.corrcoef(engine(patch=patches, descriptors=descriptors)["logit"][:, 0], wanted)[0, 1] > 0.9


def blur(stride):
    weights = keras.initializers.RandomUniform(-0.02, 0.04, seed=0)
    return layers.DepthwiseConv2D(7, stride, "same", depthwise_initializer=weights, bias_initializer=weights)


@pytest.mark.parametrize(
    "layer",
    [
        lambda x: layers.AveragePooling2D(3, 1, "same")(x),
        lambda x: layers.AveragePooling2D(3, 2, "same")(x),
        lambda x: layers.AveragePooling2D(3, 2, "valid")(x),
        lambda x: layers.AveragePooling2D(1, 2, "valid")(x),
        lambda x: layers.Concatenate()([layers.Rescaling(0.1 * n)(x) for n in range(1, 8)]),
        lambda x: blur(1)(x),
        lambda x: blur(2)(x),
    ],
)
def test_ops_rewritten_for_xnnpack_give_the_same_values(tmp_path, layer):
    source = keras.Input((9, 8, 4))
    model = keras.Model(source, {"y": layer(layers.ReLU()(source))})
    values = np.random.default_rng(0).uniform(-1, 2, (2, 9, 8, 4)).astype(np.float32)
    export_network(model, ["y"], [{"x": values}], tmp_path, "net")
    content = (tmp_path / "net.tflite").read_bytes()
    assert runs_whole_in_xnnpack(content)
    np.testing.assert_allclose(litert.Engine(content, 1)(x=values)["y"], model(values)["y"], atol=0.02)


def test_qat_starts_from_real_ranges():
    source = keras.Input((1,), name="x")
    output = layers.Dense(1, kernel_initializer=keras.initializers.Constant(10))(source)
    values = np.linspace(-20, 20, 41, dtype=np.float32)[:, None]
    aware = quantization_aware(keras.Model(source, output), [values])
    np.testing.assert_allclose(aware(values, training=True), 10 * values, atol=2)


def test_float_tensors_are_counted():
    square = tf.function(lambda x: x * x).get_concrete_function(tf.TensorSpec([2]))
    assert Graph(tf.lite.TFLiteConverter.from_concrete_functions([square]).convert()).float_tensors() == 2


def test_the_fusion_ratio_weighs_the_branches():
    features, descriptors = np.ones((1, 8), np.float32), np.ones((1, ENCODED_WIDTH), np.float32)
    keras.utils.set_random_seed(0)
    for share, ignored, heeded in ((100, 1, 0), (0, 0, 1)):
        fusion = Fusion(FusionShape(image_share=share), 8)
        given = [features, descriptors]
        without = [
            [0 * value if index == dropped else value for index, value in enumerate(given)] for dropped in (0, 1)
        ]
        assert fusion.logits(*without[ignored]) == fusion.logits(*given) != fusion.logits(*without[heeded])


def test_the_soft_loss_carries_the_squared_temperature():
    zero = tf.zeros(1)
    assert float(distillation_loss(zero, zero, zero, 3.0, 0.25)) == pytest.approx((0.25 * 9 + 0.75) * np.log(2))


def test_the_finders_targets_decode_to_their_boxes():
    boxes = [Box(37.5, 41, 30, 52), Box(150, 200, 90, 70)]
    found = sorted(peak.box for peak in read_peaks(*target_maps(boxes, 320, 288)) if peak.score > 0.5)
    np.testing.assert_allclose(found, boxes, atol=0.01)
