"""The brokers of the rows on quotes: how to start each one, and load its topics by TCP."""

import socket
from dataclasses import dataclass
from typing import Protocol

from .. import programs
from ..bench import PORT, SCRATCH, Endpoint
from ..commands import CompareError, output
from ..programs import Program
from . import ringcast


class Server(Protocol):
    @property
    def needs(self) -> tuple[Program, ...]: ...

    def serve(self, endpoint: Endpoint) -> list[str]:
        """The command that runs the server."""

    def load(self, endpoint: Endpoint) -> list[str]:
        """The command that loads it by TCP, and takes the flags of `ringcast perf`."""


@dataclass(frozen=True)
class Ringcast:
    idle: str = "adaptive"
    cores: int = 1
    needs = (programs.RINGCAST,)

    def serve(self, endpoint: Endpoint) -> list[str]:
        return [
            *(str(programs.RINGCAST), "serve", "--listen", endpoint.url),
            *("--cores", str(self.cores), "--idle", self.idle, "--http", "off"),
            *("--data", str(SCRATCH / "data"), "--multicast-interface", endpoint.ip),
        ]

    def load(self, endpoint: Endpoint, multicast: str = "off") -> list[str]:
        return [*ringcast.client("perf", endpoint), "--mode", "reliable", "--multicast", multicast]

    def log_in(self, connection: socket.socket) -> None:
        _exchange(connection, ringcast.hello(), ringcast.WELCOME)


@dataclass(frozen=True)
class RingcastTls:
    """Ringcast on an ssl:// listener, with a self-signed certificate."""

    needs = (programs.RINGCAST,)

    CERTIFICATE, KEY = str(SCRATCH / "cert.pem"), str(SCRATCH / "key.pem")

    def serve(self, endpoint: Endpoint) -> list[str]:
        output(
            *("openssl", "req", "-x509", "-newkey", "ec", "-nodes", "-subj", "/CN=broker"),
            *("-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", self.KEY, "-out", self.CERTIFICATE),
            *("-addext", f"subjectAltName=IP:{endpoint.ip}"),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
        )
        main = f"ssl_server_identity = {self.CERTIFICATE}\nssl_server_key = {self.KEY}\n"
        files = {"ringcast.conf": main, "topics.conf": ">\n"}
        return ringcast.serve(SCRATCH, files, f"ssl://{endpoint}")

    def load(self, endpoint: Endpoint) -> list[str]:
        return [
            *(str(programs.RINGCAST), "perf", "--server", f"ssl://{endpoint}"),
            *("--ca", self.CERTIFICATE, "--mode", "reliable", "--multicast", "off"),
        ]


@dataclass(frozen=True)
class Nats:
    gc_percent: int = 400
    """GOGC. Collecting less often than Go's 100 is faster over many topics, and takes memory."""
    needs = (programs.NATS, programs.PEER_LOAD)

    def serve(self, endpoint: Endpoint) -> list[str]:
        # Core NATS with no logins, tracing or monitoring. Its limits on slow consumers are far
        # above what the load keeps in flight, and Go sizes itself to the one CPU that it is given.
        server = [str(programs.NATS), "--addr", endpoint.ip, "--port", str(PORT)]
        return ["env", f"GOGC={self.gc_percent}", *server]

    def load(self, endpoint: Endpoint) -> list[str]:
        return peer_load("nats", endpoint)

    def log_in(self, connection: socket.socket) -> None:
        _exchange(connection, b'CONNECT {"verbose":false}\r\nPING\r\n', b"PONG\r\n")


@dataclass(frozen=True)
class Redis:
    """It saves nothing, and never cuts off a subscriber that is behind."""

    needs = (programs.REDIS, programs.PEER_LOAD)

    def serve(self, endpoint: Endpoint) -> list[str]:
        return [
            *programs.REDIS_COMMAND,
            *("--bind", endpoint.ip, "--port", str(PORT), "--dir", str(SCRATCH)),
            *("--save", "", "--appendonly", "no", "--latency-tracking", "no"),
            *("--client-output-buffer-limit", "pubsub 0 0 0", "--logfile", "/dev/stderr"),
        ]

    def load(self, endpoint: Endpoint) -> list[str]:
        return peer_load("redis", endpoint)


@dataclass(frozen=True)
class Relay:
    spin: bool = False
    needs = (programs.RELAY, programs.PEER_LOAD)

    def serve(self, endpoint: Endpoint) -> list[str]:
        return [str(programs.RELAY), "--listen", str(endpoint), *(["--spin"] if self.spin else [])]

    def load(self, endpoint: Endpoint) -> list[str]:
        return peer_load("relay", endpoint)


def peer_load(protocol: str, endpoint: Endpoint) -> list[str]:
    return [str(programs.PEER_LOAD), protocol, "--server", str(endpoint)]


def _exchange(connection: socket.socket, greeting: bytes, wanted: bytes) -> None:
    connection.sendall(greeting)
    heard = b""
    while wanted not in heard:
        more = connection.recv(4096)
        if not more:
            raise CompareError(f"the server closed a new connection, saying {heard!r}")
        heard += more
