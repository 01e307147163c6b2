package io.ringcast.jms.internal.message;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.Names;
import io.ringcast.jms.internal.wire.Output;
import io.ringcast.jms.internal.wire.Refusal;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;

/** Encodes a stamped message, straight into the caller's buffer unless it is to be compressed. */
final class EnvelopeWriter {
  private EnvelopeWriter() {}

  /** Returns the length of the body as it was written. */
  static int write(RingcastMessage message, Output out, boolean compressesByDefault)
      throws JMSException {
    if (message.holdsNested) {
      message.flagNesting();
    }
    boolean compresses =
        message.hasFlag(PropertyRules.COMPRESS)
            || compressesByDefault && !message.propertyExists(PropertyRules.COMPRESS);
    Output plain = compresses ? plainBody(message) : null;
    Output deflated = plain == null ? null : Compression.deflate(plain);

    int flagsAt = out.reserve(1);
    int flags = mode(message.mode) | message.bodyKind() << Envelope.KIND_SHIFT;
    if (message.hasId) {
      flags |= Envelope.HAS_ID;
      out.u64(message.producerId).u48(message.sequence);
    }
    if (message.timestamp != 0) {
      flags |= Envelope.HAS_TIMESTAMP;
      out.u48(message.timestamp);
    }
    int blockAt = out.startBytes();
    writeHeaders(message, out, deflated == null ? 0 : plain.size());
    if (out.size() - blockAt - 1 > Header.MAX_BLOCK_BYTES) {
      throw tooLarge("a message's headers and properties are longer than 1,000,000 bytes");
    } else if (finishOrDrop(out, blockAt, blockAt)) {
      flags |= Envelope.HAS_HEADERS;
    }
    out.array()[flagsAt] = (byte) flags;

    int bodyAt = out.size();
    if (plain == null) {
      message.writeBody(out);
    } else {
      Output body = deflated == null ? plain : deflated;
      out.raw(body.array(), 0, body.size());
    }
    return out.size() - bodyAt;
  }

  private static Output plainBody(RingcastMessage message) throws JMSException {
    Output plain = new Output();
    message.writeBody(plain);
    if (plain.size() > Compression.MAX_PLAIN_BYTES) {
      throw tooLarge("a body to compress is longer than 512 MB");
    }
    return plain;
  }

  private static int mode(int mode) throws JMSException {
    return switch (mode) {
      case DeliveryMode.PERSISTENT -> Envelope.PERSISTENT;
      case DeliveryMode.NON_PERSISTENT -> Envelope.NON_PERSISTENT;
      case Messages.RELIABLE -> Envelope.RELIABLE;
      default -> throw new JMSException(mode + " is not a delivery mode");
    };
  }

  /** {@code plainBytes} is 0 unless the body is compressed. */
  private static void writeHeaders(RingcastMessage message, Output out, int plainBytes)
      throws JMSException {
    writeSchedule(message, out);
    writeText(out, Header.CORRELATION_ID, message.getJMSCorrelationID());
    if (message.getJMSReplyTo() != null) {
      RingcastDestination replyTo = Destinations.from(message.getJMSReplyTo());
      Names.checkName(replyTo.getName());
      int start = out.u8(Header.REPLY_TO).startBytes();
      out.kind(replyTo.isQueue()).rawText(replyTo.getName()).finishBytes(start);
    }
    writeText(out, Header.TYPE, message.getJMSType());
    if (plainBytes > 0) {
      int start = out.u8(Header.COMPRESSION).startBytes();
      out.u8(Compression.ZLIB).varint(plainBytes).finishBytes(start);
    }
    if (message instanceof RingcastTextMessage text && text.isNull()) {
      out.u8(Header.NULL_TEXT).varint(0);
    }
    if (message.mayHaveProperties() || message.received != null) {
      carry(message, out, Header.NULL_TEXT + 1, Header.PROVIDER_PROPERTIES - 1);
      writeProperties(message, out, Header.PROVIDER_PROPERTIES);
      writeProperties(message, out, Header.PROPERTIES);
      carry(message, out, Header.PROPERTIES + 1, Header.LAST);
    }
  }

  private static void writeSchedule(RingcastMessage message, Output out) throws JMSException {
    if (message.priority != Message.DEFAULT_PRIORITY) {
      if (message.priority < 0 || message.priority > 9) {
        throw new JMSException("the priority " + message.priority + " is not from 0 to 9");
      }
      out.u8(Header.PRIORITY).varint(1).u8(message.priority);
    }
    if (message.getJMSExpiration() != 0) {
      writeTime(out, Header.EXPIRATION, message.expiration);
    }
    if (message.isDelayed) {
      writeTime(out, Header.DELIVERY_TIME, message.deliveryTime);
    }
  }

  /** A time that is too late for the wire, or whose sum has overflowed, becomes the latest. */
  private static void writeTime(Output out, int tag, long time) {
    out.u8(tag)
        .varint(Envelope.TIME_BYTES)
        .u48(time < 0 ? Envelope.LATEST_TIME : Math.min(time, Envelope.LATEST_TIME));
  }

  private static void writeText(Output out, int tag, String text) {
    if (text != null) {
      out.u8(tag).text(text);
    }
  }

  private static void writeProperties(RingcastMessage message, Output out, int tag) {
    int tagAt = out.size();
    int fieldAt = out.u8(tag).startBytes();
    message.writeProperties(out, tag);
    finishOrDrop(out, fieldAt, tagAt);
  }

  /** Closes a field, or if it is empty, drops all from {@code dropFrom} on and returns false. */
  private static boolean finishOrDrop(Output out, int fieldAt, int dropFrom) {
    if (out.size() == fieldAt + 1) {
      out.truncate(dropFrom);
      return false;
    }
    out.finishBytes(fieldAt);
    return true;
  }

  /** Copies the received headers in a range of tags that this client does not know. */
  private static void carry(RingcastMessage message, Output out, int firstTag, int lastTag) {
    if (message.headersStart == message.headersEnd) {
      return;
    }
    Input in =
        new Input(
            message.received, message.headersStart, message.headersEnd - message.headersStart);
    while (in.remaining() > 0) {
      int start = in.position();
      int tag = in.u8();
      in.skip(in.varint32());
      if (tag >= firstTag && tag <= lastTag) {
        out.raw(in.array(), start, in.position() - start);
      }
    }
  }

  private static JMSException tooLarge(String reason) {
    return new Refusal(ErrorCode.MESSAGE_TOO_LARGE, reason).toException();
  }
}
