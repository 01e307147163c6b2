// Turns successive readings of the broker's counters into rates and percentiles.

const MAX_POINTS = 300;

/** The time below which `share` of the messages fell, from cumulative buckets. */
export function percentile(buckets, total, share) {
  if (total <= 0) return null;
  let below = { le_us: 0, count: 0 };
  for (const bucket of buckets) {
    if (bucket.count >= share * total) {
      const part = (share * total - below.count) / (bucket.count - below.count);
      return below.le_us + part * (bucket.le_us - below.le_us);
    }
    below = bucket;
  }
  return below.le_us;
}

function between(before, after) {
  const seconds = (after.uptime_ms - before.uptime_ms) / 1000;
  const rate = (name) => (after.totals[name] - before.totals[name]) / seconds;
  const buckets = after.turns.buckets.map(({ le_us, count }, index) => ({
    le_us,
    count: count - (before.turns.buckets[index]?.count ?? 0),
  }));
  const timed = after.turns.count - before.turns.count;
  return {
    time: Date.now() / 1000,
    received: rate("messages_received"),
    delivered: rate("messages_delivered"),
    median: percentile(buckets, timed, 0.5),
    p99: percentile(buckets, timed, 0.99),
    cores: after.cores.map(({ core, busy_us, messages }, index) => ({
      core,
      load: Math.min(1, (busy_us - before.cores[index].busy_us) / 1e6 / seconds),
      rate: (messages - before.cores[index].messages) / seconds,
    })),
  };
}

export class History {
  /** The last answer of `api/server`. */
  server = null;
  points = [];

  add(server) {
    const before = this.server;
    this.server = server;
    // A restarted broker counts from zero.
    if (before?.started_ms !== server.started_ms || server.uptime_ms <= before.uptime_ms) return;
    this.points.push(between(before, server));
    if (this.points.length > MAX_POINTS) this.points.shift();
  }
}
