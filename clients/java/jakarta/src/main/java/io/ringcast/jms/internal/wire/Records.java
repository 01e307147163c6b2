package io.ringcast.jms.internal.wire;

/** Writers for the records that a producer sends. */
public final class Records {
  /** The longest message that fits in one record, and the longest piece of a longer one. */
  public static final int MAX_MESSAGE_BYTES = 65_536;

  private Records() {}

  public static void name(Output out, int alias, boolean isQueue, String name) {
    int start = out.u8(0).u8(NoteKind.NAME).startBytes();
    out.varint32(alias).kind(isQueue).text(name).finishBytes(start);
  }

  /** Writes an encoded message of 1 to {@link #MAX_MESSAGE_BYTES} bytes. */
  public static void message(Output out, int alias, byte[] message, int offset, int length) {
    out.varint32(length).varint32(alias).raw(message, offset, length);
  }

  /**
   * Writes the piece of a long message that starts at {@code offsetInMessage}, and whose bytes are
   * {@code length} of {@code array} from {@code offset}.
   */
  public static void part(
      Output out,
      int alias,
      int totalLength,
      int offsetInMessage,
      byte[] array,
      int offset,
      int length) {
    int head =
        Output.varintSize(Integer.toUnsignedLong(alias))
            + Output.varintSize(totalLength)
            + Output.varintSize(offsetInMessage);
    out.u8(0).u8(NoteKind.PART).varint(head + length);
    out.varint32(alias).varint(totalLength).varint(offsetInMessage).raw(array, offset, length);
  }
}
