"""`flawline serve`."""

import ipaddress
import os
import socket
from typing import Annotated

import typer

from flawline.cli.predict import DeviceOption, ModelArgument
from flawline.utils.errors import FlawlineError

_TOKEN_VARIABLE = "FLAWLINE_TOKEN"
_MIN_TOKEN_LENGTH = 16


def run_serve(
    model: ModelArgument,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback, set FLAWLINE_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    max_megabytes: Annotated[int, typer.Option(min=1, help="The size limit of an upload.")] = 64,
    threads: Annotated[
        int, typer.Option(min=0, help="CPU threads for one image; 0 uses every core.")
    ] = 0,
    device: DeviceOption = "cpu",
) -> None:
    """Inspect images over HTTP. A model named by an alias is reloaded when the alias moves."""
    try:
        address_infos = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except socket.gaierror:
        raise FlawlineError(
            f"--host {host} cannot be resolved. Give an address of this computer."
        ) from None
    family, socket_type, protocol, _, address = address_infos[0]
    token = _read_token(host, is_required=not ipaddress.ip_address(address[0]).is_loopback)

    import uvicorn

    from flawline.serving.app import create_app
    from flawline.serving.live_model import LiveModel

    # asyncio sets TCP_NODELAY only if the protocol is explicit. Without it, responses wait 40 ms.
    with socket.socket(family, socket_type, protocol) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind(address)
        except OSError as error:
            raise FlawlineError(
                f"Cannot listen on {host}:{port} ({error.strerror}). Change --port or --host."
            ) from None
        live_model = LiveModel(model, threads, device)
        live_model.start_polling()
        app = create_app(live_model, token, host, max_megabytes)
        url_host = f"[{host}]" if ":" in host else host
        typer.echo(f"Serving {model} at http://{url_host}:{port}")
        config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_keep_alive=120)
        uvicorn.Server(config).run([listener])


def _read_token(host: str, is_required: bool) -> str:
    """Return the token in the environment, or "". Raises if a set or required one is too short."""
    token = os.environ.get(_TOKEN_VARIABLE, "").strip()
    if (token or is_required) and len(token) < _MIN_TOKEN_LENGTH:
        raise FlawlineError(
            f"To serve on {host}, set {_TOKEN_VARIABLE} to a secret of {_MIN_TOKEN_LENGTH} "
            "characters or more, such as the output of `openssl rand -hex 20`."
        )
    return token
