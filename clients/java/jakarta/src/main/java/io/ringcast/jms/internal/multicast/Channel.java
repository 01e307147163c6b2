package io.ringcast.jms.internal.multicast;

import io.ringcast.jms.internal.wire.BrokerFrame.Join;
import io.ringcast.jms.internal.wire.Names;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * One channel of a connection: its receiver, the subscribers that share it, and its health. Times
 * are in nanoseconds.
 */
final class Channel implements Decoder.Sink {
  /** A sender that has listeners is heard at least four times a second. */
  private static final long SILENCE_AT_FIRST_NS = 400_000_000;

  private static final long SILENCE_NS = 1_500_000_000;
  private static final long STALL_NS = 3_000_000_000L;

  /**
   * How long a channel gets to recover once the broker has shown by TCP that it is running. Without
   * that proof, a pause of the broker would move every subscriber to TCP at once.
   */
  private static final long GRACE_NS = 500_000_000;

  static final class Seat {
    final Subscriber subscriber;
    long firstSequence;

    /** Whether it listens only in case it is invited. */
    boolean isGuest;

    private boolean isUnflushed;

    private Seat(Subscriber subscriber) {
      this.subscriber = subscriber;
    }
  }

  final int number;
  final String name;
  final Receiver receiver;

  /** What STREAM_END has said. */
  long endSequence;

  private final List<Seat> seats = new ArrayList<>();
  private final List<Seat> unflushed = new ArrayList<>();

  /** Counts changes of {@code seats}, so that each topic is matched once after each. */
  private long seating;

  private boolean isHeard;
  private long silentAt;
  private boolean isDoubted;
  private long brokerHeardAt = Holes.NEVER;

  Channel(Join join, long now) {
    number = join.channel();
    name = join.name();
    receiver =
        new Receiver(
            join.streamId(), join.token(), join.firstDatagram(), join.firstSequence(), this);
    silentAt = now + SILENCE_AT_FIRST_NS;
  }

  List<Seat> seats() {
    return seats;
  }

  /** Null if it has none. */
  Seat seatOf(Subscriber subscriber) {
    for (Seat seat : seats) {
      if (seat.subscriber == subscriber) {
        return seat;
      }
    }
    return null;
  }

  Seat seat(Subscriber subscriber) {
    Seat seat = new Seat(subscriber);
    seats.add(seat);
    seating++;
    return seat;
  }

  void unseat(Seat seat) {
    seats.remove(seat);
    seating++;
  }

  /** True if the datagram is the sender's. {@link #flush} before letting go of the lock. */
  boolean handle(byte[] datagram, int length, long now) {
    if (!receiver.handle(datagram, length, now)) {
      return false;
    }
    isHeard = true;
    silentAt = now + SILENCE_NS;
    return true;
  }

  @Override
  public void message(Dictionary.Entry entry, long sequence, byte[] bytes, int offset, int length) {
    if (entry.seating != seating) {
      match(entry);
    }
    for (int index : entry.seats) {
      Seat seat = seats.get(index);
      if (sequence >= seat.firstSequence) {
        seat.subscriber.push(number, sequence, entry.topic, bytes, offset, length);
        if (!seat.isUnflushed) {
          seat.isUnflushed = true;
          unflushed.add(seat);
        }
      }
    }
  }

  private void match(Dictionary.Entry entry) {
    String topic = entry.topic.getName();
    entry.seating = seating;
    entry.seats =
        IntStream.range(0, seats.size())
            .filter(index -> Names.matches(seats.get(index).subscriber.wish.pattern(), topic))
            .toArray();
  }

  @Override
  public void gap(long first, long end) {
    for (Seat seat : seats) {
      seat.subscriber.lose(number, Math.max(first, seat.firstSequence), end);
    }
  }

  /** Hands each subscriber what has come for it, as one batch. */
  void flush() {
    for (Seat seat : unflushed) {
      seat.isUnflushed = false;
      seat.subscriber.flush(number);
    }
    unflushed.clear();
  }

  boolean isHeard() {
    return isHeard;
  }

  /** Why the channel must be given up, or null. Runs {@code ping} as it begins to doubt. */
  String diagnose(long now, Runnable ping) {
    boolean isSilent = now >= silentAt;
    if (!isSilent && now - STALL_NS < receiver.stalledSince()) {
      isDoubted = false;
      brokerHeardAt = Holes.NEVER;
    } else if (!isDoubted) {
      isDoubted = true;
      ping.run();
    } else if (now - GRACE_NS >= brokerHeardAt) {
      return isSilent ? "no multicast arrives from" : "no repairs arrive for";
    }
    return null;
  }

  void noteBrokerAlive(long now) {
    if (isDoubted) {
      brokerHeardAt = Math.min(brokerHeardAt, now);
    }
  }
}
