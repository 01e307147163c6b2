"""Ringcast and Artemis as STOMP servers, under one load program.

A queue's messages are acknowledged one by one, and a topic's not at all. None is persistent.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from .. import programs
from ..bench import Endpoint
from .queues import QUEUE, SHORTEST_JAVA_WARMUP_S, Artemis, Load, RingcastQueue
from .topics import peer_load


def _load(endpoint: Endpoint, load: Load, is_queue: bool) -> list[str]:
    protocol, name = ("stomp-queue", QUEUE) if is_queue else ("stomp", "ticks")
    return [*peer_load(protocol, endpoint), "--topic", name, *load.perf_flags()]


@dataclass(frozen=True)
class RingcastStomp:
    is_queue: bool
    needs = (programs.RINGCAST, programs.PEER_LOAD)

    def serve(self, directory: Path, endpoint: Endpoint) -> list[str]:
        command = RingcastQueue(is_failsafe=False).serve(directory, endpoint)
        command[command.index("--listen") + 1] = f"tcp://{endpoint.ip}:0"
        return [*command, "--stomp", str(endpoint)]

    def load(self, endpoint: Endpoint, load: Load) -> list[str]:
        return _load(endpoint, load, self.is_queue)


@dataclass(frozen=True)
class ArtemisStomp:
    is_queue: bool
    needs = (programs.ARTEMIS, programs.PEER_LOAD)

    # A subscriber that does not acknowledge is silent, and Artemis would drop it after a minute.
    ACCEPTOR = (
        "protocols=STOMP;anycastPrefix=/queue/;multicastPrefix=/topic/;connectionTtl=3600000;"
        "tcpSendBufferSize=1048576;tcpReceiveBufferSize=1048576;useEpoll=true"
    )

    def serve(self, directory: Path, endpoint: Endpoint) -> list[str]:
        broker = Artemis(is_failsafe=False, groups_syncs=False, acceptor=self.ACCEPTOR)
        return broker.serve(directory, endpoint)

    def load(self, endpoint: Endpoint, load: Load) -> list[str]:
        warmup_s = max(load.warmup_s, SHORTEST_JAVA_WARMUP_S)
        return _load(endpoint, replace(load, warmup_s=warmup_s), self.is_queue)
