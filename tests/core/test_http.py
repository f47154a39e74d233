import asyncio
from unittest.mock import Mock, call

from mitostudy.core.http import Joining
from support.loops import run_async

HEAD = b"HTTP/1.1 200 OK\r\n\r\n"


def sent_by(use):
    """What reaches the real transport by the next turn of the loop."""
    transport = Mock(is_closing=lambda: False)

    async def run():
        use(Joining(transport, asyncio.get_running_loop()))
        await asyncio.sleep(0)

    run_async(run())
    return transport.mock_calls


def test_a_head_goes_out_with_its_body():
    sent = sent_by(lambda joining: [joining.write(data) for data in (HEAD, b"first", b"second")])
    assert sent == [call.writelines((HEAD, b"first")), call.write(b"second")]


def test_a_head_without_a_body_is_not_kept_back():
    assert sent_by(lambda joining: joining.write(HEAD)) == [call.writelines((HEAD, b""))]
    assert sent_by(lambda joining: (joining.write(HEAD), joining.close())) == [
        call.writelines((HEAD, b"")),
        call.close(),
    ]
