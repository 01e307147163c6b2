package io.ringcast.jms.internal.multicast;

import io.ringcast.jms.internal.wire.Output;
import io.ringcast.jms.internal.wire.Records;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.zip.CRC32;

/** Cuts records into datagrams as the broker does, for tests that have no sockets. */
final class Sender {
  static final long STREAM_ID = 0x1122334455667788L;
  static final long TOKEN = 0xa1a2a3a4a5a6a7a8L;

  private final Output records = new Output();

  /** For each record's offset, how many messages end before it. */
  private final TreeMap<Integer, Long> starts = new TreeMap<>();

  private long sequence;
  private long nextDatagram;

  Sender name(int alias, String topic) {
    starts.put(records.size(), sequence);
    Records.name(records, alias, false, topic);
    return this;
  }

  Sender message(int alias, byte[] bytes) {
    int most = Records.MAX_MESSAGE_BYTES;
    for (int offset = 0; offset < bytes.length; offset += most) {
      starts.put(records.size(), sequence);
      int length = Math.min(most, bytes.length - offset);
      if (bytes.length <= most) {
        Records.message(records, alias, bytes, 0, length);
      } else {
        Records.part(records, alias, bytes.length, offset, bytes, offset, length);
      }
    }
    sequence++;
    return this;
  }

  /** The datagrams for what has been added since the last call. */
  List<byte[]> cut(int payloadBytes) {
    List<byte[]> datagrams = new ArrayList<>();
    starts.put(records.size(), sequence);
    for (int offset = 0; offset < records.size(); offset += payloadBytes) {
      int length = Math.min(payloadBytes, records.size() - offset);
      Map.Entry<Integer, Long> first = starts.ceilingEntry(offset);
      long firstRecord = Math.min(first.getKey() - offset, length);
      byte[] payload = Arrays.copyOfRange(records.array(), offset, offset + length);
      datagrams.add(datagram(1, payload, nextDatagram++ | firstRecord << 48, first.getValue()));
    }
    records.clear();
    starts.clear();
    return datagrams;
  }

  byte[] heartbeat(long oldest) {
    return datagram(2, new byte[0], nextDatagram, sequence, oldest);
  }

  static byte[] gone(long oldest) {
    return datagram(4, new byte[0], oldest);
  }

  /** The numbers of the datagrams that a NAK asks for. */
  static List<Integer> askedFor(byte[] nak) {
    List<Integer> numbers = new ArrayList<>();
    ByteBuffer ranges = ByteBuffer.wrap(nak).order(ByteOrder.LITTLE_ENDIAN).position(24);
    while (ranges.hasRemaining()) {
      long range = ranges.getLong();
      for (int index = 0; index < range >>> 48; index++) {
        numbers.add((int) range + index);
      }
    }
    return numbers;
  }

  private static byte[] datagram(int kind, byte[] payload, long... fields) {
    ByteBuffer bytes = ByteBuffer.allocate(16 + 8 * fields.length + payload.length);
    bytes.order(ByteOrder.LITTLE_ENDIAN).putInt(0);
    bytes.put(new byte[] {'R', 'C', 1, (byte) kind}).putLong(STREAM_ID);
    Arrays.stream(fields).forEach(bytes::putLong);
    return seal(bytes.put(payload).array());
  }

  /** Corrects the checksum. */
  static byte[] seal(byte[] datagram) {
    CRC32 crc = new CRC32();
    crc.update(datagram, 4, datagram.length - 4);
    ByteBuffer.wrap(datagram).order(ByteOrder.LITTLE_ENDIAN).putInt((int) crc.getValue());
    return datagram;
  }
}
