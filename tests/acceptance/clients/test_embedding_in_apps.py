"""Chordal inside another program: the async client, `notify`, logs and traces."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import chordal
from harness.model import call, delegate, finish, steps, subtask
from harness.waiting import until

TEAM = """
name: app
notify: tools.py:tell
workers:
  agent: {tools: [tools.py:look]}
  waits: {function: "tools.py:waits"}
"""
CODE = """
def look(word: str) -> str:
    return "private result"

def waits(assignment):
    hold("waits")
    return 1

def tell(job, event):
    tries = mark(job.id, f"{event.kind} {len(job.requests)}")
    if job.goal == "Flaky." and tries == 1:
        raise ConnectionError
    if job.goal == "Slow." and tries == 1:
        hold("never")
"""
WAITS = [subtask("a", "waits")]


@pytest.fixture
def model(model):
    model.supervisor = lambda asked: finish()
    return model


def test_1000_waiting_callers_need_no_thread_or_connection_each(running):
    async def main():
        async with chordal.AsyncClient(running.folder, redis=running.redis.url) as client:
            job = await client.submit(plan=WAITS)
            before = threading.active_count(), len(running.redis.client.client_list())
            callers = asyncio.gather(*(client.wait(job.id) for _ in range(1000)))
            while (await client.status(job.id)).state != "running":
                await asyncio.sleep(0.05)
            await client.wait(job.id, timeout=0.3)
            during = threading.active_count(), len(running.redis.client.client_list())
            running.release("waits")
            return before, during, await callers

    before, during, jobs = asyncio.run(main())
    assert (during[0] - before[0] < 10, during[1] - before[1] < 20) == (True, True)
    assert [job.state for job in jobs] == ["done"] * 1000


def test_a_stream_picks_up_from_an_event_id(running):
    job = running.submit(plan=WAITS)
    seen = []
    for event in running.client.stream(job):
        seen.append(event)
        if event.kind == "subtask_started":
            break
    running.release("waits")
    seen += running.client.stream(job, after=seen[-1].id)
    assert seen == running.client.events(job)
    assert seen[-1].kind == "job_done"


def test_notify_is_called_when_a_job_needs_a_person_and_when_it_ends(running, model):
    model.supervisor = steps(call("ask", question="Sure?"))
    job = running.run()
    until(lambda: running.marks(job.id))
    running.client.cancel(job.id)
    until(lambda: running.marks(job.id) == ["request_opened 1", "job_cancelled 0"])

    poor = running.run(limits={"tokens": 5})
    until(lambda: running.marks(poor.id) == ["job_paused 0"])


def test_a_notice_is_sent_again_after_an_error_and_after_a_crash(cluster):
    cluster.environment["CHORDAL_LEASE_SECONDS"] = "1.5"
    supervisor, _ = cluster.team(TEAM, CODE).start()
    cluster.release("waits")
    flaky, slow = cluster.run("Flaky.", plan=WAITS), cluster.run("Slow.", plan=WAITS)
    until(lambda: len(cluster.marks(flaky.id)) >= 2 and cluster.marks(slow.id))
    supervisor.kill()
    cluster.supervisor()
    until(lambda: len(cluster.marks(slow.id)) >= 2)
    until(lambda: "chordal:app:notices" not in cluster.redis.keys())


@pytest.fixture
def collector():
    spans = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                spans.extend(span for scope in resource.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", spans
        server.shutdown()


@pytest.mark.parametrize("capture", ["", "true"])
def test_one_trace_and_json_logs_follow_a_job_across_processes(cluster, model, collector, capture):
    url, spans = collector
    cluster.environment |= {
        "OTEL_EXPORTER_OTLP_ENDPOINT": url,
        "OTEL_BSP_SCHEDULE_DELAY": "50",
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": capture,
        "CHORDAL_LOG_FORMAT": "json",
    }
    model.supervisor = steps(delegate(subtask("a", "agent", "private task")), finish())
    model.worker = steps(call("look", word="private word"), "private answer")
    _, worker = cluster.team(TEAM, CODE).start()
    job = cluster.run("private goal")
    until(lambda: len(spans) == 9)

    names = {span.span_id: span.name for span in spans}
    assert len({span.trace_id for span in spans}) == 1
    assert {(names.get(span.parent_span_id), span.name) for span in spans} == {
        (None, "invoke_workflow app"),
        ("invoke_workflow app", "invoke_agent supervisor"),
        ("invoke_workflow app", "invoke_agent agent"),
        ("invoke_agent supervisor", "chat scripted"),
        ("invoke_agent agent", "chat scripted"),
        ("invoke_agent agent", "execute_tool look"),
    }
    chat = next(span for span in spans if span.name == "chat scripted")
    assert {a.key: a.value.int_value for a in chat.attributes}["gen_ai.usage.input_tokens"] == 100
    assert ("private" in str(spans)) == bool(capture)
    lines = [json.loads(line) for line in worker.log.splitlines()]
    assert (job.id, "a") in [(line.get("job"), line.get("subtask")) for line in lines]
