package io.ringcast.jms.internal.session;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.link.Interest;
import io.ringcast.jms.internal.link.Line;
import io.ringcast.jms.internal.link.Link;
import io.ringcast.jms.internal.link.Subscription;
import io.ringcast.jms.internal.wire.BrokerFrame;
import io.ringcast.jms.internal.wire.Refusal;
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
final class Feeds implements Link.Tenant {
  /**
   * What a transaction has read of the broker's.
   *
   * @param reads the pairs that COMMIT lists: a consumer's number, then how many messages it has
   *     read
   * @param line which brought them, or null if there are none
   * @param isInterrupted whether it had read anything when a line ended
   */
  record Consumed(long[] reads, Line line, boolean isInterrupted) {}

  private final RingcastSession session;
  private final Link link;
  private final ReentrantLock lock;
  private final Set<Feed> open = new LinkedHashSet<>();
  private final Set<Feed> parked = new LinkedHashSet<>();
  private boolean isClosed;
  private boolean isInterrupted;

  Feeds(RingcastSession session, Link link) {
    this.session = session;
    this.link = link;
    lock = session.dispatcher.lock;
  }

  /** Subscribes. Credit flows once the feed is given to {@link #start}. */
  Feed open(Interest interest, AcknowledgeMode mode) throws JMSException {
    while (true) {
      Line line = link.awaitLine();
      Feed feed = new Feed(session, line, link.newNumber(), interest, mode);
      try {
        if (admit(feed, feed.subscription.open())) {
          return feed;
        }
      } catch (JMSException refused) {
        if (line.isUp()) {
          throw refused;
        }
      }
    }
  }

  /** False if its line has ended, perhaps too long ago for it to be told. */
  private boolean admit(Feed feed, BrokerFrame.Subscribed terms) throws JMSException {
    lock.lock();
    try {
      if (isClosed) {
        feed.end();
        throw new IllegalStateException("the session is closed");
      }
      link.add(this);
      feed.credit.agree(terms);
      return feed.subscription.line().isUp() && open.add(feed);
    } finally {
      lock.unlock();
    }
  }

  @Override
  public void suspend(Refusal reason) {
    forEach(
        feed -> {
          isInterrupted |= feed.hasUnsettled();
          feed.suspend(reason);
        });
  }

  @Override
  public Runnable resume(Line line) {
    List<Runnable> conclusions = new ArrayList<>();
    List<Feed> wanted = new ArrayList<>();
    forEach(
        feed -> {
          if (feed.isResumable()) {
            wanted.add(feed);
          }
        });
    // Without the lock, which multicast takes within its own.
    for (Feed feed : wanted) {
      Subscription successor = feed.subscription.successor(line);
      CompletableFuture<BrokerFrame> asked = successor.subscribe();
      conclusions.add(() -> conclude(feed, successor, successor.conclude(asked)));
    }
    return () -> conclusions.forEach(Runnable::run);
  }

  private void conclude(Feed feed, Subscription successor, BrokerFrame answer) {
    if (answer instanceof BrokerFrame.Failed failed && successor.line().isUp()) {
      feed.cancel(failed.refusal());
    } else if (answer instanceof BrokerFrame.Subscribed terms) {
      lock.lock();
      try {
        if (feed.isResumable()) {
          feed.resume(successor, terms);
          return;
        }
      } finally {
        lock.unlock();
      }
      successor.close(0).join();
    }
  }

  @Override
  public void fail(Refusal reason) {
    forEach(feed -> feed.fail(reason));
  }

  /** Throws if the connection is lost for good. */
  void checkLink() throws JMSException {
    link.check();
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

  Consumed consumed() {
    lock.lock();
    try {
      List<Feed> needed = open.stream().filter(Feed::isNeeded).toList();
      long[] reads =
          needed.stream()
              .flatMapToLong(
                  feed -> LongStream.of(feed.subscription.number(), feed.credit.messagesRead()))
              .toArray();
      Line line = needed.isEmpty() ? null : needed.get(0).subscription.line();
      return new Consumed(reads, line, isInterrupted);
    } finally {
      lock.unlock();
    }
  }

  void committed() {
    startAfresh(Feed::committed);
    endSettled();
  }

  void recover() {
    endParked(feed -> true);
    startAfresh(Feed::recover);
  }

  private void startAfresh(Consumer<Feed> settle) {
    lock.lock();
    try {
      open.forEach(settle);
      isInterrupted = false;
    } finally {
      lock.unlock();
    }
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
    link.remove(this);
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
