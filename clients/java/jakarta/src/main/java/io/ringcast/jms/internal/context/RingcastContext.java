package io.ringcast.jms.internal.context;

import io.ringcast.jms.internal.session.RingcastConnection;
import io.ringcast.jms.internal.session.RingcastConsumer;
import io.ringcast.jms.internal.session.RingcastSession;
import io.ringcast.jms.internal.session.Unchecked;
import jakarta.jms.BytesMessage;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.Destination;
import jakarta.jms.ExceptionListener;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.io.Serializable;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * A session and a share of a connection, which closes with the last context that has it. The
 * session is made when it is first needed, so that a client id can be set before.
 */
public final class RingcastContext implements JMSContext {
  private final RingcastConnection connection;

  /** How many open contexts share the connection. */
  private final AtomicInteger sharers;

  private final int mode;
  private volatile RingcastSession session;
  private volatile boolean startsAutomatically = true;
  private volatile boolean isClosed;

  /** The first context of a connection. The mode has been checked. */
  public RingcastContext(RingcastConnection connection, int mode) {
    this(connection, new AtomicInteger(), mode);
  }

  private RingcastContext(RingcastConnection connection, AtomicInteger sharers, int mode) {
    this.connection = connection;
    this.sharers = sharers;
    this.mode = mode;
    sharers.incrementAndGet();
  }

  private void checkOpen() {
    if (isClosed) {
      throw new IllegalStateRuntimeException("the context is closed");
    }
  }

  private RingcastConnection connection() {
    checkOpen();
    return connection;
  }

  private RingcastSession session() throws JMSException {
    checkOpen();
    if (session == null) {
      synchronized (this) {
        if (session == null) {
          session = connection().createSession(mode);
        }
      }
    }
    return session;
  }

  @Override
  public synchronized JMSContext createContext(int sessionMode) {
    checkOpen();
    Unchecked.run(() -> RingcastConnection.checkSessionMode(sessionMode));
    return new RingcastContext(connection, sharers, sessionMode);
  }

  @Override
  public void close() {
    if (session != null) {
      Unchecked.run(session::close);
    }
    synchronized (this) {
      if (isClosed) {
        return;
      }
      isClosed = true;
    }
    if (session != null) {
      // Another thread may have made it meanwhile.
      Unchecked.run(session::close);
    }
    if (sharers.decrementAndGet() == 0) {
      Unchecked.run(connection::close);
    }
  }

  @Override
  public JMSProducer createProducer() {
    return new ContextProducer(Unchecked.get(this::session));
  }

  @Override
  public void setAutoStart(boolean autoStart) {
    checkOpen();
    startsAutomatically = autoStart;
  }

  @Override
  public boolean getAutoStart() {
    checkOpen();
    return startsAutomatically;
  }

  @Override
  public boolean getTransacted() {
    return getSessionMode() == SESSION_TRANSACTED;
  }

  @Override
  public int getSessionMode() {
    checkOpen();
    return mode;
  }

  private JMSConsumer consume(Unchecked.Call<RingcastConsumer> subscribe) {
    RingcastConsumer consumer = Unchecked.get(subscribe);
    if (startsAutomatically) {
      start();
    }
    return new ContextConsumer(consumer);
  }

  @Override
  public JMSConsumer createConsumer(Destination destination) {
    return consume(() -> session().createConsumer(destination));
  }

  @Override
  public JMSConsumer createConsumer(Destination destination, String selector) {
    return consume(() -> session().createConsumer(destination, selector));
  }

  @Override
  public JMSConsumer createConsumer(Destination destination, String selector, boolean noLocal) {
    return consume(() -> session().createConsumer(destination, selector, noLocal));
  }

  @Override
  public JMSConsumer createDurableConsumer(Topic topic, String name) {
    return consume(() -> session().createDurableConsumer(topic, name));
  }

  @Override
  public JMSConsumer createDurableConsumer(
      Topic topic, String name, String selector, boolean noLocal) {
    return consume(() -> session().createDurableConsumer(topic, name, selector, noLocal));
  }

  @Override
  public JMSConsumer createSharedDurableConsumer(Topic topic, String name) {
    return consume(() -> session().createSharedDurableConsumer(topic, name));
  }

  @Override
  public JMSConsumer createSharedDurableConsumer(Topic topic, String name, String selector) {
    return consume(() -> session().createSharedDurableConsumer(topic, name, selector));
  }

  @Override
  public JMSConsumer createSharedConsumer(Topic topic, String name) {
    return consume(() -> session().createSharedConsumer(topic, name));
  }

  @Override
  public JMSConsumer createSharedConsumer(Topic topic, String name, String selector) {
    return consume(() -> session().createSharedConsumer(topic, name, selector));
  }

  @Override
  public QueueBrowser createBrowser(Queue queue) {
    return Unchecked.get(() -> session().createBrowser(queue));
  }

  @Override
  public QueueBrowser createBrowser(Queue queue, String selector) {
    return Unchecked.get(() -> session().createBrowser(queue, selector));
  }

  @Override
  public void unsubscribe(String name) {
    Unchecked.run(() -> session().unsubscribe(name));
  }

  @Override
  public void acknowledge() {
    Unchecked.run(() -> session().acknowledge());
  }

  @Override
  public void commit() {
    Unchecked.run(() -> session().commit());
  }

  @Override
  public void rollback() {
    Unchecked.run(() -> session().rollback());
  }

  @Override
  public void recover() {
    Unchecked.run(() -> session().recover());
  }

  @Override
  public Queue createQueue(String name) {
    return Unchecked.get(() -> session().createQueue(name));
  }

  @Override
  public Topic createTopic(String name) {
    return Unchecked.get(() -> session().createTopic(name));
  }

  @Override
  public TemporaryQueue createTemporaryQueue() {
    return Unchecked.get(() -> session().createTemporaryQueue());
  }

  @Override
  public TemporaryTopic createTemporaryTopic() {
    return Unchecked.get(() -> session().createTemporaryTopic());
  }

  @Override
  public Message createMessage() {
    return Unchecked.get(() -> session().createMessage());
  }

  @Override
  public BytesMessage createBytesMessage() {
    return Unchecked.get(() -> session().createBytesMessage());
  }

  @Override
  public MapMessage createMapMessage() {
    return Unchecked.get(() -> session().createMapMessage());
  }

  @Override
  public StreamMessage createStreamMessage() {
    return Unchecked.get(() -> session().createStreamMessage());
  }

  @Override
  public ObjectMessage createObjectMessage() {
    return Unchecked.get(() -> session().createObjectMessage());
  }

  @Override
  public ObjectMessage createObjectMessage(Serializable object) {
    return Unchecked.get(() -> session().createObjectMessage(object));
  }

  @Override
  public TextMessage createTextMessage() {
    return Unchecked.get(() -> session().createTextMessage());
  }

  @Override
  public TextMessage createTextMessage(String text) {
    return Unchecked.get(() -> session().createTextMessage(text));
  }

  @Override
  public String getClientID() {
    return Unchecked.get(() -> connection().getClientID());
  }

  @Override
  public void setClientID(String clientId) {
    Unchecked.run(() -> connection().setClientID(clientId));
  }

  @Override
  public ConnectionMetaData getMetaData() {
    return Unchecked.get(() -> connection().getMetaData());
  }

  @Override
  public ExceptionListener getExceptionListener() {
    return Unchecked.get(() -> connection().getExceptionListener());
  }

  @Override
  public void setExceptionListener(ExceptionListener listener) {
    Unchecked.run(() -> connection().setExceptionListener(listener));
  }

  @Override
  public void start() {
    Unchecked.run(() -> connection().start());
  }

  @Override
  public void stop() {
    Unchecked.run(() -> connection().stop());
  }
}
