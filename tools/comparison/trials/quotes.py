"""The trials of quotes by TCP: their rate and latency, and what each one costs the broker."""

from dataclasses import replace

from ..bench import LOOPBACK, SCRATCH, Bench, CpuMeter, Figures, Series, Trial
from ..brokers.topics import Server
from ..commands import CompareError
from ..programs import COST, PERF, VALGRIND
from .perf import TOPIC, load_flags, perf_figures

# A rate is held if this share of it is delivered.
HELD = 0.98
# Few enough that the slowest step has used them all by the end of its warm-up.
STEP_TOPICS = 100
STEP_WARMUP_S = 0.25
# As much as a load without a rate keeps in flight. The relay has no buffer for more. Latency
# counts from when a message was due, so holding one back hides nothing.
STEP_IN_FLIGHT_BYTES = 2 << 20


def tcp(
    server: Server, subscribers: int = 1, rate: int = 0, idle: str = "adaptive", size: int = 0
) -> Trial:
    """One process publishes and subscribes over loopback; without a rate, as fast as it can."""

    def run(bench: Bench) -> Figures:
        settings = replace(bench.settings, size=size or bench.settings.size)
        meter = CpuMeter(bench.start_server(server.serve(LOOPBACK)))
        command = [*_load(server), "--idle", idle, *load_flags(settings, subscribers, rate)]
        figures = perf_figures(bench.start_load(command).report(), meter)
        return {**figures, "mb_per_sec": figures["deliveries_per_sec"] * settings.size / 1e6}

    return Trial(run, server.needs)


def rising_load(server: Server, rates: tuple[int, ...]) -> Trial:
    """As `tcp` at each rate in turn, up to the first that the server does not hold."""

    def run(bench: Bench) -> Series:
        settings = replace(bench.settings, topics=STEP_TOPICS, warmup=STEP_WARMUP_S)
        broker, steps = bench.start_server(server.serve(LOOPBACK)), Series()
        command = [*_load(server), "--in-flight", str(STEP_IN_FLIGHT_BYTES // (settings.size + 32))]
        for rate in rates:
            meter = CpuMeter(broker)
            report = bench.start_load([*command, *load_flags(settings, rate=rate)]).report()
            steps[f"{rate:,}"] = {"offered_per_sec": rate, **perf_figures(report, meter)}
            if report["deliveries_per_sec"] < HELD * rate:
                break
        return steps

    return Trial(run, server.needs, steps=len(rates))


def system_calls(server: Server, rate: int) -> Trial:
    """As `tcp`, while the kernel counts the calls of all the broker's threads at a tracepoint.

    Unlike a tracer, that never stops the broker, so its batches keep their size.
    """

    def run(bench: Bench) -> Figures:
        broker, tally = bench.start_server(server.serve(LOOPBACK)), SCRATCH / "calls.csv"
        command = [str(PERF), "stat", "--event=raw_syscalls:sys_enter", "--field-separator=,"]
        command += [f"--pid={broker.child.pid}", f"--output={tally}", "--"]
        meter = CpuMeter(broker)
        load = bench.start_load([*command, *_load(server), *load_flags(bench.settings, rate=rate)])
        figures = perf_figures(load.report(), meter)
        load.child.wait()
        calls = tally.read_text().strip().rpartition("\n")[2].partition(",")[0]
        if not calls.isdigit() or int(calls) == 0:
            raise CompareError(f"perf counted no system calls: {tally.read_text().strip()}")
        return {**figures, "calls_per_msg": int(calls) / figures["sent"]}

    return Trial(run, (*server.needs, PERF), needs_root=True)


def cost() -> Trial:
    """Every case of benches/cost.rs."""

    def run(bench: Bench) -> Series:
        return bench.start([str(COST), "--json"], bench.settings.broker_cpu).report()

    return Trial(run, (COST, VALGRIND), extra_s=600)


def _load(server: Server) -> list[str]:
    return [*server.load(LOOPBACK), "--topic", TOPIC]
