"""A team as a model, through OpenAI's own client."""

import signal
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest

from harness.model import Failure, call, delegate, finish, steps, subtask
from harness.providers.streams import Stream
from harness.server import Server
from harness.teams import shop
from harness.waiting import until

TEAM, CODE = shop.TEAM, shop.CODE


@pytest.fixture
def client(server, model, request):
    shop.script(model)
    token = server.token("user", scope=request.node.name).token
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=token, timeout=60)


def messages(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def say(client, *texts, stream=False, **more):
    """The reply's text, and its usage."""
    create = client.chat.completions.create
    if not stream:
        reply = create(model="shop", messages=messages(*texts), **more)
        return reply.choices[0].message.content, reply.usage
    options = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = create(model="shop", messages=messages(*texts), **options)
    assert chunks[-1].choices[0].finish_reason == "stop"
    return "".join(each.choices[0].delta.content or "" for each in chunks), last.usage


def jobs(running, request):
    return running.client.jobs(scope=request.node.name)


@pytest.mark.parametrize("stream", [False, True])
def test_earlier_messages_are_history_and_usage_is_the_jobs(
    running, client, model, request, stream
):
    assert [each.id for each in client.models.list()] == ["shop"]
    text, usage = say(client, "I am Ada.", "Hello, Ada.", "Say my name", stream=stream)
    [job] = jobs(running, request)
    assert (text, job.goal) == ("my name", "Say my name")
    assert (usage.prompt_tokens, usage.completion_tokens) == (job.usage.input_tokens, 40)
    assert "User: I am Ada.\n\nAnswer: Hello, Ada." in model.by_supervisor[0].prompt


@pytest.mark.parametrize("stream", [False, True])
def test_a_question_is_the_assistants_message_and_the_next_one_answers_it(
    running, client, request, stream
):
    question, first = say(client, "Ask me", stream=stream)
    text, second = say(client, "Ask me", question, "The red one.", stream=stream)
    [job] = jobs(running, request)
    assert (question, text) == ("Which colour?", "The answer is: The red one.")
    assert first.prompt_tokens + second.prompt_tokens == job.usage.input_tokens


def test_another_conversation_does_not_answer_the_question(running, client, request):
    say(client, "Ask me")
    assert say(client, "Say hi")[0] == say(client, "Say hi")[0] == "hi"
    assert [each.state for each in jobs(running, request)] == ["done", "done", "waiting"]


def test_people_who_share_a_token_answer_only_their_own_questions(server, model):
    def supervise(asked):
        if len(asked.results) < 2:
            return call("ask", question="Next?")
        return finish(f"{'Ada' in asked.prompt} {asked.results}")

    model.supervisor = supervise
    shared = openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.token().token)
    chats = [["I am Ada.", "Hi.", "Go"], ["I am Bob.", "Hi.", "Go"], ["I am Bob.", "Hi.", "Go"]]
    for words in (["a", "b", "c"], ["x", "y", "z"]):
        for chat, word in zip(chats, words, strict=True):
            chat += [say(shared, *chat)[0], word]
    answers = [say(shared, *chat)[0] for chat in reversed(chats)]
    assert answers == [
        f"{is_ada} ['The answer is: {one}', 'The answer is: {two}']"
        for is_ada, one, two in [(False, "c", "z"), (False, "b", "y"), (True, "a", "x")]
    ]


def test_asking_for_a_reply_again_shows_the_same_question(running, client, request):
    assert {say(client, "Ask me")[0] for _ in range(4)} == {"Which colour?"}
    assert len(jobs(running, request)) == 1


def test_a_question_that_came_after_the_reply_is_shown_before_it_is_answered(
    running, client, model, request
):
    ask = call("ask", question="Which account?")
    model.supervisor = steps(delegate(subtask("a", "refunds")), ask, lambda a: finish(a.last))
    chat = ["Refund it", say(client, "Refund it")[0], "How did it go?"]
    running.wait(running.client.approve(running.client.inbox(scope=request.node.name)[0].id).job)
    assert say(client, *chat)[0] == "Which account?"
    assert say(client, *chat, "Which account?", "Mine.")[0] == "The answer is: Mine."


def test_a_key_gives_its_job_for_good(running, client, request):
    key = {"extra_headers": {"Idempotency-Key": "k"}}
    say(client, "Say one", **key)
    with pytest.raises(openai.ConflictError, match="another goal"):
        say(client.with_options(max_retries=0), "Say two", **key)
    assert (say(client, "Say one", **key)[0], len(jobs(running, request))) == ("one", 1)


def test_a_server_that_stops_says_so_to_a_stream_and_to_a_wait(running, client, request):
    doomed = Server(running)
    leaving = client.with_options(base_url=f"{doomed.url}/v1", max_retries=0)
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(say, leaving, f"Wait {n}", stream=n) for n in (False, True)]
        until(lambda: len(running.marks("slow")) == 2)
        doomed.process.signal(signal.SIGTERM)
    assert [each.exception().code for each in calls] == ["server_stopping"] * 2
    assert (doomed.process.wait().status, "Traceback" in doomed.process.log) == (0, False)


def test_a_job_that_waits_is_named_and_later_turns_know_of_it_and_do_not_repeat_it(
    running, client, model, request
):
    waits, _ = say(client, "Refund it")
    [job] = jobs(running, request)
    assert (job.id in waits, "approval" in waits, shop.CARD in waits) == (True, True, False)
    say(client, "Refund it", waits, "Refund again")
    [asked] = running.client.inbox(scope=request.node.name)
    running.client.approve(asked.id)
    running.wait(job.id)
    say(client, "Refund it", waits, "Refund please")
    assert "How a turn that had to wait ended" in model.by_supervisor[-1].text
    assert (len(running.marks("refund")), running.client.inbox(scope=request.node.name)) == (1, [])


def test_the_clients_own_retry_starts_no_second_job(server, running, client, request):
    class LosesTheFirstReply(httpx2.HTTPTransport):
        def handle_request(self, sent):
            reply = super().handle_request(sent)
            if sent.headers["x-stainless-retry-count"] == "0":
                raise httpx2.ReadError("lost")
            return reply

    flaky = client.with_options(http_client=httpx2.Client(transport=LosesTheFirstReply()))
    assert (say(flaky, "Say hi")[0], len(jobs(running, request))) == ("hi", 1)


def test_a_retry_after_a_timeout_joins_the_job_that_runs(running, client, request):
    with pytest.raises(openai.APITimeoutError):
        say(client.with_options(timeout=1, max_retries=1), "Wait here")
    running.release("slow")
    until(lambda: jobs(running, request)[0].ended)
    assert len(jobs(running, request)) == 1


@pytest.mark.parametrize("stream", [False, True])
def test_a_failed_job_is_an_error_that_is_not_retried(running, client, model, request, stream):
    model.supervisor = lambda asked: Failure(400, f"bad {shop.CARD}")
    with pytest.raises(openai.APIError, match="has ended as failed") as raised:
        say(client, "Say hi", stream=stream)
    assert (len(jobs(running, request)), shop.CARD in str(raised.value)) == (1, False)


@pytest.mark.parametrize(
    "more",
    [
        {"tool_choice": "required", "tools": [{"type": "function", "function": {"name": "f"}}]},
        {"n": 2},
        {"response_format": {"type": "json_object"}},
    ],
    ids=lambda more: next(iter(more)),
)
def test_what_cannot_be_honoured_is_refused_and_the_harmless_is_passed_over(client, more):
    with pytest.raises(openai.APIStatusError, match=f"`{next(iter(more))}`") as raised:
        say(client, "Say hi", **more)
    assert (raised.value.status_code, raised.value.code) == (422, "bad_input")
    assert say(client, "Say hi", temperature=0.2, max_tokens=5, tools=[], n=1)[0] == "hi"


def test_a_wrong_model_or_key_gets_openais_own_errors(client):
    with pytest.raises(openai.NotFoundError, match="shop"):
        client.chat.completions.create(model="gpt", messages=messages("Say hi"))
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()


def test_a_stream_is_kept_alive_and_gives_the_answer_as_it_is_written(cluster, model):
    def answer():
        yield '{"answer": "First, '
        gate.wait()
        yield 'second."}'

    gate, plan = model.gate(), '{"subtasks": [{"id": "a", "worker": "slow", "instruction": "Go."}]}'
    model.supervisor = lambda a: (
        Stream(answer(), tool="finish") if a.step else Stream([plan], tool="delegate")
    )
    cluster.team(TEAM, CODE).start()
    body = {"model": "shop", "messages": messages("Go"), "stream": True}
    with Server(cluster).http().stream("POST", "/v1/chat/completions", json=body) as reply:
        lines = []
        for line in filter(None, reply.iter_lines()):
            lines.append(line)
            if line.startswith(":"):
                cluster.release("slow")
            if '"First, "' in line:
                gate.set()
    assert (lines[-1], '"second."' in "".join(lines)) == ("data: [DONE]", True)
