package io.ringcast.jms.internal.link;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.Output;
import io.ringcast.jms.internal.wire.Records;
import java.util.HashMap;
import java.util.Map;

/**
 * A publisher on one line: its aliases, its pauses, and the records that its messages become. It
 * never waits or writes to the socket. The link's lock guards it.
 */
final class Lane {
  final Line line;
  final int producer;

  private final Outbox outbox;
  private final Aliases aliases;
  private final Output records = new Output();

  /** How many PAUSE frames of each alias no RESUME has answered. */
  private final Map<Integer, Integer> pauses = new HashMap<>();

  /** The number that the broker would give the next message of an open PUBLISH frame. */
  private long nextSequence;

  Lane(Line line, int producer, long producerId, int transaction) {
    this.line = line;
    this.producer = producer;
    outbox = line.outbox;
    aliases = new Aliases(line.aliases);
    ClientFrames.openProducer(outbox.output(), producer, producerId, transaction);
  }

  boolean hasNamed(RingcastDestination destination) {
    return aliases.find(destination) >= 0;
  }

  /**
   * Adds the piece of a message that starts at {@code offset}, which is all of a short one. A
   * message that has begun must finish, so only its start heeds a pause.
   *
   * @return where the piece ends, or {@code offset} if it must wait
   */
  int offer(
      RingcastDestination destination,
      byte[] message,
      int length,
      int offset,
      long sequence,
      boolean confirms) {
    int count = Math.min(Records.MAX_MESSAGE_BYTES, length - offset);
    int alias = aliases.find(destination);
    boolean isNew = alias < 0;
    alias = isNew ? aliases.choose(pauses.keySet()) : alias;
    if (!line.isUp() || offset == 0 && !pauses.isEmpty() && pauses.containsKey(alias)) {
      return offset;
    }
    records.clear();
    if (isNew) {
      Records.name(records, alias, destination.isQueue(), destination.getName());
    }
    if (count == length) {
      Records.message(records, alias, message, 0, length);
    } else {
      Records.part(records, alias, length, offset, message, offset, count);
    }
    if (!outbox.hasWindowFor(records.size())) {
      return offset;
    } else if (isNew) {
      aliases.define(alias, destination);
    }
    if (sequence != nextSequence) {
      // Only a new frame can skip numbers.
      outbox.output();
    }
    boolean isLast = offset + count == length;
    outbox.publish(this, confirms && isLast, sequence, records);
    nextSequence = isLast ? sequence + 1 : sequence;
    return offset + count;
  }

  /** Counts a PAUSE with 1, and a RESUME with -1. Returns whether the alias is now free. */
  boolean pause(int alias, int change) {
    boolean isFree = pauses.merge(alias, change, Integer::sum) <= 0;
    if (isFree) {
      pauses.remove(alias);
    }
    return isFree;
  }

  void close() {
    aliases.clear();
    ClientFrames.closeProducer(outbox.output(), producer);
  }
}
