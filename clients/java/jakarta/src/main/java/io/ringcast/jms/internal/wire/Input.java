package io.ringcast.jms.internal.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.Arrays;
import java.util.Objects;

/**
 * A cursor that reads the protocol's primitives from part of an array. Every read throws {@link
 * MalformedException} if the bytes run out or break the primitive's rules.
 */
public final class Input {
  private static final byte[] NOTHING = {};
  private static final char REPLACEMENT_CHARACTER = 0xfffd;

  private byte[] array = NOTHING;
  private int position;
  private int limit;

  /** An empty input, to be {@link #reset}. */
  public Input() {}

  public Input(byte[] array) {
    this(array, 0, array.length);
  }

  public Input(byte[] array, int offset, int length) {
    reset(array, offset, length);
  }

  public Input reset(byte[] newArray, int offset, int length) {
    Objects.checkFromIndexSize(offset, length, newArray.length);
    array = newArray;
    position = offset;
    limit = offset + length;
    return this;
  }

  public byte[] array() {
    return array;
  }

  /** The index in {@link #array} of the next byte. */
  public int position() {
    return position;
  }

  /** The index in {@link #array} after the last byte. */
  public int limit() {
    return limit;
  }

  public int remaining() {
    return limit - position;
  }

  /** Passes over {@code length} bytes, and returns the index of the first. */
  public int skip(int length) {
    int start = position;
    if (length < 0 || length > limit - start) {
      throw new MalformedException("a field is cut short");
    }
    position = start + length;
    return start;
  }

  public int u8() {
    return array[skip(1)] & 0xff;
  }

  public int u16() {
    return LittleEndian.u16(array, skip(2));
  }

  public int u32() {
    return LittleEndian.u32(array, skip(4));
  }

  public long u48() {
    return LittleEndian.u48(array, skip(6));
  }

  public long u64() {
    return LittleEndian.u64(array, skip(8));
  }

  public long varint() {
    long value = 0;
    for (int shift = 0; ; shift += 7) {
      int next = u8();
      if (shift == 63 && next > 1) {
        throw new MalformedException("a varint has more than 64 bits");
      }
      value |= (long) (next & 0x7f) << shift;
      if (next < 0x80) {
        return value;
      }
    }
  }

  /** A varint of up to 32 bits. Those above 2,147,483,647 come out negative. */
  public int varint32() {
    long value = varint();
    if (value >>> 32 != 0) {
      throw new MalformedException("a varint has more than 32 bits");
    }
    return (int) value;
  }

  /** Reads a {@code kind}: true for a queue, and false for a topic. */
  public boolean isQueue() {
    int kind = u8();
    if (kind > 1) {
      throw new MalformedException("a destination is of the unknown kind " + kind);
    }
    return kind == 0;
  }

  /** A copy of a {@code bytes} field. */
  public byte[] bytes() {
    int start = skip(varint32());
    return Arrays.copyOfRange(array, start, position);
  }

  public String text() {
    int length = varint32();
    return utf8(array, skip(length), length);
  }

  /** Decodes UTF-8, and refuses what is not. */
  public static String utf8(byte[] array, int offset, int length) {
    String text = new String(array, offset, length, UTF_8);
    // The fast decoder marks each fault so. Only then is the strict one needed.
    if (text.indexOf(REPLACEMENT_CHARACTER) >= 0) {
      try {
        UTF_8.newDecoder().decode(ByteBuffer.wrap(array, offset, length));
      } catch (CharacterCodingException e) {
        throw new MalformedException("text is not UTF-8");
      }
    }
    return text;
  }
}
