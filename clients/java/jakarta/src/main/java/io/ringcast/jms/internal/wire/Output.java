package io.ringcast.jms.internal.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;

/** A growable buffer that the protocol's primitives are appended to. For one thread at a time. */
public final class Output {
  /** The longest array that every JVM can make. */
  private static final int MAX_BYTES = Integer.MAX_VALUE - 8;

  /** Past this length, the JDK's vectorized encoder is worth its temporary array. */
  private static final int MAX_LOOPED_CHARS = 96;

  private byte[] array;
  private int size;

  public Output() {
    this(64);
  }

  public Output(int capacity) {
    array = new byte[capacity];
  }

  /** The bytes so far are the first {@link #size} of this array, which a write may replace. */
  public byte[] array() {
    return array;
  }

  public int size() {
    return size;
  }

  public void clear() {
    size = 0;
  }

  /** Drops what was written after the first {@code newSize} bytes. */
  public void truncate(int newSize) {
    if (newSize < 0 || newSize > size) {
      throw new IndexOutOfBoundsException(newSize);
    }
    size = newSize;
  }

  public byte[] toByteArray() {
    return Arrays.copyOf(array, size);
  }

  /** Appends {@code length} bytes for the caller to fill, and returns where they start. */
  public int reserve(int length) {
    int start = size;
    if (length > array.length - start) {
      grow(length);
    }
    size = start + length;
    return start;
  }

  private void grow(int length) {
    long needed = (long) size + length;
    if (needed > MAX_BYTES) {
      throw new OutOfMemoryError("a buffer cannot hold " + needed + " bytes");
    }
    array = Arrays.copyOf(array, (int) Math.min(MAX_BYTES, Math.max(needed, 2L * array.length)));
  }

  public Output u8(int value) {
    int at = reserve(1);
    array[at] = (byte) value;
    return this;
  }

  public Output u16(int value) {
    int at = reserve(2);
    LittleEndian.putU16(array, at, value);
    return this;
  }

  public Output u32(int value) {
    int at = reserve(4);
    LittleEndian.putU32(array, at, value);
    return this;
  }

  public Output u48(long value) {
    int at = reserve(6);
    LittleEndian.putU48(array, at, value);
    return this;
  }

  public Output u64(long value) {
    int at = reserve(8);
    LittleEndian.putU64(array, at, value);
    return this;
  }

  /** Writes {@code value} as unsigned. */
  public Output varint(long value) {
    putVarint(reserve(varintSize(value)), value);
    return this;
  }

  /** Writes {@code value} as unsigned, so that -1 is 4,294,967,295. */
  public Output varint32(int value) {
    return varint(Integer.toUnsignedLong(value));
  }

  public static int varintSize(long value) {
    return (70 - Long.numberOfLeadingZeros(value | 1)) / 7;
  }

  private void putVarint(int at, long value) {
    for (; (value & ~0x7fL) != 0; value >>>= 7) {
      array[at++] = (byte) (value | 0x80);
    }
    array[at] = (byte) value;
  }

  public Output kind(boolean isQueue) {
    return u8(isQueue ? 0 : 1);
  }

  /** Appends bytes with no length before them. */
  public Output raw(byte[] source, int offset, int length) {
    int at = reserve(length);
    System.arraycopy(source, offset, array, at, length);
    return this;
  }

  public Output bytes(byte[] source) {
    return bytes(source, 0, source.length);
  }

  public Output bytes(byte[] source, int offset, int length) {
    return varint(length).raw(source, offset, length);
  }

  public Output text(String text) {
    int start = startBytes();
    if (appendShortAscii(text)) {
      finishBytes(start);
      return this;
    }
    size = start;
    return bytes(text.getBytes(UTF_8));
  }

  /** Appends UTF-8 with no length before it. An unpaired surrogate becomes {@code ?}. */
  public Output rawText(String text) {
    if (appendShortAscii(text)) {
      return this;
    }
    byte[] encoded = text.getBytes(UTF_8);
    return raw(encoded, 0, encoded.length);
  }

  private boolean appendShortAscii(String text) {
    int length = text.length();
    if (length > MAX_LOOPED_CHARS) {
      return false;
    }
    int start = reserve(length);
    byte[] target = array;
    int seen = 0;
    for (int index = 0; index < length; index++) {
      char unit = text.charAt(index);
      seen |= unit;
      target[start + index] = (byte) unit;
    }
    if (seen >= 0x80) {
      size = start;
    }
    return seen < 0x80;
  }

  /** Opens a {@code bytes} field whose length is not yet known. */
  public int startBytes() {
    return reserve(1);
  }

  /** Closes the field that {@link #startBytes} opened. */
  public void finishBytes(int start) {
    patchVarint(start, size - start - 1);
  }

  /** Replaces the one byte at {@code at} with a varint, moving what follows if that is longer. */
  private void patchVarint(int at, int value) {
    if (value >= 0x80) {
      int extra = varintSize(value) - 1;
      int end = reserve(extra);
      System.arraycopy(array, at + 1, array, at + 1 + extra, end - at - 1);
    }
    putVarint(at, value);
  }

  /** Opens a frame, and returns what {@link #finishFrame} needs. */
  public int startFrame(int type) {
    int start = size;
    u32(type << 24);
    return start;
  }

  /** Fills in the length, which the caller keeps within {@link FrameType#MAX_PAYLOAD_BYTES}. */
  public void finishFrame(int start) {
    int length = size - start - FrameType.HEADER_BYTES;
    LittleEndian.putU16(array, start, length);
    array[start + 2] = (byte) (length >>> 16);
  }
}
