"""The HTTP interface."""

import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, TypeVar

import anyio
from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from flawline.api import Inspector
from flawline.inference.results import Inspection, PartInspection
from flawline.serving.access import check_origin, create_host_check, create_token_check
from flawline.serving.inspections import inspect_image, inspect_part
from flawline.serving.live_model import LiveModel
from flawline.serving.metrics import ServerMetrics
from flawline.serving.uploads import read_uploads
from flawline.utils.parallel import count_usable_cores

MAX_PENDING_REQUESTS = 64  # with the upload size limit, this bounds the memory
MAX_PART_IMAGE_COUNT = 256

_MAX_CONCURRENT_INSPECTIONS = 4
_INSPECT_PATH = "/inspect"
_INSPECT_PART_PATH = "/inspect-part"
_BINARY_SCHEMA = {"type": "string", "format": "binary"}
_OPENAPI_REQUEST_BODY = {
    "required": True,
    "content": {
        "application/octet-stream": {"schema": _BINARY_SCHEMA},
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"image": _BINARY_SCHEMA}}
        },
    },
}
_OPENAPI_PART_REQUEST_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {
            "schema": {
                "type": "object",
                "properties": {"image": {"type": "array", "items": _BINARY_SCHEMA}},
            }
        },
    },
}
_ERROR_CAUSES = {
    401: "the token is missing or wrong",
    403: "the request comes from another origin's page",
    408: "the upload is incomplete",
    413: "the upload is too large",
    422: "the image or part cannot be inspected, and `error` gives the cause",
    503: f"{MAX_PENDING_REQUESTS} requests are already pending",
}
_QUERY_RANGES = {"min_score": "a number from 0 to 1", "images_per_part": "an integer of at least 1"}

Result = TypeVar("Result", Inspection, PartInspection)
_MinScoreQuery = Annotated[
    float | None,
    Query(ge=0, le=1, description="List defects from this score up. The verdict does not change."),
]
_ImageCountQuery = Annotated[
    int | None, Query(ge=1, description="A part with fewer images gets the verdict error.")
]


def create_app(live_model: LiveModel, token: str, host: str, max_megabytes: int) -> FastAPI:
    """Return the application that serves `live_model`.

    Args:
        token: The bearer token that inspections and /metrics require, or "" for none.
        host: Without a token, the only accepted Host header besides the loopback names.
        max_megabytes: The size limit of an upload.
    """
    app = FastAPI(
        title="Flawline",
        version=version("flawline"),
        docs_url=None,  # FastAPI's built-in pages load their scripts from the internet
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        dependencies=[] if token else [Depends(create_host_check(host))],
    )
    metrics = ServerMetrics()
    limiter = anyio.CapacityLimiter(min(_MAX_CONCURRENT_INSPECTIONS, count_usable_cores()))
    pending_count = 0
    token_checks = [Depends(create_token_check(token))] if token else []
    inspection_checks = [Depends(check_origin), *token_checks]

    async def run_inspection(
        request: Request,
        max_file_count: int,
        inspect: Callable[[Inspector, list[bytes]], tuple[Result, list[str]]],
    ) -> Result:
        """Return the result of `inspect` for the request's files, within the server's limits."""
        nonlocal pending_count
        if pending_count >= MAX_PENDING_REQUESTS:
            raise HTTPException(
                503,
                f"The server is at its limit of {MAX_PENDING_REQUESTS} pending requests. "
                "Send the image again.",
                {"Retry-After": "1"},
            )
        pending_count += 1
        try:
            files = await read_uploads(request, max_megabytes, max_file_count)
            start_time = time.perf_counter()
            result, defect_labels = await anyio.to_thread.run_sync(
                inspect, live_model.inspector, files, limiter=limiter
            )
        finally:
            pending_count -= 1
        metrics.record_inspection(defect_labels, time.perf_counter() - start_time)
        return result

    # A route's `name` determines its operationId in openapi.json, which generated clients use.
    @app.post(
        _INSPECT_PATH,
        name="inspect",
        dependencies=inspection_checks,
        responses=_describe_responses(Inspection),
        openapi_extra={"requestBody": _OPENAPI_REQUEST_BODY},
    )
    async def inspect_upload(request: Request, min_score: _MinScoreQuery = None) -> Response:
        """Inspect one image: the request's body, or the single file in a form."""
        result = await run_inspection(request, 1, partial(inspect_image, min_score=min_score))
        status_code = 422 if result.verdict == "error" else 200
        metrics.record_response(result.verdict, status_code)
        return JSONResponse(result.to_dict(), status_code)

    @app.post(
        _INSPECT_PART_PATH,
        name="inspect_part",
        dependencies=inspection_checks,
        responses=_describe_responses(PartInspection),
        openapi_extra={"requestBody": _OPENAPI_PART_REQUEST_BODY},
    )
    async def inspect_part_upload(
        request: Request,
        min_score: _MinScoreQuery = None,
        images_per_part: _ImageCountQuery = None,
    ) -> Response:
        """Inspect one part: the files in a form are its images."""
        inspect = partial(inspect_part, min_score=min_score, min_image_count=images_per_part)
        result = await run_inspection(request, MAX_PART_IMAGE_COUNT, inspect)
        status_code = 422 if result.verdict == "error" else 200
        metrics.record_part_response(result, status_code)
        return JSONResponse(result.to_dict(), status_code)

    @app.get("/health", name="health")
    async def get_health() -> dict[str, Any]:
        """Get the served model and a status.

        The status is ok, refusing (every image gets an error) or stale (the model's alias cannot
        be followed).
        """
        if metrics.has_persistent_errors or pending_count >= MAX_PENDING_REQUESTS:
            status = "refusing"
        else:
            status = "stale" if live_model.last_error else "ok"
        inspector = live_model.inspector
        return {"status": status, "model": inspector.model_id, "version": inspector.version}

    @app.get("/metrics", name="prometheus", dependencies=token_checks, response_class=Response)
    async def get_metrics() -> Response:
        """Get the counts of verdicts and defects, the latency and the memory, for Prometheus."""
        return Response(metrics.render_text(live_model), media_type=CONTENT_TYPE_LATEST)

    _add_error_handlers(app, live_model, metrics)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("pages"), html=True))
    return app


def _add_error_handlers(app: FastAPI, live_model: LiveModel, metrics: ServerMetrics) -> None:
    """Give every error response the verdict "error", for clients that read only the verdict."""

    @app.exception_handler(HTTPException)
    async def handle_http_error(request: Request, error: HTTPException) -> Response:
        route = request.method, request.scope["path"]
        if route == ("POST", _INSPECT_PART_PATH):
            part = live_model.inspector.create_part_error_result(error.detail)
            metrics.record_part_response(part, error.status_code)
            return JSONResponse(part.to_dict(), error.status_code, error.headers)
        if route == ("POST", _INSPECT_PATH):
            metrics.record_response("error", error.status_code)
        result = live_model.inspector.create_error_result(error.detail)
        return JSONResponse(result.to_dict(), error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    async def handle_invalid_query(request: Request, error: RequestValidationError) -> Response:
        name = error.errors()[0]["loc"][-1]
        message = (
            f"{name} is {request.query_params.get(name)!r}, and must be {_QUERY_RANGES[name]}."
        )
        return await handle_http_error(request, HTTPException(422, message))

    @app.exception_handler(Exception)  # Starlette still logs the exception
    async def handle_internal_error(request: Request, _: Exception) -> Response:
        message = "The server had an internal error. See its log."
        return await handle_http_error(request, HTTPException(500, message))


def _describe_responses(result_type: type) -> dict[int | str, dict[str, Any]]:
    """Return the OpenAPI responses of a route whose body is always a `result_type`."""
    return {
        200: {"model": result_type, "description": "The verdict is pass or fail."},
        **{
            status_code: {"model": result_type, "description": f"The verdict is error: {cause}."}
            for status_code, cause in _ERROR_CAUSES.items()
        },
    }
