package io.ringcast.jms.internal.session;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.message.Destinations;
import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.QueueSender;
import jakarta.jms.Topic;
import jakarta.jms.TopicPublisher;

/**
 * A producer of the classic API: a destination, if it has one, and options for its session's
 * sender.
 */
final class RingcastProducer implements QueueSender, TopicPublisher {
  private final RingcastSession session;

  /** Null if each send names its own. */
  private final RingcastDestination destination;

  private final SendOptions options = new SendOptions();
  private volatile boolean isClosed;

  RingcastProducer(RingcastSession session, RingcastDestination destination) {
    this.session = session;
    this.destination = destination;
  }

  @Override
  public void send(Message message) throws JMSException {
    session.sender.send(own(), message, options, null, this);
  }

  @Override
  public void send(Message message, int mode, int priority, long timeToLive) throws JMSException {
    session.sender.send(own(), message, options.with(mode, priority, timeToLive), null, this);
  }

  @Override
  public void send(Destination to, Message message) throws JMSException {
    session.sender.send(named(to), message, options, null, this);
  }

  @Override
  public void send(Destination to, Message message, int mode, int priority, long timeToLive)
      throws JMSException {
    session.sender.send(named(to), message, options.with(mode, priority, timeToLive), null, this);
  }

  @Override
  public void send(Message message, CompletionListener listener) throws JMSException {
    session.sender.send(own(), message, options, given(listener), this);
  }

  @Override
  public void send(
      Message message, int mode, int priority, long timeToLive, CompletionListener listener)
      throws JMSException {
    session.sender.send(
        own(), message, options.with(mode, priority, timeToLive), given(listener), this);
  }

  @Override
  public void send(Destination to, Message message, CompletionListener listener)
      throws JMSException {
    session.sender.send(named(to), message, options, given(listener), this);
  }

  @Override
  public void send(
      Destination to,
      Message message,
      int mode,
      int priority,
      long timeToLive,
      CompletionListener listener)
      throws JMSException {
    session.sender.send(
        named(to), message, options.with(mode, priority, timeToLive), given(listener), this);
  }

  @Override
  public void send(Queue queue, Message message) throws JMSException {
    send((Destination) queue, message);
  }

  @Override
  public void send(Queue queue, Message message, int mode, int priority, long timeToLive)
      throws JMSException {
    send((Destination) queue, message, mode, priority, timeToLive);
  }

  @Override
  public void publish(Message message) throws JMSException {
    send(message);
  }

  @Override
  public void publish(Message message, int mode, int priority, long timeToLive)
      throws JMSException {
    send(message, mode, priority, timeToLive);
  }

  @Override
  public void publish(Topic topic, Message message) throws JMSException {
    send(topic, message);
  }

  @Override
  public void publish(Topic topic, Message message, int mode, int priority, long timeToLive)
      throws JMSException {
    send(topic, message, mode, priority, timeToLive);
  }

  private RingcastDestination own() throws JMSException {
    checkOpen();
    if (destination == null) {
      throw new UnsupportedOperationException(
          "this producer has no destination, so each send must name one");
    }
    return destination;
  }

  private RingcastDestination named(Destination to) throws JMSException {
    checkOpen();
    if (destination != null) {
      throw new UnsupportedOperationException(
          "this producer sends to " + destination + ", so a send may not name a destination");
    }
    return Destinations.from(to);
  }

  private static CompletionListener given(CompletionListener listener) {
    if (listener == null) {
      throw new IllegalArgumentException("the CompletionListener is null");
    }
    return listener;
  }

  @Override
  public void close() throws JMSException {
    if (isClosed) {
      return;
    } else if (session.sender.completions.isCalling(this)) {
      throw new IllegalStateException("a CompletionListener cannot close its own producer");
    }
    session.sender.completions.awaitAll();
    isClosed = true;
  }

  private void checkOpen() throws IllegalStateException {
    session.checkOpen();
    if (isClosed) {
      throw new IllegalStateException("the producer is closed");
    }
  }

  @Override
  public Destination getDestination() throws JMSException {
    checkOpen();
    return destination;
  }

  @Override
  public Queue getQueue() throws JMSException {
    return Domain.asQueue(getDestination());
  }

  @Override
  public Topic getTopic() throws JMSException {
    return Domain.asTopic(getDestination());
  }

  @Override
  public void setDeliveryMode(int mode) throws JMSException {
    checkOpen();
    options.setDeliveryMode(mode);
  }

  @Override
  public int getDeliveryMode() throws JMSException {
    checkOpen();
    return options.deliveryMode();
  }

  @Override
  public void setPriority(int priority) throws JMSException {
    checkOpen();
    options.setPriority(priority);
  }

  @Override
  public int getPriority() throws JMSException {
    checkOpen();
    return options.priority();
  }

  @Override
  public void setTimeToLive(long milliseconds) throws JMSException {
    checkOpen();
    options.setTimeToLive(milliseconds);
  }

  @Override
  public long getTimeToLive() throws JMSException {
    checkOpen();
    return options.timeToLive();
  }

  @Override
  public void setDeliveryDelay(long milliseconds) throws JMSException {
    checkOpen();
    options.setDeliveryDelay(milliseconds);
  }

  @Override
  public long getDeliveryDelay() throws JMSException {
    checkOpen();
    return options.deliveryDelay();
  }

  @Override
  public void setDisableMessageID(boolean disables) throws JMSException {
    checkOpen();
    options.setOmitsId(disables);
  }

  @Override
  public boolean getDisableMessageID() throws JMSException {
    checkOpen();
    return options.omitsId();
  }

  @Override
  public void setDisableMessageTimestamp(boolean disables) throws JMSException {
    checkOpen();
    options.setOmitsTimestamp(disables);
  }

  @Override
  public boolean getDisableMessageTimestamp() throws JMSException {
    checkOpen();
    return options.omitsTimestamp();
  }
}
