"""The brokers that clients reach by TCP: how to start each one, load it and log in to it."""

import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from . import programs
from .bench import PORT, Bench, Endpoint
from .programs import CompareError, Program


class Server(Protocol):
    @property
    def needs(self) -> tuple[Program, ...]: ...

    def serve(self, bench: Bench, endpoint: Endpoint) -> list[str]:
        """The command that runs the server."""

    def load(self, endpoint: Endpoint) -> list[str]:
        """The command that loads it by TCP, and takes the flags of `ringcast perf`."""

    def log_in(self, connection: socket.socket) -> None:
        """Completes the handshake of a new connection."""


@dataclass(frozen=True)
class Ringcast:
    idle: str = "adaptive"
    cores: int = 1
    needs = (programs.RINGCAST,)

    def serve(self, bench: Bench, endpoint: Endpoint) -> list[str]:
        return [
            *(str(programs.RINGCAST), "serve", "--listen", f"tcp://{endpoint}"),
            *("--cores", str(self.cores), "--idle", self.idle, "--http", "off"),
            *("--data", str(bench.scratch / "data"), "--multicast-interface", endpoint.ip),
        ]

    def load(self, endpoint: Endpoint, multicast: str = "off") -> list[str]:
        return [
            *(str(programs.RINGCAST), "perf", "--server", f"tcp://{endpoint}"),
            *("--mode", "reliable", "--multicast", multicast),
        ]

    def log_in(self, connection: socket.socket) -> None:
        hello, welcome, version = b"\x01", b"\x81", (1).to_bytes(2, "little")
        # No features, client id, user, password or session token.
        payload = b"RCST" + version + version + bytes(5)
        connection.sendall(len(payload).to_bytes(3, "little") + hello + payload)
        _expect(connection, welcome + b"RCST")


@dataclass(frozen=True)
class RingcastTls:
    """Ringcast on an ssl:// listener, with a self-signed certificate that it keeps in `folder`."""

    folder: Path

    def serve(self, endpoint: Endpoint) -> list[str]:
        subprocess.run(
            [
                *("openssl", "req", "-x509", "-newkey", "ec", "-nodes", "-subj", "/CN=broker"),
                *("-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", "key.pem", "-out", "cert.pem"),
                *("-addext", f"subjectAltName=IP:{endpoint.ip}"),
                *("-addext", "basicConstraints=critical,CA:FALSE"),
            ],
            cwd=self.folder,
            check=True,
            capture_output=True,
        )
        main = f"listen = ssl://{endpoint}\nssl_server_identity = cert.pem\n"
        (self.folder / "ringcast.conf").write_text(f"{main}ssl_server_key = key.pem\n")
        for name in ("queues.conf", "topics.conf"):
            (self.folder / name).write_text(">\n")
        return [
            *(str(programs.RINGCAST), "serve", "--config", str(self.folder)),
            *("--cores", "1", "--data", str(self.folder / "data"), "--http", "off"),
        ]

    def load(self, endpoint: Endpoint) -> list[str]:
        return [
            *(str(programs.RINGCAST), "perf", "--server", f"ssl://{endpoint}"),
            *("--ca", str(self.folder / "cert.pem"), "--mode", "reliable", "--multicast", "off"),
        ]


@dataclass(frozen=True)
class Nats:
    gc_percent: int = 400
    """GOGC. Collecting less often than Go's 100 is faster over many topics, and takes memory."""
    needs = (programs.NATS, programs.PEER_LOAD)

    def serve(self, bench: Bench, endpoint: Endpoint) -> list[str]:
        # Core NATS with no logins, tracing or monitoring. Its limits on slow consumers are far
        # above what the load keeps in flight, and Go sizes itself to the one CPU that it is given.
        server = [str(programs.NATS), "--addr", endpoint.ip, "--port", str(PORT)]
        return ["env", f"GOGC={self.gc_percent}", *server]

    def load(self, endpoint: Endpoint) -> list[str]:
        return [str(programs.PEER_LOAD), "nats", "--server", str(endpoint)]

    def log_in(self, connection: socket.socket) -> None:
        connection.sendall(b'CONNECT {"verbose":false}\r\nPING\r\n')
        _expect(connection, b"PONG\r\n")


@dataclass(frozen=True)
class Relay:
    spin: bool = False
    needs = (programs.RELAY, programs.PEER_LOAD)

    def serve(self, bench: Bench, endpoint: Endpoint) -> list[str]:
        return [str(programs.RELAY), "--listen", str(endpoint), *(["--spin"] if self.spin else [])]

    def load(self, endpoint: Endpoint) -> list[str]:
        return [str(programs.PEER_LOAD), "relay", "--server", str(endpoint)]

    def log_in(self, connection: socket.socket) -> None:
        connection.sendall(b"S")
        _expect(connection, b"S")


def _expect(connection: socket.socket, wanted: bytes) -> None:
    heard = b""
    while wanted not in heard:
        more = connection.recv(4096)
        if not more:
            raise CompareError(f"the server closed a new connection, saying {heard!r}")
        heard += more
