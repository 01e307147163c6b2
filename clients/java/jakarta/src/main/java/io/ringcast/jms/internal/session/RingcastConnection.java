package io.ringcast.jms.internal.session;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.link.Dialer;
import io.ringcast.jms.internal.link.Link;
import io.ringcast.jms.internal.link.Login;
import io.ringcast.jms.internal.message.Destinations;
import io.ringcast.jms.internal.wire.Names;
import jakarta.jms.ConnectionConsumer;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.Destination;
import jakarta.jms.ExceptionListener;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueSession;
import jakarta.jms.ServerSessionPool;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.TopicConnection;
import jakarta.jms.TopicSession;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;

/**
 * A connection: its link, its client id, its sessions, and whether they are delivering. Its monitor
 * guards that state, and is not held while a listener is waited for.
 */
public final class RingcastConnection implements QueueConnection, TopicConnection {
  final Preferences preferences;

  private final Dialer dialer;
  private final Domain domain;
  private final Alarms alarms = new Alarms();
  private final Set<RingcastSession> sessions = ConcurrentHashMap.newKeySet();
  private final AtomicLong lastTemporary = new AtomicLong();

  /** Held for the whole of a close, so that a second one waits for the first. */
  private final Object closing = new Object();

  private volatile Login login;
  private volatile Link link;
  private boolean isUsed;
  private boolean isStarted;
  private boolean isClosing;
  private volatile boolean isClosed;

  /** Connects and logs in. */
  public RingcastConnection(
      Dialer dialer, Login login, Preferences preferences, boolean isForQueues)
      throws JMSException {
    this.dialer = dialer;
    this.login = login;
    this.preferences = preferences;
    domain = isForQueues ? Domain.QUEUES : Domain.ANY;
    if (login.clientId() != null) {
      checkClientId(login.clientId());
    }
    link = dialer.dial(login, alarms::raise);
  }

  /** Throws unless a session can have this mode. */
  public static void checkSessionMode(int mode) throws JMSException {
    AcknowledgeMode.of(mode);
  }

  @Override
  public RingcastSession createSession() throws JMSException {
    return createSession(Session.AUTO_ACKNOWLEDGE);
  }

  @Override
  public RingcastSession createSession(int sessionMode) throws JMSException {
    return open(Domain.ANY, sessionMode == Session.SESSION_TRANSACTED, sessionMode);
  }

  @Override
  public Session createSession(boolean transacted, int acknowledgeMode) throws JMSException {
    return open(Domain.ANY, transacted, acknowledgeMode);
  }

  @Override
  public QueueSession createQueueSession(boolean transacted, int acknowledgeMode)
      throws JMSException {
    return open(Domain.QUEUES, transacted, acknowledgeMode);
  }

  @Override
  public TopicSession createTopicSession(boolean transacted, int acknowledgeMode)
      throws JMSException {
    return open(Domain.TOPICS, transacted, acknowledgeMode);
  }

  private synchronized RingcastSession open(
      Domain sessionDomain, boolean transacted, int modeNumber) throws JMSException {
    checkOpen();
    link.check();
    AcknowledgeMode mode = transacted ? AcknowledgeMode.TRANSACTED : AcknowledgeMode.of(modeNumber);
    if (!transacted && mode == AcknowledgeMode.TRANSACTED) {
      throw new JMSException("a session that is not transacted needs an acknowledge mode");
    }
    isUsed = true;
    RingcastSession session = new RingcastSession(this, link, sessionDomain, mode);
    sessions.add(session);
    if (isClosing) {
      // For a listener that the close is waiting for.
      session.dispatcher.end();
    } else {
      session.dispatcher.setStarted(isStarted);
    }
    return session;
  }

  void forget(RingcastSession session) {
    sessions.remove(session);
  }

  @Override
  public String getClientID() throws JMSException {
    checkOpen();
    return login.clientId();
  }

  /**
   * HELLO fixes a link's client id, so this makes a new link. The old one has nothing on it yet.
   */
  @Override
  public synchronized void setClientID(String clientId) throws JMSException {
    checkOpen();
    if (login.clientId() != null) {
      throw new IllegalStateException(
          "the connection already has the client id " + login.clientId());
    } else if (isUsed) {
      throw new IllegalStateException("a client id must be set before the connection is used");
    }
    checkClientId(clientId);
    Link old = link;
    link = dialer.dial(login.withClientId(clientId), alarms::raise);
    login = login.withClientId(clientId);
    old.close();
  }

  private static void checkClientId(String clientId) throws InvalidClientIDException {
    if (!Interests.isName(clientId)) {
      throw new InvalidClientIDException(
          "a client id has 1 to 255 bytes, and no control character");
    }
  }

  @Override
  public ConnectionMetaData getMetaData() throws JMSException {
    checkOpen();
    return MetaData.INSTANCE;
  }

  @Override
  public ExceptionListener getExceptionListener() throws JMSException {
    checkOpen();
    return alarms.listener;
  }

  @Override
  public void setExceptionListener(ExceptionListener listener) throws JMSException {
    checkOpen();
    alarms.listener = listener;
  }

  void report(JMSException failure) {
    alarms.raise(failure);
  }

  @Override
  public void start() throws JMSException {
    checkOpen();
    link.check();
    setStarted(true);
  }

  @Override
  public void stop() throws JMSException {
    checkOpen();
    if (isListenerThread()) {
      throw new IllegalStateException("a MessageListener cannot stop its own connection");
    }
    setStarted(false);
    sessions.forEach(session -> session.dispatcher.awaitStopped());
  }

  private synchronized void setStarted(boolean started) {
    isUsed = true;
    if (isStarted != started) {
      isStarted = started;
      sessions.forEach(session -> session.dispatcher.setStarted(started));
    }
  }

  boolean isListenerThread() {
    return sessions.stream().anyMatch(session -> session.dispatcher.isCurrentThread());
  }

  @Override
  public void close() throws JMSException {
    if (isClosed) {
      return;
    }
    for (RingcastSession session : sessions) {
      session.checkMayClose("connection");
    }
    synchronized (closing) {
      if (isClosed) {
        return;
      }
      synchronized (this) {
        isClosing = true;
        sessions.forEach(session -> session.dispatcher.end());
      }
      link.expectClose();
      // Listeners that are running keep the use of every session until all have returned.
      sessions.forEach(RingcastSession::awaitListeners);
      synchronized (this) {
        isClosed = true;
      }
      for (RingcastSession session : sessions) {
        session.close();
      }
      link.close();
    }
  }

  private void checkOpen() throws IllegalStateException {
    if (isClosed) {
      throw new IllegalStateException("the connection is closed");
    }
  }

  RingcastDestination createTemporary(boolean isQueue) throws JMSException {
    String name =
        String.format(
            Locale.ROOT,
            "%s%016x.%d",
            Names.TEMPORARY_PREFIX,
            link.welcome().connectionId(),
            lastTemporary.incrementAndGet());
    link.temporaries().create(isQueue, name);
    AtomicBoolean isDeleted = new AtomicBoolean();
    return Destinations.temporary(
        isQueue,
        name,
        temporary -> {
          if (!isClosed && !isDeleted.get()) {
            sessions.forEach(session -> session.feeds.endParkedOn(temporary));
            link.temporaries().delete(isQueue, name);
            isDeleted.set(true);
          }
        });
  }

  @Override
  public ConnectionConsumer createConnectionConsumer(
      Destination destination, String selector, ServerSessionPool pool, int maxMessages)
      throws JMSException {
    throw noConnectionConsumers();
  }

  @Override
  public ConnectionConsumer createConnectionConsumer(
      Queue queue, String selector, ServerSessionPool pool, int maxMessages) throws JMSException {
    throw noConnectionConsumers();
  }

  @Override
  public ConnectionConsumer createConnectionConsumer(
      Topic topic, String selector, ServerSessionPool pool, int maxMessages) throws JMSException {
    throw noConnectionConsumers();
  }

  @Override
  public ConnectionConsumer createDurableConnectionConsumer(
      Topic topic, String name, String selector, ServerSessionPool pool, int maxMessages)
      throws JMSException {
    domain.checkTopics();
    throw noConnectionConsumers();
  }

  @Override
  public ConnectionConsumer createSharedConnectionConsumer(
      Topic topic, String name, String selector, ServerSessionPool pool, int maxMessages)
      throws JMSException {
    domain.checkTopics();
    throw noConnectionConsumers();
  }

  @Override
  public ConnectionConsumer createSharedDurableConnectionConsumer(
      Topic topic, String name, String selector, ServerSessionPool pool, int maxMessages)
      throws JMSException {
    domain.checkTopics();
    throw noConnectionConsumers();
  }

  JMSException noConnectionConsumers() throws IllegalStateException {
    checkOpen();
    return new JMSException(
        "Ringcast does not support ConnectionConsumer or a session's own listener; set a MessageListener on a consumer");
  }
}
