import numpy as np
import pytest

from mammo_export.int8.export import Int8Settings, quantize
from mammo_export.int8.float_graph import from_keras
from mammo_export.int8.graph import Graph, Op
from mammo_export.int8.job import Job
from mammo_export.networks.backbones import BACKBONES, Layout, build_backbone
from mammo_export.networks.classifier import Classifier, Fusion, FusionShape
from mammo_export.networks.framework import keras, layers, tf
from mammo_export.networks.weights import inherit
from mammo_export.training.finder_batches import bumps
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


def test_nasnet_goes_through_qat_to_int8(tmp_path):
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    backbone = build_backbone("nasnet_mobile", 32, pretrained=False, layout=Layout(width=8, depth=2))
    given = {
        "patch": rng.normal(0, rng.uniform(0.2, 1.5, (32, 1, 1, 1)), (32, 32, 32, 1)).clip(-4, 4).astype(np.float32),
        "descriptors": rng.integers(2, size=(32, ENCODED_WIDTH)).astype(np.float32),
    }
    model = Classifier("nasnet_mobile", backbone, Fusion(FusionShape(), backbone.output_shape[-1]), None).whole()
    exact = from_keras(model, {name: each.shape[1:] for name, each in given.items()}, ["logit"])
    job = Job(exact, lambda _rng, count: {name: each[:count] for name, each in given.items()}, epoch=2)
    quantize(job, Int8Settings(epochs=1, batch=2, float_share=0)).write(tmp_path, "net")
    content = (tmp_path / "net.tflite").read_bytes()
    graph = Graph(content)
    assert graph.float_share() < 0.001
    assert not {Op.RELU, Op.AVERAGE_POOL_2D} & set(map(graph.kind, graph.main.operators))
    wanted = model(list(given.values()))["logit"][:, 0]
    for engine in (litert.Engine(content, 1), onnx.Engine((tmp_path / "net.onnx").read_bytes(), 1)):
        assert np.corrcoef(engine(**given)["logit"][:, 0], wanted)[0, 1] > 0.98


def test_a_narrower_mobilenet_keeps_the_channels_that_matter():
    keras.utils.set_random_seed(0)
    full, narrow = (
        build_backbone("mobilenet_v2", 32, False, layout=Layout(width=width, depth=1)) for width in (32, 16)
    )
    for layer in full.layers:
        if layer.name.endswith(".conv_pwl"):
            [kernel] = layer.get_weights()
            kernel[:, :, ::2] = 0
            layer.set_weights([kernel])
    inherit(narrow, full)
    patches = np.random.default_rng(0).standard_normal((4, 32, 32, 1), np.float32)
    assert narrow.count_params() < 0.6 * full.count_params()
    np.testing.assert_allclose(narrow(patches), full(patches), rtol=1e-3, atol=1e-4 * np.abs(full(patches)).max())


def test_nasnet_of_the_usual_width_and_depth_is_keras_own():
    ours, theirs = build_backbone("nasnet_mobile", 32, False), keras.applications.NASNetMobile((32, 32, 1), False, None)
    assert [each.shape for each in ours.weights] == [each.shape for each in theirs.weights]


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
    heats, geometry, _ = bumps(boxes, 320, 288)
    found = sorted(peak.box for peak in read_peaks(heats.max(axis=0), geometry) if peak.score > 0.5)
    np.testing.assert_allclose(found, boxes, atol=0.01)
