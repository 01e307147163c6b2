package io.ringcast.jms.internal.message;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.wire.Input;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import java.io.ObjectInputFilter;
import java.util.OptionalLong;

/** Where messages come from: new, received, or copied from another provider's. */
public final class Messages {
  /** The JMSDeliveryMode of RELIABLE messages, with the value that EMS gives it. */
  public static final int RELIABLE = 22;

  private Messages() {}

  public static RingcastMessage create() {
    return new RingcastMessage();
  }

  public static RingcastTextMessage text() {
    return new RingcastTextMessage();
  }

  public static RingcastBytesMessage bytes() {
    return new RingcastBytesMessage();
  }

  public static RingcastMapMessage map() {
    return new RingcastMapMessage();
  }

  public static RingcastStreamMessage stream() {
    return new RingcastStreamMessage();
  }

  /** {@code filter} is the user's, or null. */
  public static RingcastObjectMessage object(ObjectInputFilter filter) {
    return new RingcastObjectMessage(filter);
  }

  /**
   * The message itself if it is Ringcast's, and else a copy to send in its place.
   *
   * @throws MessageFormatException if it is null, or holds what a message cannot
   */
  public static RingcastMessage adopt(Message message) throws JMSException {
    if (message instanceof RingcastMessage own) {
      return own;
    } else if (message == null) {
      throw new MessageFormatException("the message is null");
    }
    return Foreign.copy(message);
  }

  /**
   * A read-only message over an encoded one. It keeps {@code array}, which must not change. A fault
   * in its properties or its body shows only when they are read.
   *
   * @throws io.ringcast.jms.internal.wire.MalformedException if the envelope is not what the broker
   *     checks it to be
   */
  public static RingcastMessage decode(
      byte[] array,
      int offset,
      int length,
      RingcastDestination destination,
      int deliveryCount,
      Origin origin,
      long tag) {
    return EnvelopeReader.read(array, offset, length, destination, deliveryCount, origin, tag);
  }

  /** The mark of the connection that sent a received message, if the broker has added it. */
  public static OptionalLong publisherMark(RingcastMessage message) {
    Input field = new Input();
    return message.findHeader(Header.PUBLISHER, field) && field.remaining() == Long.BYTES
        ? OptionalLong.of(field.u64())
        : OptionalLong.empty();
  }
}
