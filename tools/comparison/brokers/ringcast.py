"""The `ringcast` command, and the little of the protocol that a trial speaks itself."""

import json
from pathlib import Path

from ..bench import LOOPBACK, POLL_S, Endpoint, comes_true
from ..commands import CompareError, output
from ..programs import RINGCAST

WELCOME = b"\x81RCST"


def serve(
    folder: Path,
    files: dict[str, str],
    listen: str,
    idle: str = "adaptive",
    data: Path | None = None,
    http: str = "off",
) -> list[str]:
    """Writes the configuration files, and returns the command of a broker with one core."""
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return [
        *(str(RINGCAST), "serve", "--listen", listen, "--config", str(folder), "--cores", "1"),
        *("--data", str(data or folder / "data"), "--idle", idle, "--http", http),
    ]


def client(command: str, endpoint: Endpoint = LOOPBACK) -> list[str]:
    return [str(RINGCAST), command, "--server", endpoint.url]


def statistic(name: str, endpoint: Endpoint = LOOPBACK, login: tuple[str, ...] = ()) -> int:
    """Added up over its labels."""
    rows = map(json.loads, output(*client("stats", endpoint), *login, "--json").splitlines())
    return sum(row["value"] for row in rows if row["name"] == name)


def await_statistic(name: str, value: int, endpoint: Endpoint = LOOPBACK) -> None:
    if not comes_true(lambda: statistic(name, endpoint) == value, pause_s=10 * POLL_S):
        raise CompareError(f"{name} is {statistic(name, endpoint):,}, and should be {value:,}")


def hello(user: bytes = b"", password: bytes = b"") -> bytes:
    """A connection's first frame, with no features, client id or session token."""
    version = (1).to_bytes(2, "little")
    login = b"".join(bytes([len(text)]) + text for text in (user, password))
    payload = b"RCST" + version + version + bytes(2) + login + bytes(1)
    return len(payload).to_bytes(3, "little") + b"\x01" + payload
