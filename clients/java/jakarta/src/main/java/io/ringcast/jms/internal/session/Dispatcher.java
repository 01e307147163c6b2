package io.ringcast.jms.internal.session;

import io.ringcast.jms.internal.link.Arrival;
import io.ringcast.jms.internal.link.Failures;
import io.ringcast.jms.internal.message.RingcastMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import java.lang.System.Logger.Level;
import java.util.ArrayDeque;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Says whether a session is delivering, and calls its listeners, one message at a time, on a thread
 * that starts with the first of them. Consumers that have messages take turns.
 */
final class Dispatcher {
  /** A queue has maxRedelivery to end a listener's failures. A plain topic subscriber has this. */
  private static final int MAX_PLAIN_DELIVERIES = 10;

  /** The session's lock. */
  final ReentrantLock lock = new ReentrantLock();

  private final Condition work = lock.newCondition();
  private final Condition returned = lock.newCondition();
  private final ArrayDeque<Feed> line = new ArrayDeque<>();
  private final RingcastSession session;
  private volatile Thread thread;
  private boolean isStarted;
  private boolean isEnded;

  /** Whose listener is running, or null. */
  private RingcastConsumer running;

  Dispatcher(RingcastSession session) {
    this.session = session;
  }

  boolean isCurrentThread() {
    return Thread.currentThread() == thread;
  }

  /** Starts or stops delivery, without waiting for a listener. */
  void setStarted(boolean started) {
    lock.lock();
    try {
      isStarted = started && !isEnded;
      session.feeds.wakeAll();
      // A feed that joined the line while delivery was stopped does not signal again.
      work.signal();
    } finally {
      lock.unlock();
    }
  }

  /** Stops delivery for good, and has blocked receives return. */
  void end() {
    lock.lock();
    try {
      isEnded = true;
      setStarted(false);
    } finally {
      lock.unlock();
    }
  }

  /** Waits while delivery is stopped and a listener still runs. */
  void awaitStopped() {
    lock.lock();
    try {
      while (running != null && !isStarted) {
        returned.awaitUninterruptibly();
      }
    } finally {
      lock.unlock();
    }
  }

  // The methods from here on need the lock.

  boolean isStarted() {
    return isStarted;
  }

  boolean isEnded() {
    return isEnded;
  }

  /** Waits for this consumer's listener to return, unless it is the caller. */
  void awaitReturn(RingcastConsumer consumer) {
    while (running == consumer && !isCurrentThread()) {
      returned.awaitUninterruptibly();
    }
  }

  /** Gives a turn to a feed that has a listener, and may have a message. */
  void enqueue(Feed feed) {
    if (feed.isInLine || isEnded) {
      return;
    }
    feed.isInLine = true;
    line.add(feed);
    if (thread == null) {
      thread = new Thread(this::run, "ringcast-session");
      thread.setDaemon(true);
      thread.start();
    }
    work.signal();
  }

  private void run() {
    lock.lock();
    try {
      while (!isEnded) {
        Feed feed = isStarted ? line.poll() : null;
        if (feed == null) {
          work.awaitUninterruptibly();
        } else {
          feed.isInLine = false;
          serve(feed);
        }
      }
    } finally {
      lock.unlock();
    }
  }

  private void serve(Feed feed) {
    if (!feed.hasListener()) {
      return;
    }
    RingcastMessage message = feed.peek();
    if (message == null && feed.head() instanceof Arrival.Event) {
      running = feed.consumer;
      feed.runEvent();
      running = null;
      returned.signalAll();
      enqueue(feed);
      return;
    } else if (message == null) {
      feed.credit.want();
      return;
    }
    boolean isPlain = !feed.interest.isHeld() || feed.interest.isLeased();
    boolean mayRepeat = !isPlain || ((Arrival.Delivery) feed.head()).count() < MAX_PLAIN_DELIVERIES;
    feed.take(true);
    running = feed.consumer;
    boolean hasThrown = call(running.listener, message, feed);
    feed.finish(hasThrown && mayRepeat);
    if (feed.consumer == null) {
      // The listener has closed its own consumer.
      lock.unlock();
      try {
        session.feeds.endSettled();
      } finally {
        lock.lock();
      }
    }
    running = null;
    returned.signalAll();
    enqueue(feed);
  }

  /** Lets go of the lock meanwhile. Returns whether the listener threw. */
  private boolean call(MessageListener listener, Message message, Feed feed) {
    lock.unlock();
    try {
      listener.onMessage(message);
      return false;
    } catch (Throwable thrown) {
      Failures.LOG.log(
          Level.WARNING, "a MessageListener of " + feed.interest.destination() + " threw", thrown);
      return true;
    } finally {
      // An interrupt that the listener left behind is not meant for the next one.
      Thread.interrupted();
      lock.lock();
    }
  }
}
