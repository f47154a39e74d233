"""Runs the web server in this process, and keeps a worker running beside it."""

import gc
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable, Sequence

import uvicorn

from mitostudy.core import chores, logs
from mitostudy.core.http import Http
from mitostudy.core.settings import settings
from mitostudy.errors import InputError


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port.") from None
    settings().address_file.write_text(f"http://localhost:{port}")
    return listener


def _without_ctrl_c(work: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    work()


def run_apart(work: Callable[[], None]) -> None:
    """In a process of its own, so that the web server does not keep the memory that it took."""
    child = multiprocessing.get_context("spawn").Process(target=_without_ctrl_c, args=(work,), daemon=True)
    child.start()
    child.join()
    if child.exitcode:
        raise InputError("The preparation stopped before it was done. Start again to carry on.")


def _work_while_parent_lives() -> None:
    from mitostudy import worker

    def stop_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    worker.run()


def _keep_a_worker(stopping: threading.Event) -> None:
    while not stopping.is_set():
        child = multiprocessing.get_context("spawn").Process(target=_work_while_parent_lives)
        child.start()
        while not stopping.wait(2) and child.is_alive():
            pass
        child.terminate()
        child.join()


def serve(listener: socket.socket, greeting: Sequence[str], *, with_worker: bool) -> None:
    from mitostudy.operations import request_counts
    from mitostudy.server import create_app
    from mitostudy.slides.pyramids import open_pyramid

    logs.configure()
    # Uvicorn's access log would show addresses, which hold secrets. Whom it trusts as a proxy is FORWARDED_ALLOW_IPS.
    config = uvicorn.Config(
        create_app(), http=Http, log_config=None, access_log=False, server_header=False, timeout_graceful_shutdown=5
    )
    # What was imported stays for good. Searching it for garbage would hold up all requests, again and again.
    gc.freeze()
    gc.set_threshold(10_000)
    stopping = threading.Event()
    chores.repeat_in_background(5, request_counts.save, stopping)
    # A file that another process has deleted keeps its room on the disk for as long as this one has it open.
    chores.repeat_in_background(300, open_pyramid.cache_clear, stopping)
    if with_worker:
        threading.Thread(target=_keep_a_worker, args=(stopping,)).start()
    logs.announce("\n".join([f"Mitostudy is at {settings().link('/')}", *greeting]))
    try:
        uvicorn.Server(config).run([listener])
    except KeyboardInterrupt:
        logs.announce("Stopped.")
    finally:
        stopping.set()
