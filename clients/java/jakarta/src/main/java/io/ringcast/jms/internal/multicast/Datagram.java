package io.ringcast.jms.internal.multicast;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.zip.CRC32;

/**
 * Checks and reads one stream's datagrams, and writes its NAKs. Integers are little-endian.
 *
 * <pre>
 * all        u32 CRC-32 of the rest | "RC" | u8 version | u8 kind | u64 stream id
 * data       u48 datagram | u16 offset of the first record | u64 sequence | payload
 * heartbeat  u64 next datagram | u64 sequence | u64 oldest datagram
 * NAK        u64 token | (u48 first datagram | u16 count)...
 * gone       u64 oldest datagram
 * </pre>
 */
final class Datagram {
  enum Kind {
    DATA,
    HEARTBEAT,
    GONE,
    FOREIGN,
    DAMAGED
  }

  static final int HEADER_BYTES = 32;
  static final int MAX_BYTES = HEADER_BYTES + 8_940;

  private static final int PREAMBLE_BYTES = 16;
  private static final int SIGNATURE = 'R' | 'C' << 8 | 1 << 16;
  private static final int NAK = 3;

  private final long streamId;
  private final CRC32 crc = new CRC32();

  Datagram(long streamId) {
    this.streamId = streamId;
  }

  /** What the bytes are. The static readers may be used only on the kinds that they name. */
  Kind check(byte[] bytes, int length) {
    if (length < PREAMBLE_BYTES
        || integer(bytes, 4, 3) != SIGNATURE
        || integer(bytes, 8, 8) != streamId) {
      return Kind.FOREIGN;
    }
    if (integer(bytes, 0, 4) != checksum(bytes, length)) {
      return Kind.DAMAGED;
    }
    return switch (bytes[7]) {
      case 1 -> isData(bytes, length) ? Kind.DATA : Kind.DAMAGED;
      case 2 -> hasCounts(bytes, length, 3) ? Kind.HEARTBEAT : Kind.DAMAGED;
      case NAK -> Kind.FOREIGN;
      case 4 -> hasCounts(bytes, length, 1) ? Kind.GONE : Kind.DAMAGED;
      default -> Kind.DAMAGED;
    };
  }

  private static boolean isData(byte[] bytes, int length) {
    return length >= HEADER_BYTES
        && length <= MAX_BYTES
        && firstRecord(bytes) <= length
        && sequence(bytes) >= 0;
  }

  private static boolean hasCounts(byte[] bytes, int length, int counts) {
    boolean isSound = length >= PREAMBLE_BYTES + 8 * counts;
    for (int index = 0; isSound && index < counts; index++) {
      isSound = count(bytes, index) >= 0;
    }
    return isSound;
  }

  /** Of data. */
  static long number(byte[] data) {
    return integer(data, 16, 6);
  }

  /** Of data: the offset from the start of the datagram. */
  static int firstRecord(byte[] data) {
    return HEADER_BYTES + (int) integer(data, 22, 2);
  }

  /** Of data or a heartbeat. */
  static long sequence(byte[] bytes) {
    return count(bytes, 1);
  }

  /** The field at this index of a heartbeat or a gone. */
  static long count(byte[] bytes, int index) {
    return integer(bytes, PREAMBLE_BYTES + 8 * index, 8);
  }

  byte[] nak(long token, List<Holes.Range> ranges) {
    ByteBuffer nak = ByteBuffer.allocate(PREAMBLE_BYTES + 8 + 8 * ranges.size());
    nak.order(ByteOrder.LITTLE_ENDIAN).putInt(0).putInt(SIGNATURE | NAK << 24);
    nak.putLong(streamId).putLong(token);
    for (Holes.Range range : ranges) {
      nak.putLong(range.first() & (1L << 48) - 1 | range.count() << 48);
    }
    return nak.putInt(0, (int) checksum(nak.array(), nak.capacity())).array();
  }

  private long checksum(byte[] bytes, int length) {
    crc.reset();
    crc.update(bytes, 4, length - 4);
    return crc.getValue();
  }

  private static long integer(byte[] bytes, int offset, int width) {
    long value = 0;
    for (int index = 0; index < width; index++) {
      value |= (bytes[offset + index] & 0xffL) << 8 * index;
    }
    return value;
  }
}
