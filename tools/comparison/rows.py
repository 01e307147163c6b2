"""What is compared, and the targets that Ringcast is held to."""

from dataclasses import dataclass
from typing import Literal

from . import (
    administration,
    aeron,
    backlogs,
    failover,
    features,
    jms,
    persistence,
    postgres,
    routes,
)
from .queues import BODY_BYTES, IN_FLIGHT, Artemis, JetStream, QueueServer, RingcastQueue, Traffic
from .servers import Nats, Relay, Ringcast
from .stomp import ArtemisStomp, RingcastStomp
from .trials import Trial, bare_multicast, idle, multicast, tcp, tls

RATE = "deliveries_per_sec"
QUEUE_RATE = "messages_per_sec"
LATENCY = ("p50_us", "p99_us", "p999_us")
QUEUE_PEERS = ("artemis", "jetstream")


@dataclass(frozen=True)
class Target:
    """A bound on the median of one of `subject`'s figures, as a multiple of `versus`'s if named."""

    figure: str
    relation: Literal[">=", ">", "<=", "<"]
    bound: float
    versus: str | None = None
    subject: str = "ringcast"


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    contenders: dict[str, Trial]
    shown: tuple[str, ...]
    targets: tuple[Target, ...]
    uses_disk: bool = False

    def describe(self, stored_size: object) -> str:
        """The title, with the setting that it may name."""
        return self.title.format(stored_size=stored_size)


def _tcp_rate(name: str, subscribers: int, times_nats: float) -> Row:
    return Row(
        name,
        f"TCP topic, reliable, 1 → {subscribers}",
        {
            "ringcast": tcp(Ringcast(), subscribers),
            "nats": tcp(Nats(), subscribers),
            "relay": tcp(Relay(), subscribers),
        },
        (RATE,),
        (Target(RATE, ">=", times_nats, "nats"),),
    )


def _shards() -> Row:
    # Spinning would count as CPU for each message, and the two shards share one CPU.
    return Row(
        "shards",
        "TCP topic, 1 → 1, across two shards on one CPU, --idle sleep",
        {"two shards": tcp(Ringcast("sleep", cores=2)), "one shard": tcp(Ringcast("sleep"))},
        (RATE, "broker_ns_per_msg"),
        (Target("broker_ns_per_msg", "<=", 1.5, "one shard", subject="two shards"),),
    )


def _tls() -> Row:
    return Row(
        "tls",
        "Topic, reliable, 1 → 1, bodies of 1 KB, with TLS and without",
        {"tls": tls(1024, is_encrypted=True), "tcp": tls(1024, is_encrypted=False)},
        (RATE, "broker_ns_per_msg"),
        (Target(RATE, ">=", 0.5, "tcp", subject="tls"),),
    )


def _route() -> Row:
    return Row(
        "route",
        "TCP topic, reliable, 1 → 1, through two routed brokers on one CPU, --idle sleep",
        {"route": routes.quotes(is_routed=True), "one broker": routes.quotes(is_routed=False)},
        (RATE, "broker_ns_per_msg", "all_brokers_ns_per_msg"),
        (Target("broker_ns_per_msg", "<=", 2, "one broker", subject="route"),),
    )


def _spinning_latency(rate: int) -> Row:
    return Row(
        f"spin-{rate // 1000}k",
        f"One-way latency at {rate:,} msg/s, broker and load spinning",
        {
            "ringcast": tcp(Ringcast("spin"), rate=rate, idle="spin"),
            "relay": tcp(Relay(spin=True), rate=rate, idle="spin"),
        },
        LATENCY,
        (Target("p50_us", "<=", 1.15, "relay"), Target("p99_us", "<=", 2, "relay")),
    )


def _default_latency(rate: int) -> Row:
    return Row(
        f"latency-{rate // 1000}k",
        f"One-way latency at {rate:,} msg/s, default idling",
        {"ringcast": tcp(Ringcast(), rate=rate), "nats": tcp(Nats(), rate=rate)},
        LATENCY,
        (Target("p50_us", "<", 1, "nats"),),
    )


def _multicast_rate(name: str, offload: str, times_aeron: float) -> Row:
    aerons = {
        "aeron, whole datagrams": aeron.multicast(offload, aeron.WHOLE_MTU),
        "aeron, IP fragments": aeron.multicast(offload, aeron.FRAGMENTED_MTU),
    }
    return Row(
        name,
        f"Multicast between two hosts, segmentation offload {offload} (two CPUs cramp Aeron)",
        {"ringcast": multicast(offload=offload), **aerons, "bare": bare_multicast(offload)},
        (RATE, "datagrams_per_sec"),
        tuple(Target(RATE, ">=", times_aeron, name) for name in aerons),
    )


def _multicast_fan_out() -> Row:
    rate = 100_000
    return Row(
        "multicast-16",
        f"Bytes leaving the broker's host at {rate:,} msg/s, by number of subscribing hosts",
        {"16 hosts": multicast(16, rate), "1 host": multicast(1, rate)},
        ("bytes_per_msg",),
        (Target("bytes_per_msg", "<=", 1.1, "1 host", subject="16 hosts"),),
    )


def _multicast_loss() -> Row:
    return Row(
        "multicast-loss",
        "Multicast at 100,000 msg/s, with 1% loss at each of 4 hosts",
        {"ringcast": multicast(4, 100_000, loss_percent=1)},
        LATENCY,
        (Target("p999_us", "<", 5000),),
    )


def _idle(name: str, connections: int, *targets: Target) -> Row:
    return Row(
        name,
        f"Idle, with {connections:,} logged in",
        {
            "ringcast": idle(Ringcast(), connections),
            "nats": idle(Nats(gc_percent=100), connections),
        },
        ("memory_mb",),
        targets,
    )


def _queue_contenders(is_failsafe: bool, unconfirmed: int) -> dict[str, Trial]:
    return {
        "ringcast": persistence.queue(RingcastQueue(is_failsafe), unconfirmed),
        "artemis": persistence.queue(Artemis(is_failsafe, unconfirmed > 1), unconfirmed),
        "jetstream": persistence.queue(JetStream(is_failsafe), unconfirmed),
    }


def _failsafe_waiting() -> Row:
    return Row(
        "failsafe-1",
        "Failsafe queue, 1 KB, waiting on each send; the floor is a 1 KB overwrite and fdatasync",
        {**_queue_contenders(is_failsafe=True, unconfirmed=1), "floor": persistence.floor()},
        (QUEUE_RATE,),
        (
            Target(QUEUE_RATE, ">=", 0.5, "floor"),
            *(Target(QUEUE_RATE, ">", 1, peer) for peer in QUEUE_PEERS),
        ),
        uses_disk=True,
    )


def _queue_rate(name: str, is_failsafe: bool, unconfirmed: int) -> Row:
    kind = "Failsafe" if is_failsafe else "Non-failsafe"
    return Row(
        name,
        f"{kind} queue, 1 KB, {unconfirmed:,} sends in flight, consumed and acknowledged",
        _queue_contenders(is_failsafe, unconfirmed),
        (QUEUE_RATE,),
        tuple(Target(QUEUE_RATE, ">=", 3, peer) for peer in QUEUE_PEERS),
        uses_disk=True,
    )


def _dbstore() -> Row:
    unconfirmed = 256
    return Row(
        "dbstore",
        f"PostgreSQL store, 1 KB, {unconfirmed} sends in flight, consumed and acknowledged; "
        f"the floor commits {unconfirmed} rows at a time. Either target is enough",
        {"ringcast": postgres.queue(unconfirmed), "floor": postgres.bare_insert(unconfirmed)},
        (QUEUE_RATE,),
        (Target(QUEUE_RATE, ">=", 20_000), Target(QUEUE_RATE, ">=", 0.5, "floor")),
        uses_disk=True,
    )


def _non_persistent(prefetch: int, *targets: Target) -> Row:
    # A plain send of a non-persistent message waits for nothing, with either broker.
    servers: dict[str, QueueServer] = {
        "ringcast": RingcastQueue(is_failsafe=False),
        "artemis": Artemis(is_failsafe=False, groups_syncs=False),
    }
    traffic = Traffic(is_persistent=False, body_bytes=64, prefetch=prefetch)
    return Row(
        f"queue-{prefetch}",
        f"Non-persistent queue, 64 bytes, acknowledged, with a prefetch of {prefetch:,}",
        {name: persistence.queue(server, 1, traffic) for name, server in servers.items()},
        (QUEUE_RATE,),
        targets,
    )


def _jms_topic() -> Row:
    traffic = Traffic(is_persistent=False, body_bytes=64, prefetch=1000, is_topic=True)
    return Row(
        "jms-topic",
        "One JMS program: non-persistent topic, 64 bytes, 1 → 1, with a prefetch of 1,000",
        {name: persistence.queue(it, 1, traffic) for name, it in jms.brokers(traffic).items()},
        (QUEUE_RATE,),
        (Target(QUEUE_RATE, ">=", 5, "artemis"),),
    )


def _jms_queue() -> Row:
    loads = {
        "non-persistent": (1, Traffic(is_persistent=False, body_bytes=64, prefetch=1000)),
        "persistent": (256, Traffic(is_persistent=True, body_bytes=BODY_BYTES, prefetch=1000)),
    }
    return Row(
        "jms-queue",
        "One JMS program: queue with a prefetch of 1,000; non-persistent of 64 bytes, and "
        "persistent of 1 KB, synced, with 256 sends in flight",
        {
            f"{name}, {mode}": persistence.queue(server, unconfirmed, traffic)
            for mode, (unconfirmed, traffic) in loads.items()
            for name, server in jms.brokers(traffic).items()
        },
        (QUEUE_RATE,),
        tuple(Target(QUEUE_RATE, ">=", 3, f"artemis, {it}", f"ringcast, {it}") for it in loads),
        uses_disk=True,
    )


def _jms_latency() -> Row:
    rate = 5_000
    traffic = Traffic(is_persistent=False, body_bytes=64, prefetch=1000, is_topic=True)
    return Row(
        "jms-latency",
        f"One JMS program: one-way latency of a non-persistent topic at {rate:,} msg/s",
        {name: jms.latency(it, traffic, rate) for name, it in jms.brokers(traffic).items()},
        LATENCY,
        (Target("p99_us", "<", 1, "artemis"),),
    )


def _java_multicast() -> Row:
    rate = 2_000_000
    return Row(
        "java-multicast",
        f"A Java subscriber on one CPU, fed by multicast over loopback at {rate:,} msg/s",
        {"ringcast": jms.multicast(rate)},
        (RATE,),
        # It cannot beat the feed, and its own clock decides the last percent. A loss fails it.
        (Target(RATE, ">=", 0.99 * rate),),
    )


def _stomp() -> Row:
    kinds = {"queue": True, "topic": False}
    traffic = Traffic(is_persistent=False, body_bytes=64, prefetch=1000)
    return Row(
        "stomp",
        "STOMP 1.2, non-persistent, 64 bytes, 1 → 1; a queue's messages acknowledged one by one",
        {
            f"{name}, {kind}": persistence.queue(server, 1, traffic)
            for kind, is_queue in kinds.items()
            for name, server in _stomp_servers(is_queue).items()
        },
        (QUEUE_RATE,),
        tuple(Target(QUEUE_RATE, ">", 1, f"artemis, {it}", f"ringcast, {it}") for it in kinds),
    )


def _stomp_servers(is_queue: bool) -> dict[str, QueueServer]:
    return {"ringcast": RingcastStomp(is_queue), "artemis": ArtemisStomp(is_queue)}


def _mixed_queue() -> Row:
    modes, depths = ("non-persistent", "persistent"), {"100,000": 100_000, "1,000,000": 10**6}
    return Row(
        "mixed-queue",
        "Broker CPU by a queue's depth, with priorities, expiry times, delays and selectors",
        {
            f"{mode}, {name}": features.mixed_queue(mode, depth)
            for mode in modes
            for name, depth in depths.items()
        },
        ("broker_ns_per_msg",),
        tuple(
            Target("broker_ns_per_msg", "<=", 1.5, f"{mode}, 100,000", f"{mode}, 1,000,000")
            for mode in modes
        ),
        uses_disk=True,
    )


def _snapshot() -> Row:
    prices, rate, ways = 100_000, 100_000, {"tcp": "off", "multicast": "require"}
    return Row(
        "snapshot",
        f"A snapshot of {prices:,} prices, while a feed of {rate:,} msg/s runs",
        {name: features.snapshot(prices, rate, multicast) for name, multicast in ways.items()},
        ("snapshot_s",),
        tuple(Target("snapshot_s", "<", 0.5, subject=name) for name in ways),
    )


def _quotes_beside_orders() -> Row:
    rate = 10_000
    return Row(
        "quotes-and-orders",
        f"Latency of 1 KB quotes at {rate:,} msg/s, on a core that also serves a failsafe queue",
        {
            "no orders": persistence.quotes(rate),
            "1 order in flight": persistence.quotes(rate, unconfirmed_orders=1),
            "256 orders in flight": persistence.quotes(rate, unconfirmed_orders=256),
        },
        (*LATENCY, "orders_per_sec"),
        (),
        uses_disk=True,
    )


def _backlog() -> Row:
    limit_mb, modes = 64, ("persistent", "non-persistent")
    messages = 10 * limit_mb * 2**20 // BODY_BYTES
    allowed_mb = 1.3 * limit_mb + 64 * messages / 2**20
    return Row(
        "backlog",
        f"Resident memory with {messages:,} messages of 1 KB, 10× max_msg_memory of {limit_mb} MB",
        {mode: backlogs.memory(mode, messages, limit_mb) for mode in modes},
        ("filled_mb", "peak_mb"),
        tuple(Target("peak_mb", "<=", allowed_mb, subject=mode) for mode in modes),
        uses_disk=True,
    )


def _restart() -> Row:
    return Row(
        "restart",
        "From start to the first delivery after kill -9, bodies of {stored_size} bytes, "
        "page cache warm",
        {
            f"{kind}, {millions} M": backlogs.restart(kind, millions * 10**6)
            for kind in ("file", "mstore")
            for millions in (1, 10)
        },
        ("restart_s", "memory_mb", "disk_mb"),
        (
            # Linear, with a fifth to spare for noise.
            Target("restart_s", "<=", 12, "file, 1 M", subject="file, 10 M"),
            Target("restart_s", "<", 2, subject="mstore, 1 M"),
            Target("restart_s", "<", 2, subject="mstore, 10 M"),
        ),
        uses_disk=True,
    )


def _failover() -> Row:
    stored = 100_000
    trials = {"files, kill -9": failover.takeover(failover.SharedFolder(), failover.Kill(), stored)}
    trials |= postgres.pairs(lambda storage, fault: failover.takeover(storage, fault, stored))
    return Row(
        "failover",
        f"From the active broker's failure to the next confirmed send, with {stored:,} messages "
        "of {stored_size} bytes stored",
        trials,
        ("failover_s",),
        tuple(Target("failover_s", "<=", 1, subject=it) for it in trials if it != postgres.FROZEN),
        uses_disk=True,
    )


def _failovers() -> Row:
    rounds, counts = 100, ("lost", "stored_twice")
    trials = {
        "files, kill -9": failover.takeovers(failover.SharedFolder(), failover.Kill(), rounds),
        **postgres.pairs(lambda storage, fault: failover.takeovers(storage, fault, rounds)),
    }
    return Row(
        "failovers",
        f"Messages lost or stored twice over {rounds} failovers under load, on a sync store",
        trials,
        ("confirmed", *counts, "failover_s"),
        tuple(Target(count, "<=", 0, subject=name) for name in trials for count in counts),
        uses_disk=True,
    )


def _watched() -> Row:
    return Row(
        "watched",
        "Broker CPU for each quote, with authorization on and /metrics read every second",
        {"ringcast": administration.quotes(True), "unwatched": administration.quotes(False)},
        ("broker_ns_per_msg",),
        (Target("broker_ns_per_msg", "<=", 1.05, "unwatched"),),
    )


def _chores() -> Row:
    trials = {
        "100,000 queues listed": administration.listing(100_000),
        "1,000 logins": administration.logins(1000),
    }
    return Row(
        "chores",
        "The most CPU time of a core's turn that served an administrator or took connections on",
        trials,
        ("chore_us",),
        tuple(Target("chore_us", "<=", 1000, subject=name) for name in trials),
    )


ROWS = {
    row.name: row
    for row in (
        _tcp_rate("tcp", subscribers=1, times_nats=5),
        _shards(),
        _tcp_rate("tcp-16", subscribers=16, times_nats=3),
        _tls(),
        _route(),
        _spinning_latency(10_000),
        _spinning_latency(100_000),
        _default_latency(10_000),
        _default_latency(100_000),
        _multicast_rate("multicast", offload="off", times_aeron=1.5),
        _multicast_rate("multicast-offload", offload="on", times_aeron=5),
        _multicast_fan_out(),
        _multicast_loss(),
        _idle("idle", 1, Target("broker_cpu_percent", "<", 1), Target("memory_mb", "<", 40)),
        _idle("connections", 10_000, Target("memory_mb", "<", 250)),
        _watched(),
        _chores(),
        _snapshot(),
        _non_persistent(1000, Target(QUEUE_RATE, ">=", 10, "artemis")),
        _non_persistent(5),
        _jms_topic(),
        _jms_queue(),
        _jms_latency(),
        _java_multicast(),
        _stomp(),
        _mixed_queue(),
        _failsafe_waiting(),
        _queue_rate("failsafe-256", is_failsafe=True, unconfirmed=256),
        _queue_rate("nonfailsafe", is_failsafe=False, unconfirmed=IN_FLIGHT),
        _dbstore(),
        _quotes_beside_orders(),
        _backlog(),
        _restart(),
        _failover(),
        _failovers(),
    )
}
