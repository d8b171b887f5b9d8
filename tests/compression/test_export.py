import pytest
from support.models import make_noise_batch, make_small_detector

from flawline import FlawlineError
from flawline.compression.export import check_parity, export_onnx
from flawline.inference.session import open_session

KL_LOSS = {"train": {"loss": {"box": "kl"}}}


def test_the_outputs_have_the_names_that_the_head_declares(tmp_path):
    model = make_small_detector("default", KL_LOSS)
    export_onnx(model, [make_noise_batch(1)], tmp_path / "model")
    outputs = open_session(tmp_path / "model").get_outputs()
    assert [output.name for output in outputs] == ["boxes", "scores", "variances"]


@pytest.mark.parametrize("layer_name", ["box_pred", "cls_pred", "variance_pred"])
def test_the_parity_check_detects_a_difference_in_any_output(tmp_path, layer_name):
    model = make_small_detector("default", KL_LOSS, {"anchors": {"strides": [8]}})
    images = [make_noise_batch(1)]
    export_onnx(model, images, tmp_path / "model")
    getattr(model.head, layer_name)["8"].bias.data += 1
    with pytest.raises(FlawlineError, match="does not match torch"):
        check_parity(model, images, tmp_path / "model")
