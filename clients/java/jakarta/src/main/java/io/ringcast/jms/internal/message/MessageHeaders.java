package io.ringcast.jms.internal.message;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.MalformedException;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.util.HexFormat;

/**
 * The JMS headers of a message. The numbers are decoded on arrival. Those that need an object are
 * made when first asked for, from the received header block.
 */
abstract class MessageHeaders implements Message {
  /** The array that a received message came in, or null. Its header block is the range below. */
  byte[] received;

  int headersStart;
  int headersEnd;

  Destination destination;
  int mode = DEFAULT_DELIVERY_MODE;
  int priority = DEFAULT_PRIORITY;
  long timestamp;
  long expiration;
  long deliveryTime;

  /** Whether the expiration is the destination's, which applications do not see. */
  boolean isExpirationImposed;

  /** Without a delay no delivery time is sent, or a broker whose clock is behind would make one. */
  boolean isDelayed;

  int deliveryCount;
  boolean redelivered;

  /** Whether the producer id and the sequence are this message's id. */
  boolean hasId;

  long producerId;
  long sequence;

  /** The id's text, once it has been asked for or set. */
  String id;

  // Each of these three counts only once it is known. Until then the header block has its value.
  private String correlationId;
  private Destination replyTo;
  private String type;
  private boolean isCorrelationIdKnown;
  private boolean isReplyToKnown;
  private boolean isTypeKnown;

  /** Points {@code field} at a header of the received block. If there is none, it is left empty. */
  final boolean findHeader(int tag, Input field) {
    if (headersStart == headersEnd) {
      return false;
    }
    field.reset(received, headersStart, headersEnd - headersStart);
    while (field.remaining() > 0) {
      int found = field.u8();
      int length = field.varint32();
      int start = field.skip(length);
      if (found == tag) {
        field.reset(received, start, length);
        return true;
      }
    }
    return false;
  }

  private String textHeader(int tag) {
    Input field = new Input();
    return findHeader(tag, field)
        ? new String(received, field.position(), field.remaining(), UTF_8)
        : null;
  }

  @Override
  public String getJMSMessageID() {
    if (id == null && hasId) {
      id = "ID:" + HexFormat.of().toHexDigits(producerId) + ":" + Long.toHexString(sequence);
    }
    return id;
  }

  @Override
  public void setJMSMessageID(String id) {
    this.id = id;
    hasId = false;
  }

  @Override
  public String getJMSCorrelationID() {
    if (!isCorrelationIdKnown) {
      setJMSCorrelationID(textHeader(Header.CORRELATION_ID));
    }
    return correlationId;
  }

  @Override
  public void setJMSCorrelationID(String correlationId) {
    this.correlationId = correlationId;
    isCorrelationIdKnown = true;
  }

  @Override
  public byte[] getJMSCorrelationIDAsBytes() {
    String text = getJMSCorrelationID();
    if (text == null) {
      return null;
    }
    return text.getBytes(text.chars().allMatch(unit -> unit <= 0xff) ? ISO_8859_1 : UTF_8);
  }

  /** Each byte becomes one character, so that any bytes survive a replier that copies the text. */
  @Override
  public void setJMSCorrelationIDAsBytes(byte[] bytes) {
    setJMSCorrelationID(bytes == null ? null : new String(bytes, ISO_8859_1));
  }

  @Override
  public Destination getJMSReplyTo() throws JMSException {
    if (!isReplyToKnown) {
      Input field = new Input();
      try {
        setJMSReplyTo(findHeader(Header.REPLY_TO, field) ? readDestination(field) : null);
      } catch (MalformedException e) {
        throw Faults.malformed(e);
      }
    }
    return replyTo;
  }

  private static Destination readDestination(Input field) {
    boolean isQueue = field.isQueue();
    return Destinations.of(isQueue, Input.utf8(field.array(), field.position(), field.remaining()));
  }

  @Override
  public void setJMSReplyTo(Destination replyTo) {
    this.replyTo = replyTo;
    isReplyToKnown = true;
  }

  @Override
  public String getJMSType() {
    if (!isTypeKnown) {
      setJMSType(textHeader(Header.TYPE));
    }
    return type;
  }

  @Override
  public void setJMSType(String type) {
    this.type = type;
    isTypeKnown = true;
  }

  @Override
  public long getJMSExpiration() {
    return isExpirationImposed ? 0 : expiration;
  }

  @Override
  public void setJMSExpiration(long expiration) {
    this.expiration = expiration;
    isExpirationImposed = false;
  }

  @Override
  public Destination getJMSDestination() {
    return destination;
  }

  @Override
  public void setJMSDestination(Destination destination) {
    this.destination = destination;
  }

  @Override
  public int getJMSDeliveryMode() {
    return mode;
  }

  @Override
  public void setJMSDeliveryMode(int mode) {
    this.mode = mode;
  }

  @Override
  public int getJMSPriority() {
    return priority;
  }

  @Override
  public void setJMSPriority(int priority) {
    this.priority = priority;
  }

  @Override
  public long getJMSTimestamp() {
    return timestamp;
  }

  @Override
  public void setJMSTimestamp(long timestamp) {
    this.timestamp = timestamp;
  }

  @Override
  public long getJMSDeliveryTime() {
    return deliveryTime;
  }

  @Override
  public void setJMSDeliveryTime(long deliveryTime) {
    this.deliveryTime = deliveryTime;
    isDelayed = deliveryTime != 0;
  }

  @Override
  public boolean getJMSRedelivered() {
    return redelivered;
  }

  @Override
  public void setJMSRedelivered(boolean redelivered) {
    this.redelivered = redelivered;
  }
}
