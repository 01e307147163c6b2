package io.ringcast.jms.internal.link;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.message.Destinations;
import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.MalformedException;
import io.ringcast.jms.internal.wire.NoteKind;
import io.ringcast.jms.internal.wire.RecordReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Turns one consumer's DELIVER frames into arrivals, on the reader thread. It decodes no message.
 */
final class Unpacker {
  private static final int MAX_ALIASES = 1 << 24;

  /** The largest body, the largest header block, and the envelope's fixed fields. */
  private static final int MAX_MESSAGE_BYTES = (512 << 20) + 1_000_000 + 64;

  private final RecordReader records = new RecordReader();
  private RingcastDestination[] destinations = new RingcastDestination[1];
  private final long firstTag;
  private long nextTag;
  private int deliveryCount = 1;
  private boolean isLastValue;

  /** A long message that is on its way, and how much of it has come. */
  private byte[] whole;

  private int filled;

  Unpacker(long firstTag) {
    this.firstTag = firstTag;
  }

  /** How many messages have taken credit, which a long one does at its first part. */
  long messagesBegun() {
    return whole == null ? nextTag : nextTag + 1;
  }

  /** Copies the frame once. Its messages share that copy. */
  List<Arrival> unpack(Input frame) {
    byte[] array = Arrays.copyOfRange(frame.array(), frame.position(), frame.limit());
    records.reset(array, 0, array.length);
    List<Arrival> arrivals = new ArrayList<>();
    int counted = 0;
    while (records.next()) {
      if (records.isMessage()) {
        int end = records.position();
        arrivals.add(
            delivery(array, records.offset(), records.length(), records.alias(), end - counted));
        counted = end;
      } else {
        note(records.noteKind(), records.fields(), arrivals);
      }
    }
    if (counted < array.length) {
      arrivals.add(new Arrival.Progress(array.length - counted));
    }
    return arrivals;
  }

  private Arrival delivery(byte[] array, int offset, int length, int alias, int cost) {
    if (alias < 0 || alias >= destinations.length || destinations[alias] == null) {
      throw new MalformedException("a message has an alias that was never named");
    }
    var delivery =
        new Arrival.Delivery(
            array,
            offset,
            length,
            destinations[alias],
            deliveryCount,
            firstTag + nextTag++,
            cost,
            isLastValue);
    deliveryCount = 1;
    isLastValue = false;
    return delivery;
  }

  private void note(int kind, Input fields, List<Arrival> arrivals) {
    switch (kind) {
      case NoteKind.NAME -> name(fields.varint32(), fields.isQueue(), fields.text());
      case NoteKind.PART -> part(fields, arrivals);
      case NoteKind.GAP -> arrivals.add(new Arrival.Gap(fields.varint()));
      case NoteKind.REDELIVERY -> deliveryCount = fields.varint32();
      case NoteKind.LAST_VALUE -> isLastValue = true;
      case NoteKind.RESTART -> arrivals.add(new Arrival.Restart());
      default -> {}
    }
  }

  private void name(int alias, boolean isQueue, String name) {
    if (alias < 0 || alias >= MAX_ALIASES) {
      throw new MalformedException("an alias is over the limit");
    } else if (alias >= destinations.length) {
      destinations = Arrays.copyOf(destinations, 2 * Integer.highestOneBit(alias));
    }
    destinations[alias] = Destinations.of(isQueue, name);
  }

  private void part(Input fields, List<Arrival> arrivals) {
    int alias = fields.varint32();
    int total = fields.varint32();
    int offset = fields.varint32();
    int length = fields.remaining();
    if (offset == 0 && total > 0 && total <= MAX_MESSAGE_BYTES) {
      whole = new byte[total];
      filled = 0;
    }
    if (whole == null || total != whole.length || offset != filled || length > total - offset) {
      throw new MalformedException("a part does not continue its message");
    }
    System.arraycopy(fields.array(), fields.position(), whole, filled, length);
    filled += length;
    if (filled == total) {
      arrivals.add(delivery(whole, 0, total, alias, 0));
      whole = null;
    }
  }
}
