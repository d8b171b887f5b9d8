"""Parsing, error messages and overlays of `params.yaml`."""

import pytest

from flawline import FlawlineError
from flawline.config.files import apply_overrides, format_commented_yaml, load_params, parse_setting
from flawline.config.params import Params
from flawline.config.recipes import load_recipe


def write_and_load_params(directory, text, encoding="utf-8"):
    """Write `text` to `params.yaml` in `directory`, and return the params that it loads as."""
    path = directory / "params.yaml"
    path.write_bytes(text.encode(encoding))
    return load_params(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_default_file_round_trips_with_crlf_in_each_encoding(tmp_path, encoding):
    text = format_commented_yaml(Params()).replace("\n", "\r\n")
    assert write_and_load_params(tmp_path, text, encoding) == Params()


def test_scalars_are_parsed_as_dvc_parses_them(tmp_path):
    params = write_and_load_params(tmp_path, "train: {learning_rate: 1e-3}\nenhance: {use: off}")
    assert params.train.learning_rate == 0.001
    assert params.enhance.use == "off"
    assert write_and_load_params(tmp_path, "enhance: {use: true}").enhance.use == "on"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {epoch: 3}", "train.epoch is not a setting. Did you mean train.epochs"),
        ("trian: {epochs: 3}", "Did you mean train"),
        ("train: {epochs: 0}", "train.epochs is 0. It should be greater than or equal to 1"),
        ("train: {epochs: true}", "train.epochs is True"),
        ("train: {learning_rate: .nan}", "train.learning_rate is nan"),
        ("prune:\n  ratio: 0,3", "prune.ratio is '0,3'"),
        ("enhance: {chain: [{op: sharpen}]}", "enhance.chain.0.*'clahe'"),
        ("enhance: {chain: [{op: gamma}]}", "power is missing"),
        ("train:", "train is None. It should be a section"),
        ("train:\n  epochs: 3\n  epochs: 4", "line 3.*duplicate key"),
        ("train:\n\tepochs: 3", "line 2"),
        ("format: 2", "format is 2"),
        ("", "contains no settings"),
    ],
)
def test_error_names_the_file_and_the_key_or_line(tmp_path, text, message):
    with pytest.raises(FlawlineError, match=f"params.yaml.*{message}"):
        write_and_load_params(tmp_path, text)


def test_overlays_apply_in_order_and_preserve_comments(tmp_path):
    overlays = [load_recipe("quick"), parse_setting("train.epochs=7")]
    original_text = format_commented_yaml(Params()) + "# user comment\n"
    text = apply_overrides(original_text, overlays, "params.yaml")
    params = write_and_load_params(tmp_path, text)
    assert (params.train.epochs, params.prune.ratio, params.train.seed) == (7, 0, 0)
    assert "# user comment" in text


def test_setting_without_a_value_is_rejected():
    with pytest.raises(FlawlineError, match="KEY=VALUE"):
        parse_setting("train.epochs")
