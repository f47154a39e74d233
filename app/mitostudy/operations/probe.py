"""The containers' health checks: `python -m mitostudy.operations.probe web PORT`, or `... worker`.

They run every few seconds, so they import none of the application.
"""

import http.client
import os
import socket
import sys


def web_is_ready(port: int) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/readyz")
    return connection.getresponse().status == 200


def worker_is_heard() -> bool:
    """Whether a worker on this host has written its heartbeat lately."""
    import psycopg

    url = os.environ["MITOSTUDY_DATABASE_URL"].replace("postgresql+psycopg:", "postgresql:", 1)
    query = "SELECT FROM heartbeat WHERE host = %s AND at > timezone('UTC', now()) - interval '20 seconds'"
    with psycopg.connect(url) as connection:
        return connection.execute(query, [socket.gethostname()]).rowcount > 0


if __name__ == "__main__":
    sys.exit(not (web_is_ready(int(sys.argv[2])) if sys.argv[1] == "web" else worker_is_heard()))
