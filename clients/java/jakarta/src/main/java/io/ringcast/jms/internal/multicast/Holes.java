package io.ringcast.jms.internal.multicast;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Which datagrams are missing, and when to ask for each. Only the first 256 are asked for at a
 * time, so the repair of a long hole goes at the reader's pace. Times are in nanoseconds, from 0.
 */
final class Holes {
  record Range(long first, long count) {}

  static final long NEVER = Long.MAX_VALUE;

  private static final int MAX_NAK_DATAGRAMS = 256;
  private static final int MAX_NAK_RANGES = 64;
  private static final long MIN_WAIT_NS = 1_000_000;
  private static final long MAX_WAIT_NS = 50_000_000;
  private static final int QUICK_ATTEMPTS = 3;

  private static final class Hole {
    long end;
    long due;
    int attempts;

    /** The last NAK, or the last repair just before the hole. */
    long touched;

    /** The first NAK, or that repair. */
    long waitingSince = NEVER;

    /** Whether {@code waitingSince} is a NAK's time, and so measures a round trip. */
    boolean isTimed;

    Hole(long end) {
      this.end = end;
    }
  }

  /** By first datagram; disjoint, and none empty. */
  private final TreeMap<Long, Hole> holes = new TreeMap<>();

  private long roundTripNs;

  /** Adds datagrams that come after all the others. */
  void add(long first, long end) {
    Hole last = holes.isEmpty() ? null : holes.lastEntry().getValue();
    if (last != null && last.end == first && last.waitingSince == NEVER) {
      last.end = end;
    } else {
      holes.put(first, new Hole(end));
    }
  }

  boolean contains(long number) {
    Map.Entry<Long, Hole> entry = holes.floorEntry(number);
    return entry != null && number < entry.getValue().end;
  }

  /** Notes that a missing datagram has arrived. */
  void fill(long number, long now) {
    Map.Entry<Long, Hole> entry = holes.floorEntry(number);
    Hole hole = entry.getValue();
    if (hole.isTimed) {
      // A sample is too long whenever a repair was lost, so the estimate rises only slowly.
      long highest = roundTripNs + Math.max(roundTripNs, MIN_WAIT_NS) / 8;
      roundTripNs = Math.min(now - hole.waitingSince, highest);
    }
    if (number + 1 < hole.end) {
      Hole rest = new Hole(hole.end);
      if (hole.waitingSince != NEVER) {
        // Repairs come in ascending order, so the rest is probably on its way.
        rest.attempts = 1;
        rest.waitingSince = now;
        rest.touched = now;
        rest.due = now + waitAfter(1);
      }
      holes.put(number + 1, rest);
    }
    hole.end = number;
    hole.isTimed = false;
    if (entry.getKey() == number) {
      holes.remove(number);
    }
  }

  void removeBefore(long end) {
    while (!holes.isEmpty() && holes.firstKey() < end) {
      Hole first = holes.pollFirstEntry().getValue();
      if (first.end > end) {
        holes.put(end, new Hole(first.end));
      }
    }
  }

  /** The ranges of one NAK, which then count as asked for. Empty if none is due. */
  List<Range> takeDue(long now) {
    if (deadline() > now) {
      return List.of();
    }
    List<Range> ranges = new ArrayList<>();
    long window = MAX_NAK_DATAGRAMS;
    for (var entry = holes.firstEntry();
        entry != null && window > 0 && ranges.size() < MAX_NAK_RANGES && deadline() <= now;
        entry = holes.higherEntry(entry.getKey())) {
      long first = entry.getKey();
      Hole hole = entry.getValue();
      // An earlier hole that has backed off goes along, or later ones could use up the allowance.
      if (hole.due <= now || hole.touched + waitAfter(1) <= now) {
        ranges.add(ask(first, hole, window, now));
      }
      window -= hole.end - first;
    }
    return ranges;
  }

  private Range ask(long first, Hole hole, long mostDatagrams, long now) {
    if (hole.end - first > mostDatagrams) {
      holes.put(first + mostDatagrams, new Hole(hole.end));
      hole.end = first + mostDatagrams;
    }
    hole.attempts++;
    hole.touched = now;
    hole.due = now + waitAfter(hole.attempts);
    if (hole.waitingSince == NEVER) {
      hole.waitingSince = now;
      hole.isTimed = true;
    }
    return new Range(first, hole.end - first);
  }

  private long waitAfter(int attempts) {
    int doublings = Math.min(Math.max(attempts - QUICK_ATTEMPTS, 0), 6);
    return Math.min(Math.max(2 * roundTripNs, MIN_WAIT_NS) << doublings, MAX_WAIT_NS);
  }

  /** When {@link #takeDue} next has something. */
  long deadline() {
    if (holes.isEmpty()) {
      return NEVER;
    }
    long deadline = NEVER;
    long window = MAX_NAK_DATAGRAMS;
    for (Map.Entry<Long, Hole> entry : holes.entrySet()) {
      deadline = Math.min(deadline, entry.getValue().due);
      window -= entry.getValue().end - entry.getKey();
      if (window <= 0) {
        break;
      }
    }
    return deadline;
  }

  long firstUnansweredSince() {
    return holes.isEmpty() ? NEVER : holes.firstEntry().getValue().waitingSince;
  }
}
