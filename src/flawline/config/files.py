"""Parsing, validating, formatting and merging YAML configuration files."""

import copy
import difflib
import io
import reprlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError

from flawline.config.params import Params
from flawline.utils.errors import FlawlineError
from flawline.utils.limits import MAX_YAML_BYTES

Schema = TypeVar("Schema", bound=BaseModel)

_COMMENT_COLUMN = 30


def _create_round_trip_yaml() -> YAML:
    """Return a parser and emitter that preserves comments, for YAML 1.2 as DVC reads it."""
    yaml = YAML()
    yaml.width = 4096
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def _parse_yaml(content: bytes | str, source: object, yaml: YAML | None = None) -> Any:
    """Return the document in `content`, as plain values by default. Errors name it as `source`."""
    try:
        return (yaml or YAML(typ="safe", pure=True)).load(content)
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        location = f"{source}, line {mark.line + 1}," if mark else source
        reason = getattr(error, "problem", None) or " ".join(str(error).split())
        raise FlawlineError(
            f"{location} is not valid YAML: {reason}. Correct it, and save it as UTF-8."
        ) from error


def _dump_yaml(document: CommentedMap) -> str:
    stream = io.StringIO()
    _create_round_trip_yaml().dump(document, stream)
    return stream.getvalue()


def read_mapping(path: Path) -> dict[str, Any]:
    """Return the top-level mapping of the YAML file `path`.

    Raises:
        FlawlineError: The file is missing, too large, not valid YAML, or not a mapping.
    """
    if not path.is_file():
        raise FlawlineError(
            f"{path} does not exist. Check the path, change to a workspace directory, "
            "or create one with `flawline init DIR`."
        )
    if (byte_count := path.stat().st_size) > MAX_YAML_BYTES:
        raise FlawlineError(
            f"{path} has {byte_count:,} bytes, and the limit is {MAX_YAML_BYTES:,}. "
            "Check that it is the right file."
        )
    values = _parse_yaml(path.read_bytes(), path)
    if not isinstance(values, dict):
        raise FlawlineError(f"{path} contains no settings. Write them as `key: value` lines.")
    return values


def validate_config(schema: type[Schema], values: object, source: object) -> Schema:
    """Return `values` as an instance of `schema`.

    Raises:
        FlawlineError: With `source`, and one line for each invalid key.
    """
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        messages = [_format_validation_error(details, schema) for details in error.errors()]
        raise FlawlineError(f"{source}: " + "\n  ".join(messages)) from None


def _format_validation_error(details: ErrorDetails, schema: type[BaseModel]) -> str:
    key = ".".join(map(str, details["loc"]))
    if details["type"] == "extra_forbidden":
        valid_keys = list(_iterate_dotted_keys(schema().model_dump(by_alias=True)))
        matches = difflib.get_close_matches(key, valid_keys, n=1)
        remedy = f"Did you mean {matches[0]}?" if matches else "Remove it."
        return f"{key} is not a setting. {remedy}"
    if details["type"] == "missing":
        return f"{key} is missing. Add it."
    if details["type"] == "value_error":  # `key` is empty for a validator of the whole schema
        return f"{key} {details['ctx']['error']}.".lstrip()
    value = reprlib.repr(details["input"])
    if details["type"] == "model_type":
        return f"{key} is {value}. It should be a section of `key: value` lines."
    return f"{key} is {value}. {details['msg'].replace('Input', 'It', 1)}."


def _iterate_dotted_keys(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        yield prefix + key
        if isinstance(value, Mapping):
            yield from _iterate_dotted_keys(value, f"{prefix}{key}.")


def load_params(path: Path) -> Params:
    """Return the validated params in the file `path`."""
    return validate_config(Params, read_mapping(path), path)


def format_commented_yaml(settings: BaseModel) -> str:
    """Return `settings` as YAML, with each field's description as an end-of-line comment."""
    document = _create_commented_map(settings)
    for key, value in document.items():
        if isinstance(value, CommentedMap):
            document.yaml_set_comment_before_after_key(key, before="\n")
    return _dump_yaml(document)


def _create_commented_map(section: BaseModel) -> CommentedMap:
    document = CommentedMap()
    values = section.model_dump()
    for name, field in type(section).model_fields.items():
        key = field.alias or name
        if isinstance(subsection := getattr(section, name), BaseModel):
            document[key] = _create_commented_map(subsection)
        else:
            document[key] = _apply_flow_style(values[name])
        if field.description:
            document.yaml_add_eol_comment(field.description, key, column=_COMMENT_COLUMN)
    return document


def _apply_flow_style(value: Any) -> Any:
    """Return `value` with its lists in flow style, so each stays on the line of its comment."""
    if isinstance(value, dict):
        return {key: _apply_flow_style(item) for key, item in value.items()}
    if isinstance(value, list):
        value = CommentedSeq(value)
        value.fa.set_flow_style()
    return value


def parse_setting(setting: str) -> dict[str, Any]:
    """Return a `--set` value as an overlay: `train.epochs=5` gives {"train": {"epochs": 5}}."""
    key, separator, value_text = setting.partition("=")
    if not separator or not key.strip():
        raise FlawlineError(f"--set {setting}: write it as KEY=VALUE, such as train.epochs=20.")
    overlay = _parse_yaml(value_text, f"--set {setting}")
    for component in reversed(key.strip().split(".")):
        overlay = {component: overlay}
    return dict(overlay)


def apply_overrides(content: bytes | str, overlays: list[dict[str, Any]], source: object) -> str:
    """Return the params YAML `content` with `overlays` applied in order and its comments preserved.

    Raises:
        FlawlineError: The result is not valid. The message names `content` as `source`.
    """
    document = _parse_yaml(content, source, _create_round_trip_yaml())
    for overlay in overlays:
        _merge_in_place(document, _apply_flow_style(overlay))
    text = _dump_yaml(document)
    validate_config(Params, _parse_yaml(text, source), source)
    return text


def merge_configs(values: dict[str, Any], *overlays: dict[str, Any]) -> dict[str, Any]:
    """Return a deep copy of `values` with `overlays` applied in order.

    Mappings are merged recursively. Any other value, including a list, is replaced.
    """
    merged: dict[str, Any] = {}
    for overlay in (values, *overlays):
        _merge_in_place(merged, copy.deepcopy(overlay))
    return merged


def _merge_in_place(target: dict[str, Any], overlay: dict[str, Any]) -> None:
    for key, value in overlay.items():
        if isinstance(value, dict) and isinstance(target.get(key), dict):
            _merge_in_place(target[key], value)
        else:
            target[key] = value
