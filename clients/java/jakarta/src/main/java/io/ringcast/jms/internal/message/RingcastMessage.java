package io.ringcast.jms.internal.message;

import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.MalformedException;
import io.ringcast.jms.internal.wire.Output;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotWriteableException;

/**
 * A message with no body, and the base of those with one. It holds the encoded body, which is
 * inflated and decoded only when it is read, and is what producers and consumers deal with.
 */
public class RingcastMessage extends MessageProperties {
  private static final byte[] NO_BYTES = {};

  Origin origin;
  long tag;
  private boolean isLastValue;

  /** The encoded body. Nothing ever writes to this range of the array. */
  byte[] body = NO_BYTES;

  int bodyStart;
  int bodyEnd;
  boolean isCompressed;
  boolean isBodyReadOnly;

  /** Whether the body is known to hold a list or a map. */
  boolean holdsNested;

  RingcastMessage() {}

  /** Sets the headers that belong to a send. With {@code hasId} false, the message has no id. */
  public final void stamp(
      int mode,
      int priority,
      long timestampOr0,
      long expirationOr0,
      long deliveryTime,
      boolean hasId,
      long producerId,
      long sequence,
      Destination destination) {
    this.mode = mode;
    this.priority = priority;
    this.timestamp = timestampOr0;
    setJMSExpiration(expirationOr0);
    this.deliveryTime = deliveryTime;
    isDelayed = deliveryTime > (timestampOr0 != 0 ? timestampOr0 : System.currentTimeMillis());
    this.id = null;
    this.hasId = hasId;
    this.producerId = producerId;
    this.sequence = sequence;
    this.destination = destination;
  }

  /**
   * Appends this message's envelope, or nothing if it fails.
   *
   * @return the length of the body as it was written, which is what WELCOME's largest body limits
   */
  public final int encode(Output out) throws JMSException {
    return encode(out, false);
  }

  /** The same, with a choice for a message that does not set {@code JMS_TIBCO_COMPRESS}. */
  public final int encode(Output out, boolean compressesByDefault) throws JMSException {
    int start = out.size();
    try {
      return EnvelopeWriter.write(this, out, compressesByDefault);
    } catch (JMSException | RuntimeException e) {
      out.truncate(start);
      throw e;
    }
  }

  /** The tag that it was received with. */
  public final long tag() {
    return tag;
  }

  /** 1 for a first delivery, and 0 for a message that was not received. */
  public final int deliveryCount() {
    return deliveryCount;
  }

  /** When it expires, even if its destination imposed that, or 0 for never. */
  public final long expiresAt() {
    return expiration;
  }

  public final void markLastValue() {
    isLastValue = true;
  }

  public final boolean isLastValue() {
    return isLastValue;
  }

  int bodyKind() {
    return Envelope.NONE;
  }

  /** Appends the plain body. */
  void writeBody(Output out) throws JMSException {
    inflate();
    out.raw(body, bodyStart, bodyEnd - bodyStart);
  }

  /** The body as {@link #getBody} gives it, or null if there is none. */
  Object wholeBody() throws JMSException {
    return null;
  }

  boolean canAssignBodyTo(Class<?> type) throws JMSException {
    Object whole = wholeBody();
    return whole == null || type.isInstance(whole);
  }

  final void setBody(byte[] array, int start, int end) {
    body = array;
    bodyStart = start;
    bodyEnd = end;
    isCompressed = false;
  }

  /** Makes the encoded body plain, if it is not. */
  final void inflate() throws MessageFormatException {
    if (isCompressed) {
      Input header = new Input();
      findHeader(Header.COMPRESSION, header);
      try {
        byte[] plain = Compression.inflate(header, body, bodyStart, bodyEnd - bodyStart);
        setBody(plain, 0, plain.length);
      } catch (MalformedException e) {
        throw Faults.malformed(e);
      }
    }
  }

  Input openBody() throws MessageFormatException {
    inflate();
    return new Input(body, bodyStart, bodyEnd - bodyStart);
  }

  final void checkWritable() throws MessageNotWriteableException {
    if (isBodyReadOnly) {
      throw new MessageNotWriteableException("the body is read-only until clearBody");
    }
  }

  /** Checks an application's value for a map or a stream, and returns what to store for it. */
  final Object admit(Object value) throws JMSException {
    if (Values.isScalar(value) || value instanceof byte[]) {
      return value;
    }
    String refusal = "a body cannot hold a " + value.getClass().getTypeName();
    if (!Nested.canHold(value)) {
      throw new MessageFormatException(refusal);
    } else if (!hasFlag(PropertyRules.MSG_EXT)) {
      throw new MessageFormatException(refusal + " unless " + PropertyRules.MSG_EXT + " is true");
    }
    Nested nested = Nested.of(value);
    holdsNested = true;
    return nested;
  }

  @Override
  public final void acknowledge() throws JMSException {
    if (origin != null) {
      origin.acknowledge(tag);
    }
  }

  @Override
  public void clearBody() {
    setBody(NO_BYTES, 0, 0);
    isBodyReadOnly = false;
    holdsNested = false;
  }

  @Override
  public final void clearProperties() {
    // A received body keeps its lists and maps, so it still needs the flag if it is sent on.
    holdsNested |= arePropertiesReadOnly && isBodyReadOnly && hasFlag(PropertyRules.MSG_EXT);
    super.clearProperties();
  }

  @Override
  public final <T> T getBody(Class<T> type) throws JMSException {
    Object whole = wholeBody();
    if (whole != null && !type.isInstance(whole)) {
      throw Conversions.mismatch(whole, type.getTypeName());
    }
    return type.cast(whole);
  }

  @Override
  @SuppressWarnings("rawtypes") // As the interface has it.
  public final boolean isBodyAssignableTo(Class type) throws JMSException {
    try {
      return canAssignBodyTo(type);
    } catch (MessageFormatException e) {
      return false;
    }
  }

  /** Leaves out the body and the properties, which may be large or secret. */
  @Override
  public final String toString() {
    return getClass().getSimpleName()
        + "[id="
        + getJMSMessageID()
        + ", destination="
        + destination
        + "]";
  }
}
