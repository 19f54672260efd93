"""Sends the notices that need a person to Slack, mail or any other address that Apprise knows."""

import logging
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

import apprise

from chordal_cluster import event_loops, fingerprint
from chordal_schemas.errors import CodeFailed, SetupError
from chordal_schemas.events import BudgetUsed, Event, RequestOpened
from chordal_schemas.job import Job
from chordal_schemas.team.notify import NotifySpec
from chordal_schemas.team.spec import WorkerSpec
from chordal_supervisor.notices import messages
from chordal_supervisor.notices.messages import Message

TIMEOUT = 30


class People:
    def __init__(self, spec: NotifySpec, workers: Iterable[tuple[str, WorkerSpec]]) -> None:
        """Errors name an address by its place in the list, since its URL holds a secret."""
        logging.getLogger("apprise").propagate = False
        self._spec = spec
        self._functions = {name for name, worker in workers if worker.function}
        self._places = {each.url: place for place, each in enumerate(spec.to, 1)}
        for url, place in self._places.items():
            if not apprise.Apprise().add(url):
                raise SetupError(
                    f"Address {place} of `notify.to` is not a URL that Apprise can use, such as "
                    "slack://TOKEN/#channel or mailtos://USER:PASSWORD@HOST?to=ADDRESS."
                )

    def sends(self, job: Job, event: Event) -> dict[str, Callable[[], Awaitable[None]]]:
        """For each address that should hear of the event, by a name that lasts."""
        if not (message := self._message(job, event)):
            return {}
        urls = (each.url for each in self._spec.addresses_for(message.group))
        return {fingerprint.digest(url)[:12]: partial(self._send, url, message) for url in urls}

    def _message(self, job: Job, event: Event) -> Message | None:
        """Null if nobody need act on it, or no longer."""
        if isinstance(event, BudgetUsed):
            return messages.of_budget(job, event)
        if isinstance(event, RequestOpened):
            request = next((each for each in job.requests if each.id == event.request), None)
            if request is None or request.for_customer:
                return None
            return messages.of_request(self._spec, job, request, request.worker in self._functions)
        needs_resume = event.kind == "job_paused" and job.state == "paused" and not job.budget
        return messages.of_pause(self._spec, job) if needs_resume else None

    async def _send(self, url: str, message: Message) -> None:
        text = apprise.NotifyFormat.TEXT
        notify = partial(apprise.Apprise(url).notify, body_format=text, timeout=TIMEOUT)
        result = await event_loops.in_thread(lambda: notify(message.body, message.title))
        if not result:
            said = " ".join(dict.fromkeys(each.message for each in result.logs()))
            raise CodeFailed(f"Address {self._places[url]} of `notify.to` failed. {said}".strip())
