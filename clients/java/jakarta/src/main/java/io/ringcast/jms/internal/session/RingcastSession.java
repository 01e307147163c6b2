package io.ringcast.jms.internal.session;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.link.Interest;
import io.ringcast.jms.internal.link.Link;
import io.ringcast.jms.internal.message.Destinations;
import io.ringcast.jms.internal.message.Messages;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.Names;
import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.QueueReceiver;
import jakarta.jms.QueueSender;
import jakarta.jms.QueueSession;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import jakarta.jms.TopicPublisher;
import jakarta.jms.TopicSession;
import jakarta.jms.TopicSubscriber;
import java.io.Serializable;

/**
 * A session: checks each call against its state and its domain, and hands it to one of its parts.
 */
public final class RingcastSession implements QueueSession, TopicSession {
  final RingcastConnection connection;
  final AcknowledgeMode mode;
  final Dispatcher dispatcher;
  final Feeds feeds;
  final Sender sender;

  private final Link link;
  private final Domain domain;
  private final Interests interests;

  /** Null unless it is transacted. */
  private final Transaction transaction;

  /** Held for the whole of a close, so that a second one waits for the first. */
  private final Object closing = new Object();

  private volatile boolean isClosed;

  RingcastSession(RingcastConnection connection, Link link, Domain domain, AcknowledgeMode mode)
      throws JMSException {
    this.connection = connection;
    this.link = link;
    this.domain = domain;
    this.mode = mode;
    int number = mode == AcknowledgeMode.TRANSACTED ? link.newNumber() : 0;
    dispatcher = new Dispatcher(this);
    feeds = new Feeds(this, link);
    sender = new Sender(link, number, connection.preferences.compresses());
    transaction = number == 0 ? null : new Transaction(link, number, sender, feeds);
    interests = new Interests(link, mode, connection.preferences, connection.getClientID() != null);
  }

  /** Throws if the session is closed. */
  public void checkOpen() throws IllegalStateException {
    if (isClosed) {
      throw new IllegalStateException("the session is closed");
    }
  }

  /** Sends for the simplified API, which has no producer to close. The listener may be null. */
  public void send(
      RingcastDestination to, Message message, SendOptions options, CompletionListener listener)
      throws JMSException {
    checkOpen();
    sender.send(to, message, options, listener, this);
  }

  /**
   * Acknowledges all that the session has delivered, in the modes that leave that to the
   * application.
   */
  public void acknowledge() throws JMSException {
    checkOpen();
    if (mode == AcknowledgeMode.CLIENT || mode.isExplicit()) {
      feeds.acknowledgeAll();
    }
  }

  @Override
  public boolean getTransacted() throws JMSException {
    checkOpen();
    return transaction != null;
  }

  @Override
  public int getAcknowledgeMode() throws JMSException {
    checkOpen();
    return mode.number;
  }

  @Override
  public void commit() throws JMSException {
    finishSends("commit");
    transaction.commit();
  }

  @Override
  public void rollback() throws JMSException {
    finishSends("roll back");
    link.check();
    transaction.rollBack();
  }

  private void finishSends(String verb) throws JMSException {
    checkOpen();
    if (transaction == null) {
      throw new IllegalStateException("a session that is not transacted cannot " + verb);
    } else if (sender.completions.isCurrentThread()) {
      throw new IllegalStateException("a CompletionListener cannot " + verb + " its own session");
    }
    sender.completions.awaitAll();
  }

  @Override
  public void recover() throws JMSException {
    checkOpen();
    if (transaction != null) {
      throw new IllegalStateException("a transacted session cannot recover; roll it back");
    }
    link.check();
    feeds.recover();
  }

  @Override
  public void close() throws JMSException {
    if (isClosed) {
      return;
    }
    checkMayClose("session");
    synchronized (closing) {
      if (isClosed) {
        return;
      }
      dispatcher.end();
      awaitListeners();
      isClosed = true;
      sender.close();
      if (transaction != null) {
        // Even with no send finished, since one that the close cut short may have begun.
        transaction.dropSends();
      }
      feeds.close();
      connection.forget(this);
    }
  }

  /** A close waits for the listeners, so none of them may call it. */
  void checkMayClose(String what) throws IllegalStateException {
    if (dispatcher.isCurrentThread()) {
      throw new IllegalStateException("a MessageListener cannot close its own " + what);
    } else if (sender.completions.isCurrentThread()) {
      throw new IllegalStateException("a CompletionListener cannot close its own " + what);
    }
  }

  void awaitListeners() {
    dispatcher.awaitStopped();
    sender.completions.awaitAll();
  }

  @Override
  public MessageListener getMessageListener() throws JMSException {
    checkOpen();
    return null;
  }

  @Override
  public void setMessageListener(MessageListener listener) throws JMSException {
    checkOpen();
    if (listener != null) {
      throw connection.noConnectionConsumers();
    }
  }

  @Override
  public void run() {
    Unchecked.run(
        () -> {
          checkOpen();
          throw connection.noConnectionConsumers();
        });
  }

  @Override
  public Message createMessage() throws JMSException {
    checkOpen();
    return Messages.create();
  }

  @Override
  public BytesMessage createBytesMessage() throws JMSException {
    checkOpen();
    return Messages.bytes();
  }

  @Override
  public MapMessage createMapMessage() throws JMSException {
    checkOpen();
    return Messages.map();
  }

  @Override
  public StreamMessage createStreamMessage() throws JMSException {
    checkOpen();
    return Messages.stream();
  }

  @Override
  public ObjectMessage createObjectMessage() throws JMSException {
    checkOpen();
    return Messages.object(connection.preferences.objectFilter());
  }

  @Override
  public ObjectMessage createObjectMessage(Serializable object) throws JMSException {
    ObjectMessage message = createObjectMessage();
    message.setObject(object);
    return message;
  }

  @Override
  public TextMessage createTextMessage() throws JMSException {
    checkOpen();
    return Messages.text();
  }

  @Override
  public TextMessage createTextMessage(String text) throws JMSException {
    TextMessage message = createTextMessage();
    message.setText(text);
    return message;
  }

  @Override
  public Queue createQueue(String name) throws JMSException {
    checkQueues();
    Names.checkPattern(name);
    return (Queue) Destinations.of(true, name);
  }

  @Override
  public Topic createTopic(String name) throws JMSException {
    checkTopics();
    Names.checkPattern(name);
    return (Topic) Destinations.of(false, name);
  }

  @Override
  public TemporaryQueue createTemporaryQueue() throws JMSException {
    checkQueues();
    return (TemporaryQueue) connection.createTemporary(true);
  }

  @Override
  public TemporaryTopic createTemporaryTopic() throws JMSException {
    checkTopics();
    return (TemporaryTopic) connection.createTemporary(false);
  }

  @Override
  public RingcastProducer createProducer(Destination destination) throws JMSException {
    checkOpen();
    link.check();
    return new RingcastProducer(
        this, destination == null ? null : lookUp(Destinations.from(destination)));
  }

  private RingcastDestination lookUp(RingcastDestination it) throws JMSException {
    Names.checkName(it.getName());
    link.call((out, request) -> ClientFrames.lookup(out, request, it.isQueue(), it.getName()));
    return it;
  }

  @Override
  public QueueSender createSender(Queue queue) throws JMSException {
    return createProducer(queue);
  }

  @Override
  public TopicPublisher createPublisher(Topic topic) throws JMSException {
    return createProducer(topic);
  }

  @Override
  public RingcastConsumer createConsumer(Destination destination) throws JMSException {
    return createConsumer(destination, null, false);
  }

  @Override
  public RingcastConsumer createConsumer(Destination destination, String selector)
      throws JMSException {
    return createConsumer(destination, selector, false);
  }

  @Override
  public RingcastConsumer createConsumer(Destination destination, String selector, boolean noLocal)
      throws JMSException {
    checkOpen();
    return consume(interests.plain(destination, selector, noLocal));
  }

  @Override
  public QueueReceiver createReceiver(Queue queue) throws JMSException {
    return createConsumer(queue);
  }

  @Override
  public QueueReceiver createReceiver(Queue queue, String selector) throws JMSException {
    return createConsumer(queue, selector);
  }

  @Override
  public TopicSubscriber createSubscriber(Topic topic) throws JMSException {
    return createConsumer(topic);
  }

  @Override
  public TopicSubscriber createSubscriber(Topic topic, String selector, boolean noLocal)
      throws JMSException {
    return createConsumer(topic, selector, noLocal);
  }

  @Override
  public TopicSubscriber createDurableSubscriber(Topic topic, String name) throws JMSException {
    return createDurableConsumer(topic, name);
  }

  @Override
  public TopicSubscriber createDurableSubscriber(
      Topic topic, String name, String selector, boolean noLocal) throws JMSException {
    return createDurableConsumer(topic, name, selector, noLocal);
  }

  @Override
  public RingcastConsumer createDurableConsumer(Topic topic, String name) throws JMSException {
    return createDurableConsumer(topic, name, null, false);
  }

  @Override
  public RingcastConsumer createDurableConsumer(
      Topic topic, String name, String selector, boolean noLocal) throws JMSException {
    checkTopics();
    return consume(interests.durable(topic, name, selector, noLocal));
  }

  @Override
  public RingcastConsumer createSharedConsumer(Topic topic, String name) throws JMSException {
    return createSharedConsumer(topic, name, null);
  }

  @Override
  public RingcastConsumer createSharedConsumer(Topic topic, String name, String selector)
      throws JMSException {
    checkTopics();
    return consume(interests.shared(topic, name, selector));
  }

  @Override
  public RingcastConsumer createSharedDurableConsumer(Topic topic, String name)
      throws JMSException {
    return createSharedDurableConsumer(topic, name, null);
  }

  @Override
  public RingcastConsumer createSharedDurableConsumer(Topic topic, String name, String selector)
      throws JMSException {
    checkTopics();
    return consume(interests.sharedDurable(topic, name, selector));
  }

  private RingcastConsumer consume(Interest interest) throws JMSException {
    Feed feed = feeds.open(interest, mode);
    RingcastConsumer consumer = new RingcastConsumer(this, feed);
    feeds.start(feed, consumer);
    return consumer;
  }

  @Override
  public void unsubscribe(String name) throws JMSException {
    checkTopics();
    Interests.checkSubscriptionName(name);
    link.deleteDurable(name);
  }

  @Override
  public QueueBrowser createBrowser(Queue queue) throws JMSException {
    return createBrowser(queue, null);
  }

  @Override
  public QueueBrowser createBrowser(Queue queue, String selector) throws JMSException {
    checkQueues();
    Interest interest = interests.browsing(queue, selector);
    // With no credit this costs little, and it fails now for any reason that an enumeration would.
    feeds.release(feeds.open(interest, AcknowledgeMode.NONE));
    return new RingcastBrowser(this, interest);
  }

  private void checkQueues() throws IllegalStateException {
    checkOpen();
    domain.checkQueues();
  }

  private void checkTopics() throws IllegalStateException {
    checkOpen();
    domain.checkTopics();
  }
}
