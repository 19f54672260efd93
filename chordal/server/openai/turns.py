"""Finds the job for a chat request. The format has no id for a request, or for a conversation."""

import asyncio
import re
from dataclasses import dataclass

from chordal.server.openai.chat_request import ChatRequest
from chordal.service.access.authorized import WRITERS, Authorized
from chordal.service.new_jobs.new_job import JobRequest
from chordal_cluster import fingerprint
from chordal_cluster.earlier_work.predecessor import Predecessor
from chordal_cluster.store import ids
from chordal_cluster.store.chats import Chats, Turn
from chordal_cluster.store.inbox import Filter
from chordal_cluster.store.rows import JobRef
from chordal_schemas.effects import already_done
from chordal_schemas.errors import ChordalError, NotFoundError
from chordal_schemas.job import Job, Usage
from chordal_schemas.text import as_text

NAMED_JOB = re.compile(r"\b[Jj]ob ([a-z2-7]{13})\b")
MOST_LOOKED_UP = 20


class JobFailedError(ChordalError):
    code = "job_failed"


@dataclass(frozen=True)
class StartedTurn:
    job: Job
    turn: Turn
    chats: Chats

    def usage(self, job: Job) -> dict[str, object]:
        """Of this turn: a job that asked a question has reported its earlier calls already."""
        now, before = job.usage, self.turn.usage_before
        prompt = now.input_tokens - before.input_tokens
        completion = now.output_tokens - before.output_tokens
        cached = now.cache_read_tokens - before.cache_read_tokens
        return {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "prompt_tokens_details": {"cached_tokens": cached},
        }


async def start(
    caller: Authorized, chat: ChatRequest, key: str | None, is_retry: bool
) -> StartedTurn:
    caller.require(WRITERS, "start a job")
    chat.check()
    owner = f"chat-{fingerprint.digest(caller.token_id, chat.user)[:8]}-"
    questions = await _open_questions(caller, chat, owner)
    asker = await _job_that_asked(caller, chat, questions)
    thread = asker.thread if asker else await _thread_of_named_job(caller, chat, owner)
    new = Turn(
        id=ids.fresh() if key is None else fingerprint.digest(owner, key),
        thread=thread or owner + ids.fresh(),
        usage_before=asker.usage if asker else Usage(),
    )
    said = [(each.role, each.text) for each in chat.messages]
    connection = await caller.cluster.connection()
    chats = Chats(connection, caller.cluster.team.name, fingerprint.digest(owner, key, said))
    is_one_person = _is_one_person(caller, chat)
    may_repeat = is_one_person and not is_retry
    # A question that the user has not seen, or a reply that they asked for again, is shown first.
    for job, _ in questions if not asker else ():
        if job.thread == thread or (may_repeat and await _repeats(caller, chat, job)):
            return StartedTurn(job, new.model_copy(update={"usage_before": job.usage}), chats)
    turn = await chats.take_turn(new, is_retry or key is not None, await caller.quota())
    # One person's conversation is known by its first message.
    first = [chat.goal, *chat.earlier("user")][-1]
    conversation = fingerprint.digest(owner, first.strip()) if is_one_person else None
    before = Predecessor(history=chat.history(), said=chat.said_before(), conversation=conversation)
    request = JobRequest(chat.goal, id=turn.id, thread=turn.thread, predecessor=before)
    return StartedTurn(await caller.submit(request), turn, chats)


def _is_one_person(caller: Authorized, chat: ChatRequest) -> bool:
    """Otherwise an app may be sending many people's chats with one token."""
    return caller.is_user or chat.user is not None


async def _own_job(caller: Authorized, name: str, owner: str) -> Job | None:
    try:
        job = await caller.status(name, subtasks=False)
    except NotFoundError:
        return None
    return job if (job.thread or "").startswith(owner) else None


async def _open_questions(
    caller: Authorized, chat: ChatRequest, owner: str
) -> list[tuple[Job, str]]:
    """The latest, and those that the conversation may be about. Newest first."""
    every = (await caller.open_requests(Filter(kind="question"), 2**31)).items
    replies = chat.earlier("assistant") or [""]
    named = set(NAMED_JOB.findall("\n".join(replies)))
    asked = [
        each
        for age, each in enumerate(reversed(every))
        if age < MOST_LOOKED_UP or each.job in named or replies[0].endswith(each.text.strip())
    ]
    jobs = await asyncio.gather(*(_own_job(caller, each.job, owner) for each in asked))
    return [(job, each.text.strip()) for job, each in zip(jobs, asked, strict=True) if job]


async def _job_that_asked(
    caller: Authorized, chat: ChatRequest, questions: list[tuple[Job, str]]
) -> Job | None:
    """The one whose open question was the assistant's last message in this conversation."""
    replies, said = chat.earlier("assistant"), chat.earlier("user")
    likely = [job for job, text in questions if replies and replies[0].endswith(text)]
    for job in likely:
        if any(job.id in each for each in replies) or await _began_in(caller, chat, job):
            return job
    # An app may shorten the history, or put the time in its system prompt.
    similar = (job for job in likely if job.goal.strip() in said)
    return next(similar, None) if _is_one_person(caller, chat) else None


async def _told(caller: Authorized, job: Job) -> tuple[str, list[str]]:
    """Its history, and then the user's messages that it has had."""
    stored = await (await caller.cluster.jobs()).load(JobRef(job.team, job.id), subtasks=False)
    answers = [answer for _, answer in await caller.answered_questions(job.id)]
    return stored.submission.history, [stored.submission.goal, *answers]


async def _began_in(caller: Authorized, chat: ChatRequest, job: Job) -> bool:
    history, had = await _told(caller, job)
    said = chat.earlier("user")[: len(had)][::-1]
    return said == [each.strip() for each in had] and chat.back(len(had)).history() == history


async def _repeats(caller: Authorized, chat: ChatRequest, job: Job) -> bool:
    return job.goal == chat.goal and await _told(caller, job) == (chat.history(), [chat.goal])


async def _thread_of_named_job(caller: Authorized, chat: ChatRequest, owner: str) -> str | None:
    """A reply names its job if that is left waiting. Its thread knows how it ended."""
    named = NAMED_JOB.findall("\n".join(chat.earlier("assistant")))
    for name in named[:MOST_LOOKED_UP]:
        if job := await _own_job(caller, name, owner):
            return job.thread
    return None


def message(job: Job) -> str:
    """What the assistant says for a job that has stopped."""
    if job.state == "done":
        return as_text(job.answer)
    done = already_done(job.effects)
    if job.state == "failed" and job.answer:
        return f"{as_text(job.answer)}\n\n{done}".strip()
    if job.ended:
        said = [f"Job {job.id} has ended as {job.state}.", job.error, done]
        raise JobFailedError(" ".join(filter(None, said)))
    if job.budget:
        return f"{job.budget.for_customer()} Ask me about job {job.id} later."
    if job.state == "paused":
        return f"Job {job.id} is paused, until an operator resumes it. {job.error or ''}".strip()
    for request in job.requests:
        if request.kind == "question":
            return request.text
    if job.blocked:
        return f"Job {job.id} goes on later. {' '.join(job.blocked)} Ask me then how it went."
    return (
        f"This needs a person's approval, so job {job.id} is waiting for it. "
        "It goes on by itself once they decide. Ask me later how it went."
    )
