"""The server's Prometheus metrics."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    generate_latest,
)

from flawline.inference.results import PartInspection, Verdict
from flawline.serving.live_model import LiveModel

_LATENCY_BUCKETS_SECONDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5)
_UNHEALTHY_ERROR_COUNT = 3  # consecutive errors; fewer may be isolated bad images


class ServerMetrics:
    """The counters of one server, in a registry that is separate from the global one."""

    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._verdict_counter = Counter(
            "flawline_inspections", "Images by verdict", ["verdict"], registry=registry
        )
        self._part_counter = Counter(
            "flawline_parts", "Parts by verdict", ["verdict"], registry=registry
        )
        self._defect_counter = Counter(
            "flawline_defects", "Defects at or above their threshold", ["label"], registry=registry
        )
        self._error_counter = Counter(
            "flawline_refusals", "Error verdicts by HTTP status", ["status"], registry=registry
        )
        self._consecutive_error_count = 0
        Gauge(
            "flawline_consecutive_errors",
            "Error verdicts since the last pass or fail",
            registry=registry,
        ).set_function(lambda: self._consecutive_error_count)
        self._latency_histogram = Histogram(
            "flawline_inspection_seconds",
            "Time from the end of the upload to the verdict",
            buckets=_LATENCY_BUCKETS_SECONDS,
            registry=registry,
        )
        self._model_info = Info("flawline_model", "The served model", registry=registry)
        self._stale_gauge = Gauge(
            "flawline_model_stale", "1 if the model's alias cannot be followed", registry=registry
        )
        for verdict in ("pass", "fail", "error"):
            self._verdict_counter.labels(verdict)  # exports the series while it is still 0
            self._part_counter.labels(verdict)

    @property
    def has_persistent_errors(self) -> bool:
        """Whether the latest _UNHEALTHY_ERROR_COUNT verdicts were all "error"."""
        return self._consecutive_error_count >= _UNHEALTHY_ERROR_COUNT

    def record_response(self, verdict: Verdict, status_code: int) -> None:
        """Count a response to `POST /inspect`, whether or not its image reached the model."""
        self._verdict_counter.labels(verdict).inc()
        self._record_status(verdict, status_code)

    def record_part_response(self, part: PartInspection, status_code: int) -> None:
        """Count a response to `POST /inspect-part`. A part without images counts as one error."""
        self._part_counter.labels(part.verdict).inc()
        for verdict in [image.verdict for image in part.images] or ["error"]:
            self._verdict_counter.labels(verdict).inc()
        self._record_status(part.verdict, status_code)

    def _record_status(self, verdict: Verdict, status_code: int) -> None:
        if verdict != "error":
            self._consecutive_error_count = 0
            return
        self._error_counter.labels(status_code).inc()
        if status_code != 403:  # a cross-origin request is not a part, and must not change /health
            self._consecutive_error_count += 1

    def record_inspection(self, defect_labels: list[str], latency_seconds: float) -> None:
        """Record one request's latency, and the class name of each of its defects."""
        self._latency_histogram.observe(latency_seconds)
        for label in defect_labels:
            self._defect_counter.labels(label).inc()

    def render_text(self, live_model: LiveModel) -> bytes:
        """Return all metrics, with the state of `live_model`, in Prometheus's text format."""
        inspector = live_model.inspector
        self._model_info.info(
            {"model": str(inspector.model_id), "version": str(inspector.version or "")}
        )
        self._stale_gauge.set(bool(live_model.last_error))
        return generate_latest(self._registry)
