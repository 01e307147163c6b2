"""The brokers of the rows on queues: how to start each with a queue on disk, and load it.

A failsafe broker syncs a message before it confirms it. One that is not confirms first: Ringcast
then syncs within 10 ms, and the peers are let off syncing for the whole of a trial.
"""

import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from .. import programs
from ..bench import Endpoint
from ..programs import Program
from . import ringcast
from .topics import peer_load

QUEUE = "orders"
BODY_BYTES = 1024
# The most messages sent and not yet received, and a prefetch that never holds those back.
IN_FLIGHT = 2048
PREFETCH = 2 * IN_FLIGHT
# The just-in-time compiler shares the one CPU of each end.
SHORTEST_JAVA_WARMUP_S = 12
CHANNEL = "[quotes]\naddress=239.255.72.22:7223\ninterface=127.0.0.1\nttl=0\n"


@dataclass(frozen=True)
class Traffic:
    is_persistent: bool
    body_bytes: int
    prefetch: int
    is_topic: bool = False
    """Only JmsLoad heeds it."""


ORDERS = Traffic(is_persistent=True, body_bytes=BODY_BYTES, prefetch=PREFETCH)


@dataclass(frozen=True)
class Load:
    unconfirmed: int
    warmup_s: float
    seconds: float
    traffic: Traffic = ORDERS
    rate: int = 0
    """Only JmsLoad heeds it."""

    def jms_arguments(self) -> list[str]:
        """What JmsLoad takes after the factory and its URL."""
        destination = ("topic", "ticks") if self.traffic.is_topic else ("queue", QUEUE)
        bounds = (self.traffic.body_bytes, self.unconfirmed, IN_FLIGHT)
        times = (max(self.warmup_s, SHORTEST_JAVA_WARMUP_S), self.seconds)
        return [*destination, *map(str, (*bounds, *times, self.traffic.is_persistent, self.rate))]

    def perf_flags(self) -> list[str]:
        unconfirmed = ("--unconfirmed", str(self.unconfirmed)) if self.traffic.is_persistent else ()
        return [
            *("--size", str(self.traffic.body_bytes), *unconfirmed),
            *("--in-flight", str(IN_FLIGHT), "--prefetch", str(self.traffic.prefetch)),
            *("--warmup", f"{self.warmup_s:f}s", "--duration", f"{self.seconds:f}s"),
            *("--json", "--quiet"),
        ]


class QueueServer(Protocol):
    @property
    def needs(self) -> tuple[Program, ...]: ...

    def serve(self, directory: Path, endpoint: Endpoint) -> list[str]:
        """The command that runs the server, with all its files in `directory`."""

    def load(self, endpoint: Endpoint, load: Load) -> list[str]:
        """The command that sends, receives and acknowledges, and reports as `ringcast perf`."""


@dataclass(frozen=True)
class RingcastQueue:
    is_failsafe: bool
    store: str = ""
    """The lines of a store's section, to use in place of a built-in store."""
    prefetch: int = 0
    max_msg_memory_mb: int = 1024
    idle: str = "adaptive"
    topics: str = ">"
    needs = (programs.RINGCAST,)

    def serve(self, directory: Path, endpoint: Endpoint) -> list[str]:
        built_in = "$sys.failsafe" if self.is_failsafe else "$sys.nonfailsafe"
        prefetch = f",prefetch={self.prefetch}" if self.prefetch else ""
        multicast = "multicast = enabled\n" if "channel=" in self.topics else ""
        files = {
            "ringcast.conf": f"max_msg_memory = {self.max_msg_memory_mb}MB\n{multicast}",
            "queues.conf": f"{QUEUE} store={QUEUE if self.store else built_in}{prefetch}\n",
            "topics.conf": f"{self.topics}\n",
            "channels.conf": CHANNEL if multicast else "",
            "stores.conf": f"[{QUEUE}]\n{self.store}" if self.store else "",
        }
        return ringcast.serve(directory, files, endpoint.url, self.idle)

    def load(self, endpoint: Endpoint, load: Load) -> list[str]:
        perf = ringcast.client("perf", endpoint)
        mode = "persistent" if load.traffic.is_persistent else "non-persistent"
        return [*perf, "--queue", QUEUE, "--mode", mode, *load.perf_flags()]


@dataclass(frozen=True)
class RingcastJms:
    """Ringcast, loaded by the program that loads Artemis, and after as long a warm-up."""

    is_failsafe: bool
    prefetch: int
    needs = (programs.RINGCAST, programs.RINGCAST_JMS)

    def serve(self, directory: Path, endpoint: Endpoint) -> list[str]:
        topics = f"> prefetch={self.prefetch}"
        broker = RingcastQueue(self.is_failsafe, prefetch=self.prefetch, topics=topics)
        return broker.serve(directory, endpoint)

    def load(self, endpoint: Endpoint, load: Load) -> list[str]:
        factory = ("io.ringcast.jms.RingcastConnectionFactory", endpoint.url)
        return [*java("JmsLoad", programs.RINGCAST_JMS_PATH), *factory, *load.jms_arguments()]


@dataclass(frozen=True)
class JetStream:
    is_failsafe: bool
    needs = (programs.NATS, programs.PEER_LOAD)

    def serve(self, directory: Path, endpoint: Endpoint) -> list[str]:
        # Its default is to sync every two minutes.
        sync = ", sync_interval: always" if self.is_failsafe else ""
        config = directory / "nats.conf"
        config.write_text(f'listen: "{endpoint}"\njetstream {{store_dir: "{directory}"{sync}}}\n')
        return ["env", "GOGC=400", str(programs.NATS), "--config", str(config)]

    def load(self, endpoint: Endpoint, load: Load) -> list[str]:
        protocol = "jetstream" if self.is_failsafe else "jetstream-async"
        return [*peer_load(protocol, endpoint), "--topic", QUEUE, *load.perf_flags()]


@dataclass(frozen=True)
class Artemis:
    is_failsafe: bool
    groups_syncs: bool
    """Whether the journal gathers writes before a sync, which only delays a lone waiting send."""
    acceptor: str = "protocols=CORE"
    needs = (programs.ARTEMIS,)

    BUFFER_TIMEOUT_NS = 200_000
    OVERHEAD_BYTES = 512

    def serve(self, directory: Path, endpoint: Endpoint) -> list[str]:
        journal = "ASYNCIO" if self.is_failsafe else "MAPPED"
        timeout_ns = self.BUFFER_TIMEOUT_NS if self.is_failsafe and self.groups_syncs else 0
        return [
            *java("ArtemisBroker"),
            *(f"{endpoint.url}?{self.acceptor}", QUEUE, str(directory)),
            *(journal, str(timeout_ns), str(self.is_failsafe)),
        ]

    def load(self, endpoint: Endpoint, load: Load) -> list[str]:
        # Artemis measures windows in bytes, and this allows for what it adds to a body.
        message_bytes = load.traffic.body_bytes + self.OVERHEAD_BYTES
        window_bytes = PREFETCH * message_bytes
        options = {
            "consumerWindowSize": load.traffic.prefetch * message_bytes,
            "producerWindowSize": window_bytes,
            # Asynchronous sends are only confirmed with this set.
            "confirmationWindowSize": window_bytes if load.unconfirmed > 1 else -1,
            "dupsOKBatchSize": 64 * BODY_BYTES,
        }
        url = f"{endpoint.url}?" + "&".join(f"{name}={value}" for name, value in options.items())
        factory = "org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory"
        return [*java("JmsLoad"), factory, url, *load.jms_arguments()]


def java(main_class: str, class_path: str = programs.ARTEMIS_PATH) -> list[str]:
    return [
        *("java", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms1g", "-Xmx1g"),
        "-XX:+AlwaysPreTouch",
        f"-Djava.library.path={programs.ARTEMIS_JARS.parent}/lib/linux-{platform.machine()}",
        "-Dio.netty.leakDetection.level=disabled",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
        *("-cp", class_path, main_class),
    ]
