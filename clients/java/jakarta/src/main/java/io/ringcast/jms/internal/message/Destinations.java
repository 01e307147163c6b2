package io.ringcast.jms.internal.message;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.RingcastQueue;
import io.ringcast.jms.RingcastTopic;
import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.Names;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;

/** Makes the destination of the right class for a kind and a name. */
public final class Destinations {
  /** How the connection that made a temporary destination deletes it. */
  @FunctionalInterface
  public interface Deleter {
    void delete(RingcastDestination destination) throws JMSException;
  }

  private Destinations() {}

  /** A temporary one for a {@code $TMP$.} name, though its {@code delete} is refused. */
  public static RingcastDestination of(boolean isQueue, String name) {
    if (Names.isTemporary(name)) {
      return temporary(isQueue, name, null);
    }
    return isQueue ? new RingcastQueue(name) : new RingcastTopic(name);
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
        return of(true, queue.getQueueName());
      }
      if (destination instanceof Topic topic && topic.getTopicName() != null) {
        return of(false, topic.getTopicName());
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

  public static RingcastDestination temporary(boolean isQueue, String name, Deleter deleter) {
    return isQueue
        ? new RingcastTemporaryQueue(name, deleter)
        : new RingcastTemporaryTopic(name, deleter);
  }

  private static void deleteBy(Deleter deleter, RingcastDestination destination)
      throws JMSException {
    if (deleter == null) {
      throw new JMSException(
          destination + " can be deleted only through the object that its session made",
          ErrorCode.name(ErrorCode.NOT_PERMITTED));
    }
    deleter.delete(destination);
  }

  private static final class RingcastTemporaryQueue extends RingcastQueue
      implements TemporaryQueue {
    private static final long serialVersionUID = 1;

    private final transient Deleter deleter;

    RingcastTemporaryQueue(String name, Deleter deleter) {
      super(name);
      this.deleter = deleter;
    }

    @Override
    public void delete() throws JMSException {
      deleteBy(deleter, this);
    }
  }

  private static final class RingcastTemporaryTopic extends RingcastTopic
      implements TemporaryTopic {
    private static final long serialVersionUID = 1;

    private final transient Deleter deleter;

    RingcastTemporaryTopic(String name, Deleter deleter) {
      super(name);
      this.deleter = deleter;
    }

    @Override
    public void delete() throws JMSException {
      deleteBy(deleter, this);
    }
  }
}
