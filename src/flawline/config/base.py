"""The base class and the field types that the configuration schemas share."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from flawline.utils.errors import redact_passwords


def _reject_credentials(address: str) -> str:
    if address != redact_passwords(address):
        raise ValueError(
            "contains a password or key, which would be logged. Remove it from the URL"
        )
    return address


Address = Annotated[str, Field(min_length=1), AfterValidator(_reject_credentials)]  # path or URL
Fraction = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


def _convert_bool_to_on_off(value: object) -> object:
    """Accept booleans, since YAML 1.1 tools rewrite `on` and `off` as `true` and `false`."""
    if isinstance(value, bool):
        return "on" if value else "off"
    return value


Switch = Annotated[Literal["auto", "on", "off"], BeforeValidator(_convert_bool_to_on_off)]


class Section(BaseModel):
    """An immutable, strictly typed mapping in a configuration file.

    A field's docstring is its comment in the generated YAML. A validator's ValueError is printed
    as "<key> <message>.", so its message continues the key and has no final period.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
