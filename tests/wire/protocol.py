"""CARLA's two ports: msgpack-rpc for calls, and length-prefixed streams for sensors and the world's state."""

import selectors
import socket
import struct
from contextlib import suppress

import msgpack

COLLISION = 0  # sensor types, as release 0.9.16 numbers them
RGB = 13
WORLD = 17
WORLD_IN_0_9_15 = 16
BOOL, INT, FLOAT, STRING, COLOUR = range(1, 6)  # attribute types; 0.9.15 numbers them from 0


class Refused(Exception):
    """The client raises this as a RuntimeError."""


class Bare(list):
    """A result that goes without the usual envelope."""


def pack(value):
    return msgpack.packb(value, use_single_float=False)


class Ports:
    """`service` has a method for each call. One annotated `-> None` has the envelope of a call without a value."""

    def __init__(self, service, port):
        self._service = service
        self._selector = selectors.DefaultSelector()
        self._subscribers = {}
        self.port = self._listen(port, self._accept_caller)
        self._stream_port = self._listen(0, self._accept_subscriber)

    def watch(self, file, handler):
        self._selector.register(file, selectors.EVENT_READ, handler)

    def poll(self, seconds):
        for key, _ in self._selector.select(seconds):
            key.data(key.fileobj)

    def token(self, stream):
        return struct.pack("<IHBB16x", stream, self._stream_port, 1, 0)

    def subscribed(self, stream):
        return stream in self._subscribers.values()

    def publish(self, stream, kind, frame, seconds, body):
        message = struct.pack("<IQQd6f", 48 + len(body), kind, frame, seconds, *[0] * 6) + body
        for subscriber in [each for each, wanted in self._subscribers.items() if wanted == stream]:
            with suppress(OSError):
                subscriber.sendall(message)

    def _listen(self, port, handler):
        listener = socket.create_server(("127.0.0.1", port))
        self.watch(listener, handler)
        return listener.getsockname()[1]

    def _accept(self, listener, handler):
        connection, _ = listener.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(5)

        def receive(_):
            with suppress(OSError):
                if data := connection.recv(1 << 16):
                    return handler(connection, data)
            self._selector.unregister(connection)
            self._subscribers.pop(connection, None)
            return connection.close()

        self.watch(connection, receive)

    def _accept_subscriber(self, listener):
        self._accept(listener, lambda it, data: self._subscribers.update({it: int.from_bytes(data, "little")}))

    def _accept_caller(self, listener):
        unpacker = msgpack.Unpacker()

        def answer(connection, data):
            unpacker.feed(data)
            for _, number, name, (_, *arguments) in unpacker:
                reply = pack([1, number, *self._call(name, arguments)])
                with suppress(OSError):  # the calls of a client that has gone still take effect
                    connection.sendall(reply)

        self._accept(listener, answer)

    def _call(self, name, arguments):
        if (method := getattr(self._service, name, None)) is None:
            return f"unknown method {name}", None
        void = method.__annotations__.get("return", ...) is None
        try:
            value = method(*arguments)
        except Refused as refusal:
            return None, [[True if void else 0, [str(refusal)]]]
        return None, value if isinstance(value, Bare) else [[False]] if void else [[1, value]]
