package io.ringcast.jms.internal.message;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.LittleEndian;
import io.ringcast.jms.internal.wire.MalformedException;
import jakarta.jms.DeliveryMode;

/** Decodes an envelope: checks its shape, reads its numbers, and leaves the rest where it lies. */
final class EnvelopeReader {
  private static final int ID_BYTES = 14;
  private static final int IMPOSED = 1;

  private EnvelopeReader() {}

  // Every received message comes through here, so the fixed part is read with no cursor.
  static RingcastMessage read(
      byte[] array,
      int offset,
      int length,
      RingcastDestination destination,
      int deliveryCount,
      Origin origin,
      long tag) {
    int flags = length > 0 ? array[offset] : 0;
    boolean hasId = (flags & Envelope.HAS_ID) != 0;
    boolean hasTimestamp = (flags & Envelope.HAS_TIMESTAMP) != 0;
    int fixedBytes = 1 + (hasId ? ID_BYTES : 0) + (hasTimestamp ? Envelope.TIME_BYTES : 0);
    if (length < fixedBytes) {
      throw new MalformedException("a message is cut short");
    }
    RingcastMessage message = blank(flags >> Envelope.KIND_SHIFT & Envelope.KIND_MASK, origin);
    message.mode = mode(flags & Envelope.MODE_MASK);
    if (hasId) {
      message.hasId = true;
      message.producerId = LittleEndian.u64(array, offset + 1);
      message.sequence = LittleEndian.u48(array, offset + 9);
    }
    int bodyStart = offset + fixedBytes;
    if (hasTimestamp) {
      message.timestamp = LittleEndian.u48(array, bodyStart - Envelope.TIME_BYTES);
      message.deliveryTime = message.timestamp;
    }
    message.received = array;
    message.setBody(array, bodyStart, offset + length);
    if ((flags & Envelope.HAS_HEADERS) != 0) {
      readHeaders(message, array);
    }
    message.isBodyReadOnly = true;
    message.arePropertiesReadOnly = true;
    message.destination = destination;
    message.deliveryCount = deliveryCount;
    message.redelivered = deliveryCount > 1;
    message.origin = origin;
    message.tag = tag;
    return message;
  }

  private static RingcastMessage blank(int kind, Origin origin) {
    return switch (kind) {
      case Envelope.NONE -> new RingcastMessage();
      case Envelope.TEXT -> new RingcastTextMessage();
      case Envelope.BYTES -> new RingcastBytesMessage();
      case Envelope.MAP -> new RingcastMapMessage();
      case Envelope.STREAM -> new RingcastStreamMessage();
      case Envelope.OBJECT -> new RingcastObjectMessage(origin == null ? null : origin.filter());
      default -> throw new MalformedException("a message's body is of the unknown kind " + kind);
    };
  }

  private static int mode(int code) {
    return switch (code) {
      case Envelope.PERSISTENT -> DeliveryMode.PERSISTENT;
      case Envelope.NON_PERSISTENT -> DeliveryMode.NON_PERSISTENT;
      case Envelope.RELIABLE -> Messages.RELIABLE;
      default -> throw new MalformedException("a message's delivery mode is unknown");
    };
  }

  /** Reads the header block that opens what was taken for the body. */
  private static void readHeaders(RingcastMessage message, byte[] array) {
    Input in = new Input(array, message.bodyStart, message.bodyEnd - message.bodyStart);
    int blockBytes = in.varint32();
    message.headersStart = in.skip(blockBytes);
    message.headersEnd = in.position();
    message.bodyStart = in.position();
    in.reset(array, message.headersStart, blockBytes);
    for (int previous = 0, tag; in.remaining() > 0; previous = tag) {
      tag = in.u8();
      int length = in.varint32();
      int start = in.skip(length);
      if (tag <= previous) {
        throw new MalformedException("a message's headers are not in ascending order");
      } else if (tag == Header.PRIORITY) {
        if (length != 1 || array[start] < 0 || array[start] > 9) {
          throw new MalformedException("a message's priority is not from 0 to 9");
        }
        message.priority = array[start];
      } else if (tag == Header.EXPIRATION) {
        message.expiration = time(array, start, length);
        message.isExpirationImposed =
            length > Envelope.TIME_BYTES && array[start + Envelope.TIME_BYTES] == IMPOSED;
      } else if (tag == Header.DELIVERY_TIME) {
        message.setJMSDeliveryTime(time(array, start, length));
      } else if (tag == Header.COMPRESSION) {
        message.isCompressed = true;
      }
    }
  }

  private static long time(byte[] array, int start, int length) {
    if (length < Envelope.TIME_BYTES) {
      throw new MalformedException("a time in a message's headers is cut short");
    }
    return LittleEndian.u48(array, start);
  }
}
