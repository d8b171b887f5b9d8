"""The anomaly model, alone and fused with a detector."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from support.models import make_noise_batch, make_tiny_detector

from flawline.compression.export import export_onnx
from flawline.models.anomaly import AnomalyModel
from flawline.models.weights import load_detector, save_detector, warm_start_model


@pytest.fixture(scope="module")
def hybrid_model():
    model = make_tiny_detector().eval()
    anomaly_model = model.add_anomaly_model("test_resnet", "random").eval()
    with torch.no_grad():
        features = anomaly_model.extract_features(make_noise_batch(41))
    anomaly_model.fit([[tile] for tile in features.split(1)])
    return model


def test_the_whitened_norm_is_the_regularized_mahalanobis_distance():
    torch.manual_seed(0)
    model = AnomalyModel("test_resnet", 1)
    channel_count = model.whitening.in_channels
    mixing = torch.eye(channel_count) + 0.05 * torch.randn(channel_count, channel_count)
    vectors = torch.randn(10_000, channel_count) @ mixing + 3
    model.fit([[vectors.T.reshape(1, channel_count, 100, 100).clone()]])
    queries = torch.randn(5, channel_count)
    actual = model.whitening(queries[..., None, None]).flatten(1).norm(dim=1).detach()
    covariance, ridge = np.cov(vectors.T), channel_count / len(vectors)
    inverse_covariance = np.linalg.inv(covariance + ridge * np.diag(covariance.diagonal()))
    expected = cdist(queries, vectors.mean(0)[None], "mahalanobis", VI=inverse_covariance)
    np.testing.assert_allclose(actual, expected[:, 0], rtol=0.005)


def test_the_median_good_image_peaks_at_the_documented_score(hybrid_model):
    peaks = hybrid_model(make_noise_batch(41)).anomaly_map.amax((1, 2))
    assert peaks.median().item() == pytest.approx(1 / (1 + np.exp(4)), rel=0.01)


def test_an_unusual_region_raises_the_map_and_the_scores_where_it_is(hybrid_model):
    images = make_noise_batch(1)
    images[0, 16:48, 64:96] = 255
    output, head_output = (
        hybrid_model(images),
        hybrid_model.head(hybrid_model.extract_features(images)),
    )
    assert output.anomaly_map[0, 1, 4] > 0.9
    assert output.anomaly_map[0, 3, 0] < 0.2
    gains = (output.scores / head_output.scores)[0, : 8 * 12, 0].view(8, 12)  # at stride 8
    assert gains[2, 8] > 10 * gains[7, 0]
    assert torch.equal(output.boxes, head_output.boxes)


def test_a_hybrid_model_is_saved_and_exported_whole(hybrid_model, tmp_path):
    save_detector(hybrid_model, tmp_path / "weights")
    loaded, images = load_detector(tmp_path / "weights"), make_noise_batch(1)
    assert loaded.spec.output_classes == ["a", "b", "anomaly"]
    assert torch.equal(loaded(images).anomaly_map, hybrid_model(images).anomaly_map)
    export_onnx(loaded, [images, images[:, :32, :32]], tmp_path / "plain")  # checks the parity
    export_onnx(loaded, [images], tmp_path / "flips", [(), (2,)])


def test_a_warm_start_inherits_the_detector_and_not_the_anomaly_model(hybrid_model):
    model, images = warm_start_model(hybrid_model, make_tiny_detector().spec), make_noise_batch(1)
    expected = hybrid_model.head(hybrid_model.extract_features(images)).scores
    assert model.anomaly is None
    assert torch.equal(model.eval()(images).scores, expected)
