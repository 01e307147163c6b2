package io.ringcast.jms.internal.context;

import io.ringcast.jms.internal.session.RingcastConsumer;
import io.ringcast.jms.internal.session.Unchecked;
import jakarta.jms.JMSConsumer;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;

/** A consumer of the simplified API. */
final class ContextConsumer implements JMSConsumer {
  private final RingcastConsumer consumer;

  ContextConsumer(RingcastConsumer consumer) {
    this.consumer = consumer;
  }

  @Override
  public String getMessageSelector() {
    return Unchecked.get(consumer::getMessageSelector);
  }

  @Override
  public MessageListener getMessageListener() {
    return Unchecked.get(consumer::getMessageListener);
  }

  @Override
  public void setMessageListener(MessageListener listener) {
    Unchecked.run(() -> consumer.setMessageListener(listener));
  }

  @Override
  public Message receive() {
    return receive(RingcastConsumer.FOREVER);
  }

  @Override
  public Message receiveNoWait() {
    return receive(RingcastConsumer.NO_WAIT);
  }

  @Override
  public Message receive(long timeout) {
    return Unchecked.get(() -> consumer.receive(timeout));
  }

  @Override
  public <T> T receiveBody(Class<T> type) {
    return receiveBody(type, RingcastConsumer.FOREVER);
  }

  @Override
  public <T> T receiveBodyNoWait(Class<T> type) {
    return receiveBody(type, RingcastConsumer.NO_WAIT);
  }

  @Override
  public <T> T receiveBody(Class<T> type, long timeout) {
    return Unchecked.get(() -> consumer.receiveBody(type, timeout));
  }

  @Override
  public void close() {
    consumer.close();
  }
}
