package io.ringcast.jms.internal.multicast;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.message.Destinations;
import java.util.HashMap;
import java.util.Map;

/** The topics that a stream's aliases stand for. Finding one allocates nothing as a rule. */
final class Dictionary {
  /** A topic, with its channel's note of who wants it. */
  static final class Entry {
    final int alias;
    final RingcastDestination topic;

    /** Indexes into the channel's seats, as they were at {@code seating}. */
    int[] seats;

    long seating = -1;

    private Entry(int alias, String name) {
      this.alias = alias;
      this.topic = Destinations.of(false, name);
    }
  }

  /** A lost FORGET leaves its alias behind, so at this many the dictionary starts afresh. */
  private static final int MAX_ENTRIES = 1 << 22;

  private final Map<Integer, Entry> entries = new HashMap<>();

  /** By an alias's low bits. The broker hands aliases out in turn, so few share a place. */
  private Entry[] recent = new Entry[256];

  Entry find(int alias) {
    int index = alias & recent.length - 1;
    Entry entry = recent[index];
    if (entry == null || entry.alias != alias) {
      entry = entries.get(alias);
      recent[index] = entry;
    }
    return entry;
  }

  /** Returns false if the other names had to go. */
  boolean define(int alias, String name) {
    Entry known = find(alias);
    if (known != null && known.topic.getName().equals(name)) {
      return true;
    }
    boolean hasRoom = entries.size() < MAX_ENTRIES;
    if (!hasRoom) {
      entries.clear();
      recent = new Entry[recent.length];
    } else if (2 * entries.size() > recent.length) {
      recent = new Entry[2 * recent.length];
    }
    forget(alias);
    entries.put(alias, new Entry(alias, name));
    return hasRoom;
  }

  void forget(int alias) {
    entries.remove(alias);
    recent[alias & recent.length - 1] = null;
  }
}
