package io.ringcast.jms.internal.wire;

/** A reusable cursor over the records of a frame or a datagram. It allocates nothing. */
public final class RecordReader {
  private final Input records = new Input();
  private final Input fields = new Input();
  private boolean isMessage;
  private int aliasOrKind;
  private int offset;
  private int length;

  /** Starts over on what remains of {@code input}, which is left as it is. */
  public RecordReader reset(Input input) {
    return reset(input.array(), input.position(), input.remaining());
  }

  public RecordReader reset(byte[] array, int start, int bytes) {
    records.reset(array, start, bytes);
    return this;
  }

  /**
   * Moves to the next record, and returns false if there is none.
   *
   * @throws MalformedException if the record is cut short or too long
   */
  public boolean next() {
    if (records.remaining() == 0) {
      return false;
    }
    length = records.varint32();
    isMessage = length != 0;
    if (isMessage) {
      if (length > Records.MAX_MESSAGE_BYTES) {
        throw new MalformedException("a message record has " + length + " bytes");
      }
      aliasOrKind = records.varint32();
      offset = records.skip(length);
    } else {
      aliasOrKind = records.u8();
      length = records.varint32();
      offset = records.skip(length);
      fields.reset(records.array(), offset, length);
    }
    return true;
  }

  /** Whether this record is a message, and not a note. */
  public boolean isMessage() {
    return isMessage;
  }

  /** A message's alias. */
  public int alias() {
    return aliasOrKind;
  }

  /** A note's {@link NoteKind}. */
  public int noteKind() {
    return aliasOrKind;
  }

  /** A note's fields, good until the next call of {@link #next}. */
  public Input fields() {
    return fields;
  }

  public byte[] array() {
    return records.array();
  }

  /** Where the encoded message, or the note's fields, start in {@link #array}. */
  public int offset() {
    return offset;
  }

  public int length() {
    return length;
  }

  /** The index in {@link #array} after this record, from which its size in credit follows. */
  public int position() {
    return records.position();
  }
}
