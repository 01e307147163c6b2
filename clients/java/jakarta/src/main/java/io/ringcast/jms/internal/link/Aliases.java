package io.ringcast.jms.internal.link;

import io.ringcast.jms.RingcastDestination;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The numbers by which one publisher names its destinations. Past a limit it uses old ones again.
 */
final class Aliases {
  private static final int MAX_OF_PUBLISHER = 65_536;

  /** The broker allows 1,048,576, and each of its 65,536 producers must be able to have one. */
  private static final int MAX_OF_LINE = 1_048_576 - 2 * 65_536;

  private final AtomicInteger ofLine;
  private final Map<RingcastDestination, Integer> numbers = new HashMap<>();
  private final List<RingcastDestination> destinations = new ArrayList<>();
  private int lastReplaced;
  private RingcastDestination recent;
  private int recentAlias;

  Aliases(AtomicInteger ofLine) {
    this.ofLine = ofLine;
  }

  /** The destination's alias, or -1. */
  int find(RingcastDestination destination) {
    if (destination != recent) {
      Integer alias = numbers.get(destination);
      if (alias == null) {
        return -1;
      }
      recent = destination;
      recentAlias = alias;
    }
    return recentAlias;
  }

  /** The alias for the next new destination: an unused one, or else one that is not paused. */
  int choose(Set<Integer> paused) {
    int count = destinations.size();
    if (count == 0 || count < MAX_OF_PUBLISHER && ofLine.get() < MAX_OF_LINE) {
      return count;
    }
    for (int tried = 0; tried < count; tried++) {
      lastReplaced = (lastReplaced + 1) % count;
      if (!paused.contains(lastReplaced)) {
        break;
      }
    }
    return lastReplaced;
  }

  void define(int alias, RingcastDestination destination) {
    if (alias == destinations.size()) {
      destinations.add(destination);
      ofLine.incrementAndGet();
    } else {
      numbers.remove(destinations.set(alias, destination));
    }
    numbers.put(destination, alias);
    recent = null;
  }

  void clear() {
    ofLine.addAndGet(-destinations.size());
    destinations.clear();
    numbers.clear();
    recent = null;
  }
}
