package io.ringcast.jms.internal.session;

import io.ringcast.jms.internal.link.Arrival;
import io.ringcast.jms.internal.link.Failures;
import io.ringcast.jms.internal.wire.ClientFrames;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageListener;
import jakarta.jms.Queue;
import jakarta.jms.QueueReceiver;
import jakarta.jms.Topic;
import jakarta.jms.TopicSubscriber;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** A consumer of a queue or a topic: its receives, its listener and its close. */
public final class RingcastConsumer implements QueueReceiver, TopicSubscriber {
  /** As a timeout: wait without end. */
  public static final long FOREVER = 0;

  /** As a timeout: ask the broker, and wait only for its answer. */
  public static final long NO_WAIT = -1;

  /** How long receiveNoWait waits for a broker that sends nothing. */
  private static final long NO_WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(1_500);

  /**
   * How long past its timeout a receive with {@code prefetch=none} waits to take its credit back.
   */
  private static final long UNFETCH_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

  /** Guarded by the session's lock. */
  MessageListener listener;

  private final RingcastSession session;
  private final Dispatcher dispatcher;
  private final ReentrantLock lock;
  private final Feed feed;
  private final boolean noLocal;

  /** Delivery has ended, though a listener may still be using the consumer. */
  private boolean isClosing;

  private volatile boolean isClosed;

  RingcastConsumer(RingcastSession session, Feed feed) {
    this.session = session;
    this.feed = feed;
    dispatcher = session.dispatcher;
    lock = dispatcher.lock;
    noLocal = (feed.interest.flags() & ClientFrames.NO_LOCAL) != 0;
  }

  @Override
  public Message receive() throws JMSException {
    return receive(FOREVER);
  }

  @Override
  public Message receiveNoWait() throws JMSException {
    return receive(NO_WAIT);
  }

  @Override
  public Message receive(long timeout) throws JMSException {
    lock.lock();
    try {
      Message message = await(timeout);
      if (message != null) {
        feed.take(false);
      }
      return message;
    } finally {
      lock.unlock();
    }
  }

  /**
   * Receives a body. In an automatic mode, a message whose body does not fit stays next in line.
   */
  public <T> T receiveBody(Class<T> type, long timeout) throws JMSException {
    if (!session.mode.isAutomatic()) {
      Message message = receive(timeout);
      return message == null ? null : body(message, type);
    }
    long start = System.nanoTime();
    for (long left = timeout; ; ) {
      Message message;
      Arrival head;
      lock.lock();
      try {
        message = await(left);
        head = feed.head();
      } finally {
        lock.unlock();
      }
      if (message == null) {
        return null;
      }
      T body = body(message, type);
      lock.lock();
      try {
        if (isClosing || dispatcher.isEnded()) {
          return null;
        } else if (feed.head() == head) {
          feed.take(false);
          return body;
        }
      } finally {
        lock.unlock();
      }
      // A lost connection has taken the message back meanwhile.
      long spent = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);
      left = timeout > 0 ? Math.max(1, timeout - spent) : timeout;
    }
  }

  private static <T> T body(Message message, Class<T> type) throws JMSException {
    T body = message.getBody(type);
    if (body == null) {
      throw new MessageFormatException("the message has no body");
    }
    return body;
  }

  /** Returns the feed's next message, not yet taken, or null. */
  private Message await(long timeoutMs) throws JMSException {
    checkOpen();
    if (listener != null) {
      throw new IllegalStateException("a consumer that has a MessageListener cannot also receive");
    }
    long nanos = timeoutMs == FOREVER ? Long.MAX_VALUE : TimeUnit.MILLISECONDS.toNanos(timeoutMs);
    try {
      while (!isClosing && !dispatcher.isEnded()) {
        boolean delivers = delivers();
        Message message = delivers ? next() : null;
        if (message != null) {
          return message;
        } else if (delivers && feed.runEvent()) {
          continue;
        }
        feed.checkFailure();
        if (nanos > 0) {
          nanos = feed.news.awaitNanos(nanos);
        } else if (delivers && (timeoutMs < 0 || feed.credit.fetches())) {
          return drain(timeoutMs < 0 ? NO_WAIT_NANOS : UNFETCH_NANOS);
        } else {
          break;
        }
      }
      return null;
    } catch (InterruptedException interrupt) {
      throw Failures.interrupted(interrupt);
    }
  }

  /** A listener that a stop is waiting for keeps the use of the connection. */
  private boolean delivers() {
    return dispatcher.isStarted() || session.connection.isListenerThread();
  }

  private Message next() {
    Message message = feed.peek();
    if (message == null) {
      feed.credit.want();
    }
    return message;
  }

  /**
   * Asks the broker for what it has now. Only a drain that brings nothing at all shows that there
   * is nothing: what it brought may have been stale, or the start of a long message.
   */
  private Message drain(long patienceNanos) throws JMSException, InterruptedException {
    long nanos = patienceNanos;
    long readWhenAsked = -1;
    Credit asked = null;
    while (!isClosing && !dispatcher.isEnded() && delivers()) {
      long readBefore = feed.credit.bytesRead();
      Message message = feed.peek();
      if (message != null) {
        return message;
      } else if (feed.runEvent()) {
        continue;
      }
      feed.checkFailure();
      long read = feed.credit.bytesRead();
      nanos = read == readBefore ? nanos : patienceNanos;
      // A new line has new credit, and must be asked afresh.
      if (nanos <= 0 || feed.credit == asked && !asked.isDraining() && read == readWhenAsked) {
        break;
      } else if (!feed.credit.isDraining()) {
        asked = feed.credit;
        readWhenAsked = read;
        feed.credit.want();
        feed.credit.drain();
      }
      nanos = feed.news.awaitNanos(nanos);
    }
    return null;
  }

  @Override
  public void setMessageListener(MessageListener newListener) throws JMSException {
    lock.lock();
    try {
      checkOpen();
      listener = isClosing ? null : newListener;
      feed.wake();
    } finally {
      lock.unlock();
    }
  }

  @Override
  public MessageListener getMessageListener() throws JMSException {
    lock.lock();
    try {
      checkOpen();
      return listener;
    } finally {
      lock.unlock();
    }
  }

  @Override
  public void close() {
    lock.lock();
    try {
      isClosing = true;
      listener = null;
      feed.news.signalAll();
      dispatcher.awaitReturn(this);
      if (isClosed) {
        return;
      }
      isClosed = true;
    } finally {
      lock.unlock();
    }
    session.feeds.release(feed);
  }

  private void checkOpen() throws IllegalStateException {
    session.checkOpen();
    if (isClosed) {
      throw new IllegalStateException("the consumer is closed");
    }
  }

  @Override
  public String getMessageSelector() throws JMSException {
    checkOpen();
    return feed.interest.selector().isEmpty() ? null : feed.interest.selector();
  }

  @Override
  public boolean getNoLocal() throws JMSException {
    checkOpen();
    return noLocal;
  }

  @Override
  public Queue getQueue() throws JMSException {
    checkOpen();
    return Domain.asQueue(feed.interest.destination());
  }

  @Override
  public Topic getTopic() throws JMSException {
    checkOpen();
    return Domain.asTopic(feed.interest.destination());
  }
}
