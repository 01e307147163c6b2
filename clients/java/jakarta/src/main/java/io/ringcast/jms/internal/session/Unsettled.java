package io.ringcast.jms.internal.session;

import io.ringcast.jms.internal.link.Arrival;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The messages that the application has had from one consumer, and has not acknowledged or
 * committed. Where the broker holds them, only their tags are kept. Guarded by the session's lock.
 */
final class Unsettled {
  /** Of a plain topic subscriber. Older ones are not repeated. The broker bounds the others. */
  private static final int MAX_KEPT = 1_000_000;

  private final boolean isHeld;
  private final Map<Long, Arrival.Delivery> byTag = new LinkedHashMap<>();

  Unsettled(boolean isHeld) {
    this.isHeld = isHeld;
  }

  boolean isEmpty() {
    return byTag.isEmpty();
  }

  void add(Arrival.Delivery delivery) {
    if (!isHeld && byTag.size() == MAX_KEPT) {
      byTag.remove(byTag.keySet().iterator().next());
    }
    byTag.put(delivery.tag(), isHeld ? null : delivery);
  }

  /** Returns whether it was there. */
  boolean remove(long tag) {
    return byTag.keySet().remove(tag);
  }

  /** In the order of delivery. */
  Set<Long> tags() {
    return byTag.keySet();
  }

  /** Of a plain topic subscriber, in the order of delivery. */
  List<Arrival.Delivery> deliveries() {
    return new ArrayList<>(byTag.values());
  }

  void clear() {
    byTag.clear();
  }
}
