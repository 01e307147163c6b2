package io.ringcast.jms;

import io.ringcast.jms.message.Destinations;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.io.Serializable;
import java.util.Objects;
import javax.naming.Reference;
import javax.naming.Referenceable;
import javax.naming.StringRefAddr;

/**
 * A queue or a topic, known by its name. It is immutable, and equal to any other of the same kind
 * and name. The name is checked when the destination is used.
 */
public abstract class RingcastDestination implements Destination, Serializable, Referenceable {
  private static final long serialVersionUID = 1;

  private final String name;

  RingcastDestination(String name) {
    this.name = Objects.requireNonNull(name, "a destination's name is null");
  }

  /**
   * Returns the destination itself if it is Ringcast's, and else one of the same kind and name.
   *
   * @throws InvalidDestinationException if it is null, has no name, or is neither queue nor topic
   */
  public static RingcastDestination from(Destination destination)
      throws InvalidDestinationException {
    if (destination instanceof RingcastDestination own) {
      return own;
    }
    if (destination == null) {
      throw new InvalidDestinationException("the destination is null");
    }
    try {
      if (destination instanceof Queue queue && queue.getQueueName() != null) {
        return Destinations.of(true, queue.getQueueName());
      }
      if (destination instanceof Topic topic && topic.getTopicName() != null) {
        return Destinations.of(false, topic.getTopicName());
      }
    } catch (JMSException e) {
      InvalidDestinationException invalid =
          new InvalidDestinationException("the destination's name cannot be read");
      invalid.setLinkedException(e);
      invalid.initCause(e);
      throw invalid;
    }
    throw new InvalidDestinationException(
        "a " + destination.getClass().getName() + " is not a named queue or topic");
  }

  /** The name, which for a topic may be a pattern. */
  public final String getName() {
    return name;
  }

  /** True for a queue, and false for a topic. */
  public abstract boolean isQueue();

  @Override
  public Reference getReference() {
    return new Reference(
        (isQueue() ? RingcastQueue.class : RingcastTopic.class).getName(),
        new StringRefAddr("name", name),
        "io.ringcast.jms.naming.RingcastObjectFactory",
        null);
  }

  @Override
  public final boolean equals(Object other) {
    return other instanceof RingcastDestination that
        && isQueue() == that.isQueue()
        && name.equals(that.name);
  }

  @Override
  public final int hashCode() {
    return isQueue() ? name.hashCode() : ~name.hashCode();
  }

  /** The name. */
  @Override
  public final String toString() {
    return name;
  }
}
