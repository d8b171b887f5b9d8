"""The verdicts of the image quality check on clean and on degraded images."""

import cv2
import numpy as np
import pytest


def add_noise(image, sigma):
    noise = np.random.default_rng(int(image.sum())).normal(0, sigma, image.shape)
    return (image + noise).round().clip(0, 255).astype(np.uint8)


def fill_region(image, region, value):
    image = image.copy()
    image[region] = value
    return image


@pytest.fixture(scope="module")
def images(image_directory):
    return [
        cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(image_directory.iterdir())
    ]


@pytest.fixture(scope="module")
def defective_images(inspector, images):
    """The 40 images with the highest scores."""

    def get_scores(image):
        return [defect.score for defect in inspector(image).defects]

    return sorted(images, key=get_scores)[-40:]


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda image: image // 2,
        lambda image: (0.6 * image + 0.4 * image.mean()).astype(np.uint8),
        lambda image: add_noise(image, 8),
        lambda image: add_noise(image, 12),
        lambda image: add_noise(cv2.GaussianBlur(image, (0, 0), 4), 4),
        lambda image: add_noise(cv2.GaussianBlur(image, (0, 0), 2), 2),
        lambda image: cv2.blur(image, (1, 25)),
    ],
)
def test_degraded_defective_part_does_not_pass(inspector, defective_images, corrupt):
    verdicts = [inspector(corrupt(image)).verdict for image in defective_images]
    assert verdicts.count("pass") <= 0.05 * len(verdicts)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda image: image // 16, "below the minimum"),
        (lambda image: cv2.convertScaleAbs(image, alpha=4), "quality_limits"),
        (
            lambda image: add_noise(np.full_like(image, 200), 12).astype(np.uint16),
            "below the minimum",
        ),
        (lambda image: np.full(image.shape, 4095, np.uint16), "below the minimum"),
        (lambda image: cv2.GaussianBlur(image, (0, 0), 5), "quality_limits"),
        (lambda image: fill_region(image, np.s_[48:], 0), "quality_limits"),
        (lambda image: fill_region(image, np.s_[:40, :40], image.mean()), "quality_limits"),
        (lambda image: np.tile(image[:48], (2, 1)), "quality_limits"),
        (lambda image: add_noise(np.full_like(image, image.mean()), 6), "quality_limits"),
        (lambda image: image[:50], "96x50 pixels"),
        (lambda image: image[:1, :1], "1x1 pixels"),
    ],
)
def test_unusable_image_gives_an_error(inspector, images, corrupt, message):
    for image in images[:10]:
        result = inspector(corrupt(image))
        assert (result.verdict, result.model) == ("error", inspector.model_id)
        assert message in result.error


@pytest.mark.parametrize("gain", [1, 0.8])
def test_clean_images_are_accepted_at_full_and_reduced_illumination(inspector, images, gain):
    errors = [inspector(cv2.convertScaleAbs(image, alpha=gain)).error for image in images]
    assert sum(map(bool, errors)) <= 0.01 * len(images)


def test_oversized_file_is_rejected_from_its_header(inspector, monkeypatch):
    content = cv2.imencode(".png", np.zeros((2500, 2400), np.uint8))[1].tobytes()
    monkeypatch.delattr(cv2, "imdecode")
    assert "2400x2500 pixels" in inspector(content).error
