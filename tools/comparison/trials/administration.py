"""The trials of a broker under administration: secured, scraped, listed and logged in to."""

import base64
import threading
import urllib.request
from contextlib import ExitStack

from ..bench import LOOPBACK, SCRATCH, Bench, CpuMeter, Figures, Process, Trial
from ..brokers import ringcast
from ..brokers.topics import Ringcast
from ..commands import CompareError, output
from ..programs import RINGCAST
from .perf import load_flags, perf_figures

HTTP = "127.0.0.1:7280"
METRICS = f"http://{HTTP}/metrics"
USER, PASSWORD = "trader", "secret"
LOGIN = ("--user", USER, "--password", PASSWORD)


def _serve(bench: Bench, is_secured: bool, queues: int = 0) -> Process:
    files = {
        "ringcast.conf": f"authorization = {is_secured}\n",
        "queues.conf": "".join(f"orders.{number}\n" for number in range(queues)),
        "topics.conf": "> secure\n",
        "users.conf": f"{USER}::\n",
        "acl.conf": f"TOPIC=> USER={USER} PERM=all\nADMIN USER={USER} PERM=view-server\n",
    }
    serve = ringcast.serve(SCRATCH, files, LOOPBACK.url, "sleep", http=HTTP)
    output(str(RINGCAST), "passwd", "--config", str(SCRATCH), USER, given=f"{PASSWORD}\n")
    return bench.start_server(serve)


def _scrape(stop: threading.Event, pages: list[bytes]) -> None:
    login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    request = urllib.request.Request(METRICS, headers={"Authorization": f"Basic {login}"})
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
        load = [*Ringcast().load(LOOPBACK), *LOGIN, *load_flags(bench.settings)]
        report = bench.start_load(load).report()
        stop.set()
        if is_watched and not pages:
            raise CompareError(f"{METRICS} was never read")
        return perf_figures(report, meter)

    return Trial(run, Ringcast.needs)


def listing(queues: int) -> Trial:
    def run(bench: Bench) -> Figures:
        _serve(bench, is_secured=True, queues=queues)
        listed = output(*ringcast.client("admin"), "--json", "show queues")
        if listed.count('"orders.') != queues:
            raise CompareError(f"`show queues` did not list {queues:,}")
        return _longest_chore()

    return Trial(run, Ringcast.needs, extra_s=30)


def logins(count: int) -> Trial:
    """Every connection sends its HELLO before any reads its WELCOME."""

    def run(bench: Bench) -> Figures:
        _serve(bench, is_secured=True)
        with ExitStack() as stack:
            peers = [stack.enter_context(LOOPBACK.connect()) for _ in range(count)]
            for peer in peers:
                peer.sendall(ringcast.hello(USER.encode(), PASSWORD.encode()))
            if not all(ringcast.WELCOME in peer.recv(4096) for peer in peers):
                raise CompareError("a login was refused")
            return _longest_chore()

    return Trial(run, Ringcast.needs, extra_s=30)


def _longest_chore() -> Figures:
    return {"chore_us": ringcast.statistic("core_longest_chore_us", login=LOGIN)}
