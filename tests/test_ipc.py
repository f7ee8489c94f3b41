import sys

import pytest
from steerwatch.ipc import ChannelClosed, Child

ECHO = """
from steerwatch.ipc import channel_to_parent
parent = channel_to_parent()
while message := parent.receive():
    print("chatter", flush=True)
    parent.send(message)
"""


def test_messages_outlive_a_childs_printing_and_its_end_is_an_error(capfd):
    child = Child([sys.executable, "-c", ECHO])
    with child.incoming:
        for message in ({"a": 1.5}, bytes(1_000_000)):  # the second is more than a pipe holds
            child.send(message)
            assert child.receive() == message
        child.send(None)
        with pytest.raises(ChannelClosed):
            child.receive()
    assert child.process.wait() == 0
    with pytest.raises(ChannelClosed):
        child.send("anyone?")
    child.stop_sending()
    assert capfd.readouterr().err.count("chatter") == 2
