package io.ringcast.jms.internal.link;

import java.util.concurrent.ThreadLocalRandom;

/**
 * How hard to try to connect, or to reconnect.
 *
 * @param count how often each URL is tried
 * @param timeoutMs for reaching one address, and as long again for the handshake; 0 is no limit
 */
public record Retries(int count, int delayMs, int timeoutMs) {
  public static final Retries NONE = new Retries(0, 0, 0);

  private static final long MIN_PAUSE_MS = 20;

  /**
   * The pause between reconnect attempts, this long into an outage. It grows to the delay, and adds
   * at most a quarter to the outage. It is random, so that a broker's clients come back spread out.
   */
  long pauseMs(long outageMs) {
    long longest = Math.max(MIN_PAUSE_MS, Math.min(delayMs, outageMs / 4));
    return ThreadLocalRandom.current().nextLong(longest / 2, longest + 1);
  }

  /** Quick early attempts do not shorten the time that the count and the delay stand for. */
  boolean areSpent(int failuresOfEachUrl, long outageMs) {
    return failuresOfEachUrl >= count && outageMs >= (long) count * delayMs;
  }
}
