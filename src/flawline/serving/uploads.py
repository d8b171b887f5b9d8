"""Reading the images of a request, within limits on size and time."""

import anyio
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

_UPLOAD_TIMEOUT_SECONDS = 60  # a stalled client must not hold its slot indefinitely


async def read_uploads(request: Request, max_megabytes: int, max_file_count: int) -> list[bytes]:
    """Return the files in the request's form, in order, or else its body as the only file.

    Raises:
        HTTPException: 413 for a body over `max_megabytes`, 408 for an incomplete one, and 400 for
            more than `max_file_count` files.
    """
    request = _limit_body_size(request, max_megabytes)
    try:
        with anyio.fail_after(_UPLOAD_TIMEOUT_SECONDS):
            if not request.headers.get("content-type", "").startswith("multipart/form-data"):
                return [await request.body()]
            async with request.form(max_files=max_file_count, max_fields=16) as form:
                files = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
                return [await file.read() for file in files]
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(
            408,
            f"The upload was interrupted or took over {_UPLOAD_TIMEOUT_SECONDS} seconds. "
            "Send it again.",
        ) from None


def _limit_body_size(request: Request, max_megabytes: int) -> Request:
    """Return `request` with a body that raises once it exceeds `max_megabytes`.

    Starlette's middleware for this limit responds in plain text, which has no verdict.
    """
    declared_bytes = int(request.headers.get("content-length", 0))
    received_bytes = 0

    def check_size(byte_count: int) -> None:
        if byte_count > max_megabytes * 10**6:
            raise HTTPException(
                413,
                f"The upload exceeds the limit of {max_megabytes} MB. Send a smaller file, or "
                "raise the server's --max-megabytes.",
            )

    async def receive_message() -> Message:
        nonlocal received_bytes
        message = await request.receive()
        received_bytes += len(message.get("body", b""))
        check_size(received_bytes)
        return message

    check_size(declared_bytes)
    return Request(request.scope, receive_message)
