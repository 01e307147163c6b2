package io.ringcast.jms.internal.multicast;

import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.MalformedException;
import io.ringcast.jms.internal.wire.NoteKind;
import java.util.Arrays;

/**
 * Turns datagrams that are in order into numbered messages, and accounts for every sequence number
 * once: as a message or within a gap. Only a record that spans datagrams is copied.
 */
final class Decoder {
  interface Sink {
    /** The bytes are good only during the call. */
    void message(Dictionary.Entry topic, long sequence, byte[] bytes, int offset, int length);

    void gap(long first, long end);
  }

  private static final int MAX_WHOLE_BYTES = 65_536;
  private static final int MAX_RECORD_BYTES = MAX_WHOLE_BYTES + 32;

  /** The largest body, and room for its headers. */
  private static final int MAX_MESSAGE_BYTES = 513 << 20;

  private static final int INCOMPLETE = -1;

  private final Sink sink;
  private final Dictionary dictionary = new Dictionary();
  private final Input fields = new Input(new byte[0], 0, 0);

  /** The start of a record whose end is in a later datagram. */
  private final byte[] unfinished = new byte[MAX_RECORD_BYTES + Datagram.MAX_BYTES];

  private int unfinishedBytes;

  /** The parts so far of a long message, or null. */
  private byte[] assembled;

  private int assembledBytes;

  /** The number of the message to which the next whole record belongs. */
  private long sequence;

  private long nextSequence;
  private boolean areNamesWanted;

  /** Where {@link #varint} reads next. */
  private int position;

  Decoder(long firstSequence, Sink sink) {
    this.sink = sink;
    this.sequence = firstSequence;
    this.nextSequence = firstSequence;
  }

  /** Decodes the data datagram after the last one, or any later one after an interruption. */
  void decode(byte[] data, int length) {
    int offset = Datagram.firstRecord(data);
    // With nothing unfinished, the bytes before the first record end one whose start was lost.
    if (unfinishedBytes > 0 && !continueRecord(data, offset, offset < length)) {
      return;
    }
    sequence = Datagram.sequence(data);
    while (offset < length) {
      int end = readRecord(data, offset, length);
      if (end == INCOMPLETE) {
        unfinishedBytes = length - offset;
        System.arraycopy(data, offset, unfinished, 0, unfinishedBytes);
        return;
      }
      offset = end;
    }
  }

  /** Returns whether the record is done with. */
  private boolean continueRecord(byte[] data, int end, boolean mustEnd) {
    int more = end - Datagram.HEADER_BYTES;
    System.arraycopy(data, Datagram.HEADER_BYTES, unfinished, unfinishedBytes, more);
    unfinishedBytes += more;
    if (readRecord(unfinished, 0, unfinishedBytes) != INCOMPLETE) {
      unfinishedBytes = 0;
    } else if (mustEnd || unfinishedBytes > MAX_RECORD_BYTES) {
      interrupt();
    }
    return unfinishedBytes == 0;
  }

  /**
   * Returns the record's end. One that is cut short is as common as a datagram, so it is not an
   * exception; one that is malformed passes for it until the next record's start shows otherwise.
   */
  private int readRecord(byte[] bytes, int offset, int limit) {
    position = offset;
    long length = varint(bytes, limit);
    if (length > 0) {
      long alias = varint(bytes, limit);
      int start = position;
      if (alias == INCOMPLETE || length > Math.min(limit - start, MAX_WHOLE_BYTES)) {
        return INCOMPLETE;
      }
      deliver((int) alias, bytes, start, (int) length);
      return start + (int) length;
    }
    if (length == INCOMPLETE || position == limit) {
      return INCOMPLETE;
    }
    int kind = bytes[position++] & 0xff;
    length = varint(bytes, limit);
    if (length == INCOMPLETE || length > limit - position) {
      return INCOMPLETE;
    }
    fields.reset(bytes, position, (int) length);
    readNote(kind);
    return position + (int) length;
  }

  private long varint(byte[] bytes, int limit) {
    long value = 0;
    for (int shift = 0; shift < 35 && position < limit; shift += 7) {
      byte next = bytes[position++];
      value |= (next & 0x7fL) << shift;
      if (next >= 0) {
        return value >>> 32 == 0 ? value : INCOMPLETE;
      }
    }
    return INCOMPLETE;
  }

  private void readNote(int kind) {
    try {
      switch (kind) {
        case NoteKind.NAME -> {
          int alias = fields.varint32();
          fields.u8();
          areNamesWanted |= !dictionary.define(alias, fields.text());
        }
        case NoteKind.FORGET -> dictionary.forget(fields.varint32());
        case NoteKind.PART -> readPart(fields.varint32(), fields.varint(), fields.varint());
        default -> {}
      }
    } catch (MalformedException malformed) {
      // What it stood for shows as a gap, by the next datagram's sequence.
      assembled = null;
      areNamesWanted = true;
    }
  }

  private void readPart(int alias, long total, long offset) {
    int length = fields.remaining();
    long end = offset + length;
    if (offset == 0) {
      assembled = new byte[0];
      assembledBytes = 0;
    }
    if (offset != assembledBytes || end > total || total > MAX_MESSAGE_BYTES) {
      assembled = null;
    }
    if (assembled != null) {
      // Memory is taken as the parts come, not on the word of the first.
      if (end > assembled.length) {
        assembled = Arrays.copyOf(assembled, (int) Math.min(total, 4 * end));
      }
      System.arraycopy(fields.array(), fields.position(), assembled, assembledBytes, length);
      assembledBytes += length;
    }
    if (end == total) {
      byte[] message = assembled;
      assembled = null;
      if (message == null) {
        sequence++;
      } else {
        deliver(alias, message, 0, assembledBytes);
      }
    }
  }

  private void deliver(int alias, byte[] bytes, int offset, int length) {
    long number = sequence++;
    Dictionary.Entry topic = dictionary.find(alias);
    if (topic != null && number >= nextSequence) {
      reportGapBefore(number);
      sink.message(topic, number, bytes, offset, length);
      nextSequence = number + 1;
    }
  }

  private void reportGapBefore(long end) {
    if (end > nextSequence) {
      sink.gap(nextSequence, end);
      nextSequence = end;
    }
  }

  /** Drops what is partly decoded, because the datagram that continues it will not come. */
  void interrupt() {
    unfinishedBytes = 0;
    assembled = null;
    areNamesWanted = true;
  }

  /** All that was sent is decoded, and the next datagram will carry {@code next}. */
  void pause(long next) {
    reportGapBefore(unfinishedBytes == 0 ? next : sequence);
  }

  /** Reports as lost all that is known of and has not been delivered. */
  void finish(long end) {
    boolean isWithinMessage =
        assembled != null
            || unfinishedBytes > 0 && unfinished[0] != 0
            || unfinishedBytes > 1 && unfinished[1] == NoteKind.PART;
    reportGapBefore(Math.max(end, sequence + (isWithinMessage ? 1 : 0)));
    interrupt();
  }

  long nextSequence() {
    return nextSequence;
  }

  boolean takeNamesWanted() {
    boolean wanted = areNamesWanted;
    areNamesWanted = false;
    return wanted;
  }
}
