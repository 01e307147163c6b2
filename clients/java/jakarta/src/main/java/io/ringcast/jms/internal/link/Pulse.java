package io.ringcast.jms.internal.link;

/**
 * Decides, tick by tick, when to send a heartbeat and when the broker has been silent for too long.
 * It counts ticks and reads no clock, so a pause of this process is not taken for the broker's.
 */
final class Pulse {
  /** What the link should do now. */
  enum Verdict {
    NOTHING,
    SEND_HEARTBEAT,
    /** Ask something, since this broker sends no heartbeats. */
    PROBE,
    GIVE_UP
  }

  /** Consumers report their progress on each tick, which the broker wants twice a second. */
  private static final long MAX_TICK_MS = 250;

  /** With heartbeats off, these apply while a call or a consumer waits for the broker. */
  private static final long PROBE_AFTER_MS = 10_000;

  private static final long GIVE_UP_AFTER_MS = 30_000;

  private final long intervalMs;
  private final long timeoutMs;
  private long lastRead;
  private long lastWritten;
  private long silentMs;
  private long idleMs;

  Pulse(long intervalMs, long timeoutMs) {
    this.intervalMs = intervalMs;
    this.timeoutMs = timeoutMs;
  }

  long tickMs() {
    return intervalMs == 0 ? MAX_TICK_MS : Math.max(5, Math.min(MAX_TICK_MS, intervalMs / 4));
  }

  long timeoutMs() {
    return timeoutMs == 0 ? GIVE_UP_AFTER_MS : timeoutMs;
  }

  Verdict tick(long bytesRead, long bytesWritten, boolean isAwaited) {
    boolean expectsBytes = timeoutMs != 0 || isAwaited;
    silentMs = bytesRead == lastRead && expectsBytes ? silentMs + tickMs() : 0;
    idleMs = bytesWritten == lastWritten ? idleMs + tickMs() : tickMs();
    lastRead = bytesRead;
    lastWritten = bytesWritten;
    if (silentMs >= timeoutMs()) {
      return Verdict.GIVE_UP;
    } else if (timeoutMs == 0
        && silentMs >= PROBE_AFTER_MS
        && silentMs - tickMs() < PROBE_AFTER_MS) {
      return Verdict.PROBE;
    } else if (intervalMs != 0 && idleMs >= intervalMs) {
      idleMs = 0;
      return Verdict.SEND_HEARTBEAT;
    }
    return Verdict.NOTHING;
  }
}
