package io.ringcast.jms.session;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.link.Interest;
import io.ringcast.jms.link.Link;
import io.ringcast.jms.wire.BrokerFrame;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.LongStream;

/**
 * A session's feeds, and what the session does to all of them at once. Methods take the session's
 * lock, and wait for the broker without it.
 *
 * <p>A feed whose consumer is closed is parked while the session has messages of it to settle.
 */
final class Feeds {
  private final RingcastSession session;
  private final Link link;
  private final ReentrantLock lock;
  private final Set<Feed> open = new LinkedHashSet<>();
  private final Set<Feed> parked = new LinkedHashSet<>();
  private boolean isClosed;

  Feeds(RingcastSession session, Link link) {
    this.session = session;
    this.link = link;
    lock = session.dispatcher.lock;
  }

  /** Subscribes. Credit flows once the feed is given to {@link #start}. */
  Feed open(Interest interest, AcknowledgeMode mode) throws JMSException {
    Feed feed = new Feed(session, link, interest, mode);
    BrokerFrame.Subscribed terms = feed.subscription.open();
    lock.lock();
    try {
      if (isClosed) {
        feed.end();
        throw new IllegalStateException("the session is closed");
      }
      feed.credit.agree(terms);
      open.add(feed);
      return feed;
    } finally {
      lock.unlock();
    }
  }

  /**
   * Gives a feed its consumer. A stopped connection asks for nothing, so it keeps nothing from
   * others.
   */
  void start(Feed feed, RingcastConsumer consumer) {
    lock.lock();
    try {
      feed.consumer = consumer;
      if (consumer == null || session.dispatcher.isStarted()) {
        feed.credit.flow();
      }
    } finally {
      lock.unlock();
    }
  }

  /** The connection has started or stopped, or is closing. Needs the lock. */
  void wakeAll() {
    for (Feed feed : open) {
      if (feed.consumer != null && session.dispatcher.isStarted()) {
        feed.credit.flow();
      }
      feed.wake();
    }
  }

  /** Its consumer or its enumeration is done with it. */
  void release(Feed feed) {
    CompletableFuture<?> ended = null;
    lock.lock();
    try {
      feed.consumer = null;
      if (feed.isNeeded()) {
        ended = feed.park();
        parked.add(feed);
      } else if (open.remove(feed)) {
        ended = feed.end();
      }
    } finally {
      lock.unlock();
    }
    if (ended != null) {
      link.awaitWhileAlive(ended);
    }
  }

  void acknowledge(Feed feed, long tag) throws JMSException {
    link.check();
    lock.lock();
    try {
      feed.settle(tag);
    } finally {
      lock.unlock();
    }
    endSettled();
  }

  void acknowledgeAll() throws JMSException {
    link.check();
    JMSException failure = null;
    lock.lock();
    try {
      for (Feed feed : open) {
        try {
          feed.settleAll();
        } catch (JMSException takenBack) {
          failure = takenBack;
        }
      }
    } finally {
      lock.unlock();
    }
    endSettled();
    if (failure != null) {
      throw failure;
    }
  }

  /** The pairs that COMMIT lists: a consumer's number, then how many messages it has read. */
  long[] consumed() {
    lock.lock();
    try {
      return open.stream()
          .filter(Feed::isNeeded)
          .flatMapToLong(
              feed -> LongStream.of(feed.subscription.number(), feed.credit.messagesRead()))
          .toArray();
    } finally {
      lock.unlock();
    }
  }

  void committed() {
    forEach(Feed::committed);
    endSettled();
  }

  void recover() {
    endParked(feed -> true);
    forEach(Feed::recover);
  }

  private void forEach(Consumer<Feed> action) {
    lock.lock();
    try {
      open.forEach(action);
    } finally {
      lock.unlock();
    }
  }

  void endSettled() {
    endParked(feed -> !feed.hasUnsettled());
  }

  /** Lets go of a temporary destination that is to be deleted. */
  void endParkedOn(RingcastDestination destination) {
    endParked(feed -> feed.interest.destination().equals(destination));
  }

  private void endParked(Predicate<Feed> isDone) {
    end(parked, isDone);
  }

  void close() {
    lock.lock();
    try {
      isClosed = true;
    } finally {
      lock.unlock();
    }
    end(open, feed -> true);
  }

  private void end(Set<Feed> among, Predicate<Feed> isDone) {
    List<CompletableFuture<?>> answers = new ArrayList<>();
    lock.lock();
    try {
      if (among.isEmpty()) {
        return;
      }
      for (Feed feed : among.stream().filter(isDone).toList()) {
        open.remove(feed);
        parked.remove(feed);
        answers.add(feed.end());
      }
    } finally {
      lock.unlock();
    }
    answers.forEach(link::awaitWhileAlive);
  }
}
