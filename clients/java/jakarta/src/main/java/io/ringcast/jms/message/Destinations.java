package io.ringcast.jms.message;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.RingcastQueue;
import io.ringcast.jms.RingcastTopic;
import io.ringcast.jms.wire.ErrorCode;
import io.ringcast.jms.wire.Names;
import jakarta.jms.JMSException;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;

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
