package io.ringcast.jms.internal.session;

import io.ringcast.jms.internal.link.Arrival;
import java.util.ArrayDeque;
import java.util.List;

/**
 * What a consumer has been sent and has not read, in order. Its credit bounds it, and for multicast
 * its pages. Guarded by the session's lock.
 */
final class Inbox {
  private final ArrayDeque<Arrival> arrivals = new ArrayDeque<>();

  /** The way in, for messages, gaps and the marks between them. */
  void add(List<? extends Arrival> batch) {
    arrivals.addAll(batch);
  }

  /** Puts messages that were read before ahead of everything else. */
  void repeat(List<Arrival.Delivery> deliveries) {
    for (int index = deliveries.size() - 1; index >= 0; index--) {
      arrivals.addFirst(deliveries.get(index).again());
    }
  }

  /** Null if it is empty. */
  Arrival first() {
    if (arrivals.peekFirst() instanceof Arrival.Run run) {
      Arrival next = run.take();
      if (run.batch().isEmpty()) {
        arrivals.removeFirst();
      }
      arrivals.addFirst(next);
    }
    return arrivals.peekFirst();
  }

  void removeFirst() {
    arrivals.removeFirst();
  }

  /** Drops what concerns the credit of a line that has ended. */
  void dropMarks() {
    arrivals.removeIf(it -> it instanceof Arrival.Progress || it instanceof Arrival.Drained);
  }

  void clear() {
    arrivals.clear();
  }
}
