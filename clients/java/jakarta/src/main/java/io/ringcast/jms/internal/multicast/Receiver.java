package io.ringcast.jms.internal.multicast;

import java.util.Arrays;
import java.util.List;
import java.util.TreeMap;

/**
 * The receiving end of a stream: puts datagrams in order for the {@link Decoder}, asks for those
 * that are missing, and gives up those that are gone. It has no I/O and no clock.
 */
final class Receiver {
  /** Half a second of a gigabit link. */
  static final int MAX_EARLY_BYTES = 64 << 20;

  /** Room that new data may not take, so that a full buffer still accepts repairs. */
  private static final int REPAIR_RESERVE_BYTES = 4 << 20;

  /** What the map and the array's header take for each datagram. */
  private static final int ENTRY_BYTES = 80;

  private final Datagram format;
  private final long token;
  private final Decoder decoder;
  private final Holes holes = new Holes();
  private final TreeMap<Long, byte[]> early = new TreeMap<>();
  private int earlyBytes;
  private long nextDatagram;

  /** Every datagram from {@code nextDatagram} up to this one is a hole, or is early. */
  private long knownEnd;

  private long knownSequence;

  /** Whether {@code early} has overflowed since there was last no hole. */
  private boolean isFarBehind;

  private long repaired;
  private long foreign;
  private long damaged;

  Receiver(long streamId, long token, long firstDatagram, long firstSequence, Decoder.Sink sink) {
    this.format = new Datagram(streamId);
    this.token = token;
    this.decoder = new Decoder(firstSequence, sink);
    this.nextDatagram = firstDatagram;
    this.knownEnd = firstDatagram;
    this.knownSequence = firstSequence;
  }

  /** Takes a datagram from either socket, and keeps no reference. True if it is the sender's. */
  boolean handle(byte[] bytes, int length, long now) {
    switch (format.check(bytes, length)) {
      case DATA -> handleData(bytes, length, now);
      case HEARTBEAT -> handleHeartbeat(bytes);
      case GONE -> handleGone(Datagram.count(bytes, 0));
      case FOREIGN -> {
        foreign++;
        return false;
      }
      case DAMAGED -> {
        damaged++;
        return false;
      }
    }
    return true;
  }

  private void handleData(byte[] bytes, int length, long now) {
    long number = Datagram.number(bytes);
    boolean isRepair = number < knownEnd;
    knownSequence = Math.max(knownSequence, Datagram.sequence(bytes));
    if (isRepair && !holes.contains(number)) {
      return;
    }
    if (number != nextDatagram) {
      if (earlyBytes >= MAX_EARLY_BYTES - (isRepair ? 0 : REPAIR_RESERVE_BYTES)) {
        isFarBehind = true;
        learnOf(number + 1);
        return;
      }
      early.put(number, Arrays.copyOf(bytes, length));
      earlyBytes += ENTRY_BYTES + length;
    }
    if (isRepair) {
      holes.fill(number, now);
      repaired++;
    } else {
      learnOf(number);
      knownEnd = number + 1;
    }
    if (number == nextDatagram) {
      decoder.decode(bytes, length);
      nextDatagram++;
      decodeEarly();
    }
  }

  private void handleHeartbeat(byte[] bytes) {
    long next = Datagram.count(bytes, 0);
    knownSequence = Math.max(knownSequence, Datagram.sequence(bytes));
    learnOf(next);
    handleGone(Datagram.count(bytes, 2));
    if (nextDatagram == next) {
      decoder.pause(Datagram.sequence(bytes));
    }
  }

  private void handleGone(long oldest) {
    // What lies past the newest known is not missing yet: it may wait in the other socket.
    long goneEnd = Math.min(oldest, knownEnd);
    if (goneEnd > nextDatagram) {
      // A receiver that repair cannot keep within the history would trail its edge for ever.
      giveUpBefore(isFarBehind ? knownEnd : goneEnd);
    }
  }

  private void learnOf(long end) {
    if (end > knownEnd) {
      holes.add(knownEnd, end);
      knownEnd = end;
    }
  }

  private void decodeEarly() {
    while (!early.isEmpty() && early.firstKey() == nextDatagram) {
      byte[] bytes = early.pollFirstEntry().getValue();
      earlyBytes -= ENTRY_BYTES + bytes.length;
      decoder.decode(bytes, bytes.length);
      nextDatagram++;
    }
    isFarBehind &= nextDatagram < knownEnd;
  }

  private void giveUpBefore(long end) {
    holes.removeBefore(end);
    while (nextDatagram < end) {
      nextDatagram = early.isEmpty() ? end : Math.min(early.firstKey(), end);
      decoder.interrupt();
      decodeEarly();
    }
  }

  /** The next NAK to send, or null. Best called after reading all that has arrived. */
  byte[] pollNak(long now) {
    List<Holes.Range> ranges = holes.takeDue(now);
    return ranges.isEmpty() ? null : format.nak(token, ranges);
  }

  /** When {@link #pollNak} next has a NAK, or {@link Holes#NEVER}. */
  long deadline() {
    return holes.deadline();
  }

  /** Since when the hole that holds up delivery has been asked for, or {@link Holes#NEVER}. */
  long stalledSince() {
    return holes.firstUnansweredSince();
  }

  /** The first message that has been neither delivered nor reported lost. */
  long nextSequence() {
    return decoder.nextSequence();
  }

  /** Whether names may have been lost since the last call. */
  boolean takeNamesWanted() {
    return decoder.takeNamesWanted();
  }

  /** Delivers what is held, with gaps for the holes and for what is missing at the end. */
  void finish(long endSequence) {
    giveUpBefore(knownEnd);
    decoder.finish(Math.max(endSequence, knownSequence));
  }

  @Override
  public String toString() {
    return repaired + " datagrams repaired, " + foreign + " foreign, " + damaged + " damaged";
  }
}
