"""The trial of a broker at rest."""

import resource
import select
import time
from contextlib import ExitStack

from ..bench import LOOPBACK, Bench, CpuMeter, Figures, Trial
from ..brokers.topics import Nats, Ringcast
from ..commands import CompareError


def logged_in(server: Ringcast | Nats, connections: int) -> Trial:
    """Connections log in and then say nothing."""

    def run(bench: Bench) -> Figures:
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        if most_files < connections + 100:
            raise CompareError(f"{connections} connections need a higher `ulimit -Hn`")
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        broker = bench.start_server(server.serve(LOOPBACK))
        with ExitStack() as sockets:
            hangups = select.poll()
            for _ in range(connections):
                connection = sockets.enter_context(LOOPBACK.connect())
                server.log_in(connection)
                hangups.register(connection, select.POLLRDHUP)
            time.sleep(bench.settings.warmup)
            meter = CpuMeter(broker)
            time.sleep(bench.settings.seconds)
            figures = {"broker_cpu_percent": meter.percent(), "memory_mb": broker.resident_mb()}
            if closed := hangups.poll(0):
                raise broker.failure(f"closed {len(closed)} silent connections; lower --seconds")
        return figures

    return Trial(run, server.needs)
