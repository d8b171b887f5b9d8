"""Loading the variants of a sweep and the candidates of a comparison."""

import pytest

from flawline import FlawlineError
from flawline.config.params import Params
from flawline.orchestration.variants import load_candidates, load_variants


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: {}", "has 1 variants"),
        ("a: {}\nb: {ingest: {seed: 1}}", "variant b: it may only set"),
        ("a: {}\nb: {train: {epoch: 1}}", "variant b: train.epoch is not a setting"),
        ("a: {}\nb,c: {}", "name it with"),
    ],
)
def test_an_invalid_sweep_file_is_rejected(tmp_path, text, message):
    (tmp_path / "sweep.yaml").write_text(text)
    with pytest.raises(FlawlineError, match=message):
        load_variants(tmp_path / "sweep.yaml", Params())


def test_candidates_must_share_the_splits(tmp_path):
    (tmp_path / "other.yaml").write_text("ingest: {seed: 3}")
    with pytest.raises(FlawlineError, match="changes the data or its splits"):
        load_candidates(["default", f"{tmp_path}/other.yaml"], Params(), [])
