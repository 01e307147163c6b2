package io.ringcast.jms.internal.message;

import jakarta.jms.JMSException;
import java.io.ObjectInputFilter;

/** What a received message needs from the consumer that received it. */
public interface Origin {
  /** Does what {@code Message.acknowledge} means for the delivery with this tag. */
  void acknowledge(long tag) throws JMSException;

  /** The user's filter for object bodies, or null. */
  ObjectInputFilter filter();
}
