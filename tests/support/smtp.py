"""A mail server on loopback that keeps what it is sent."""

import email
import email.policy
import re

from aiosmtpd.controller import Controller

from support.processes import free_port


class Mailbox:
    def __init__(self):
        self.port = free_port()
        self.url = f"smtp+plain://127.0.0.1:{self.port}"
        self.messages = []

    def start(self):
        self._controller = Controller(
            self, hostname="127.0.0.1", port=self.port, server_hostname="localhost", ready_timeout=60
        )
        self._controller.start()

    def stop(self):
        self._controller.stop()

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def to(self, address, subject=""):
        return [one for one in self.messages if one["To"] == address and one["Subject"].startswith(subject)]


def text_of(message):
    return message.get_body(["plain"]).get_content()


def link_in(message):
    return re.search(r"http\S+", text_of(message))[0]
