from anyio.from_thread import start_blocking_portal


def run_async(coroutine):
    """In a thread of its own: after a browser test, Playwright's event loop is running in the main one."""
    with start_blocking_portal() as portal:
        return portal.call(lambda: coroutine)
