"""One OpenTelemetry trace for each job, under the GenAI conventions. Off unless it is asked for.

A trace's id follows from its job's, so no context has to survive queues, crashes or days parked.
"""

import contextvars
import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from chordal_cluster import secrets
from chordal_cluster.store.claims import Claim
from chordal_cluster.store.lease import LeaseEnded
from chordal_cluster.store.rows import StoredJob, dumps

log = logging.getLogger("chordal")
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_provider: Any = None
_tracer: Any = None
_chosen_ids = contextvars.ContextVar[tuple[int, int] | None]("ids", default=None)


def start() -> None:
    global _provider, _tracer
    given = os.environ.get
    wanted = given("OTEL_EXPORTER_OTLP_ENDPOINT") or given("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    if given("OTEL_TRACES_EXPORTER", "otlp" if wanted else "none") != "otlp":
        return
    try:
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
        from opentelemetry.sdk.trace.sampling import TraceIdRatioBased
    except ImportError:
        log.warning("OTEL variables are set, but traces need Chordal's extra `otel`.")
        return
    if given("OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc":
        log.warning("Traces are sent as http/protobuf, not grpc. Name the collector's HTTP port.")

    class Ids(RandomIdGenerator):
        def generate_trace_id(self) -> int:
            return (_chosen_ids.get() or [super().generate_trace_id()])[0]

        def generate_span_id(self) -> int:
            return (_chosen_ids.get() or [super().generate_span_id()])[-1]

    os.environ.setdefault("OTEL_SERVICE_NAME", "chordal")
    # Every process must decide alike, and none has a real parent to follow.
    sampler = given("OTEL_TRACES_SAMPLER", "")
    share = float(given("OTEL_TRACES_SAMPLER_ARG") or 1) if "ratio" in sampler else 1
    share = 0 if sampler.endswith("always_off") else share
    _provider = TracerProvider(id_generator=Ids(), sampler=TraceIdRatioBased(share))
    _provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(_provider)
    _tracer = _provider.get_tracer("chordal")


def stop() -> None:
    if _provider:
        _provider.force_flush(3000)


def _ids(root: str, job: str) -> tuple[int, int]:
    trace_id, span_id = (hashlib.sha256(each.encode()).digest() for each in (root, job))
    return int.from_bytes(trace_id[:16]), int.from_bytes(span_id[-8:])


def _within(root: str, job: str) -> Any:
    from opentelemetry import trace

    parent = trace.SpanContext(*_ids(root, job), True, trace.TraceFlags(trace.TraceFlags.SAMPLED))
    return trace.set_span_in_context(trace.NonRecordingSpan(parent))


def is_on() -> bool:
    return _tracer is not None


def captures_content() -> bool:
    return os.environ.get(CAPTURE, "").lower() in ("true", "span_only")


def content(value: object) -> str:
    return secrets.hide_all(dumps(value))


@contextmanager
def span(operation: str, name: str, claim: Claim | None = None) -> Iterator[dict[str, Any]]:
    """Gives the attributes, to be added to. With a `claim`, the span is a child of its job's."""
    attributes: dict[str, Any] = {"gen_ai.operation.name": operation}
    if _tracer is None:
        yield attributes
        return
    from opentelemetry.trace import SpanKind, StatusCode

    if claim:
        attributes |= {
            "gen_ai.agent.name": name,
            "gen_ai.conversation.id": claim.lease.root,
            "chordal.job": claim.lease.job.id,
            "chordal.subtask": claim.lease.message.subtask,
            "chordal.attempt": claim.journal.attempt,
        }
    # An exception's message may quote a prompt, so only its type is recorded.
    with _tracer.start_as_current_span(
        f"{operation} {name}",
        context=_within(claim.lease.root, claim.lease.job.id) if claim else None,
        kind=SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield attributes
        except BaseException as error:
            if not isinstance(error, LeaseEnded):
                attributes["error.type"] = getattr(error, "kind", type(error).__name__)
            raise
        finally:
            current.set_attributes({k: v for k, v in attributes.items() if v is not None})
            if attributes.get("error.type"):
                current.set_status(StatusCode.ERROR)


def end_job(job: StoredJob, failed: bool) -> None:
    """The span that all the job's others have named as their parent."""
    if _tracer is None:
        return
    from opentelemetry.context import Context
    from opentelemetry.trace import StatusCode

    above = job.shown.parent
    token = _chosen_ids.set(_ids(job.root.id, job.ref.id))
    whole = _tracer.start_span(
        f"invoke_workflow {job.ref.team}",
        context=_within(job.root.id, above) if above else Context(),
        start_time=int(job.shown.created_at.timestamp() * 1e9),
        attributes={"gen_ai.operation.name": "invoke_workflow", "chordal.job": job.ref.id},
    )
    _chosen_ids.reset(token)
    if failed:
        whole.set_status(StatusCode.ERROR)
    whole.end()
