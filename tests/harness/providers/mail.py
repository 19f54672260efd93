"""A real SMTP server on loopback."""

import email
import email.policy

from aiosmtpd.controller import Controller

from harness.waiting import free_port


class Mailbox:
    def __init__(self):
        self.mails = []
        """Each one's recipient, subject and text."""
        self.refusals = 0
        """How many of the next it turns away."""
        self._server = Controller(self, hostname="127.0.0.1", port=free_port(), ready_timeout=60)
        self.url = f"mailto://127.0.0.1:{self._server.port}?from=chordal@example.com"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    async def handle_DATA(self, server, session, envelope):
        if self.refusals:
            self.refusals -= 1
            return "451 Try again later"
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        if mail.get_content_type() != "text/plain":
            return "554 Only plain text is expected"
        self.mails.append((*envelope.rcpt_tos, mail["subject"], mail.get_content()))
        return "250 OK"

    def about(self, text):
        return [each for each in self.mails if text in each[1] + each[2]]
