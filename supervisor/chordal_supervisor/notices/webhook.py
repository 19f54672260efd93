"""Posts a notice to a team's `notify` URL, signed as Standard Webhooks says."""

import json
import os
from datetime import UTC, datetime

import aiohttp
import standardwebhooks
from standardwebhooks.webhooks import EmptyWebhookSecretError

from chordal_schemas.errors import CodeFailed, SetupError
from chordal_schemas.events import Event
from chordal_schemas.job import Job
from chordal_supervisor.notices.retries import Refused

TIMEOUT = aiohttp.ClientTimeout(total=15, connect=5)
SECRET = "whsec_ and then base64, such as the output of: echo whsec_$(openssl rand -base64 32)"


class Sender:
    def __init__(self, url: str, secret_env: str) -> None:
        self._url = url
        try:
            self._signer = standardwebhooks.Webhook(os.environ.get(secret_env, "").strip())
        except (ValueError, EmptyWebhookSecretError):
            raise SetupError(f"`notify` needs {secret_env} to be {SECRET}") from None

    async def post(self, job: Job, event: Event) -> None:
        """Errors leave the URL out, since it may hold a secret."""
        data = {"job": job.model_dump(mode="json"), "event": event.model_dump(mode="json")}
        body = json.dumps({"type": event.kind, "timestamp": data["event"]["at"], "data": data})
        name, now = f"msg_{job.id}_{event.id}", datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": name,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(name, now, body),
        }
        try:
            async with (
                aiohttp.ClientSession(timeout=TIMEOUT, trust_env=True) as session,
                session.post(self._url, data=body, headers=headers, allow_redirects=False) as reply,
            ):
                if not 200 <= reply.status < 300:
                    raise Refused(reply.status, reply.headers.get("retry-after", ""))
        except (aiohttp.ClientError, TimeoutError) as error:
            raise CodeFailed(f"The receiver did not answer: {type(error).__name__}.") from None
