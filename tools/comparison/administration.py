"""The trials of a broker under administration: secured, scraped, listed and logged in to."""

import json
import socket
import subprocess
import threading
import urllib.request
from contextlib import ExitStack

from .bench import PORT, START_LIMIT_S, Bench, CpuMeter, Endpoint, Figures, Process
from .programs import RINGCAST, CompareError
from .queues import ringcast
from .servers import Ringcast
from .trials import Trial, load_flags, perf_figures

METRICS = "http://127.0.0.1:7280/metrics"
TRADER = ("--user", "trader", "--password", "secret")


def _serve(bench: Bench, is_secured: bool, queues: int = 0) -> Process:
    folder, endpoint = bench.scratch / "conf", Endpoint()
    folder.mkdir()
    files = {
        "ringcast.conf": f"listen = tcp://{endpoint}\nauthorization = {is_secured}\n",
        "queues.conf": "".join(f"orders.{number}\n" for number in range(queues)),
        "topics.conf": "> secure\n",
        "users.conf": "trader::\n",
        "acl.conf": "TOPIC=> USER=trader PERM=all\nADMIN USER=trader PERM=view-server\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    passwd = [str(RINGCAST), "passwd", "--config", str(folder), "trader"]
    subprocess.run(passwd, input=b"secret\n", check=True, capture_output=True)
    serve = [str(RINGCAST), "serve", "--config", str(folder), "--cores", "1", "--idle", "sleep"]
    return bench.start_server([*serve, "--data", str(bench.scratch / "data")], endpoint)


def _scrape(stop: threading.Event, pages: list[bytes]) -> None:
    request = urllib.request.Request(
        METRICS, headers={"Authorization": "Basic dHJhZGVyOnNlY3JldA=="}
    )
    while not stop.wait(1):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as page:
            pages.append(page.read())


def quotes(is_watched: bool) -> Trial:
    """Quotes on secure topics. If watched, authorization is on and it is scraped each second."""

    def run(bench: Bench) -> Figures:
        meter = CpuMeter(_serve(bench, is_watched))
        stop, pages = threading.Event(), list[bytes]()
        if is_watched:
            threading.Thread(target=_scrape, args=(stop, pages), daemon=True).start()
        load = [*Ringcast().load(Endpoint()), *TRADER, *load_flags(bench.settings, 1, 0)]
        report = bench.start(load, bench.settings.load_cpu).report()
        stop.set()
        if is_watched and not pages:
            raise CompareError(f"{METRICS} was never read")
        return perf_figures(report, meter)

    return Trial(run, Ringcast.needs)


def listing(queues: int) -> Trial:
    def run(bench: Bench) -> Figures:
        _serve(bench, is_secured=True, queues=queues)
        listed = subprocess.check_output([*ringcast("admin", Endpoint()), "--json", "show queues"])
        if listed.count(b'"orders.') != queues:
            raise CompareError(f"`show queues` did not list {queues:,}")
        return _longest_chore()

    return Trial(run, Ringcast.needs, extra_s=30)


def logins(count: int) -> Trial:
    """Every connection sends its HELLO before any reads its WELCOME."""
    version = (1).to_bytes(2, "little")
    payload = b"RCST" + version + version + b"\0\0\6trader\6secret\0"

    def run(bench: Bench) -> Figures:
        _serve(bench, is_secured=True)
        with ExitStack() as stack:
            address = (Endpoint().ip, PORT)
            peers = [
                stack.enter_context(socket.create_connection(address, START_LIMIT_S))
                for _ in range(count)
            ]
            for peer in peers:
                peer.sendall(len(payload).to_bytes(3, "little") + b"\x01" + payload)
            if not all(b"\x81RCST" in peer.recv(4096) for peer in peers):
                raise CompareError("a login was refused")
            return _longest_chore()

    return Trial(run, Ringcast.needs, extra_s=30)


def _longest_chore() -> Figures:
    lines = subprocess.check_output([*ringcast("stats", Endpoint()), *TRADER, "--json"])
    rows = map(json.loads, lines.splitlines())
    return {"chore_us": max(row["value"] for row in rows if row["name"] == "core_longest_chore_us")}
