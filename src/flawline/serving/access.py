"""Which requests the server accepts: by token, by host name and by origin."""

import re
import secrets
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.exceptions import HTTPException

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")

RequestCheck = Callable[..., Awaitable[None]]  # a FastAPI dependency that raises HTTPException


def create_token_check(token: str) -> RequestCheck:
    """Return a check that responds with 401 unless a request has `token` as its bearer token."""

    async def check_token(
        bearer: Annotated[
            HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))
        ],
    ) -> None:
        if not (bearer and secrets.compare_digest(bearer.credentials.encode(), token.encode())):
            message = "Send the server's token, as `Authorization: Bearer TOKEN`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    return check_token


def create_host_check(host: str) -> RequestCheck:
    """Return a check that responds with 400 unless the Host header is `host` or a loopback name.

    It blocks DNS rebinding, by which a web page reaches loopback under the page's host name.
    """

    async def check_host(request: Request) -> None:
        host_name = re.sub(r":\d+$", "", request.headers.get("host", "")).lower()
        if host_name not in (host.lower(), *_LOOPBACK_NAMES):
            raise HTTPException(
                400,
                f"The Host header must name {host} or localhost. For other names, set "
                "FLAWLINE_TOKEN on the server.",
            )

    return check_host


async def check_origin(request: Request) -> None:
    """Respond with 403 to a browser's cross-origin request. Other clients send neither header."""
    headers = request.headers
    if "sec-fetch-site" in headers:  # stays correct behind a proxy that rewrites Host
        is_allowed = headers["sec-fetch-site"] in ("same-origin", "none")
    else:
        origin = headers.get("origin")
        is_allowed = origin is None or origin.partition("://")[2] == headers.get("host")
    if not is_allowed:
        raise HTTPException(
            403,
            "A page from another origin may not send images. Use this server's page, or a "
            "client that is not a browser.",
        )
