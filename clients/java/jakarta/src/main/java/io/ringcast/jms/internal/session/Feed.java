package io.ringcast.jms.internal.session;

import io.ringcast.jms.TopicStreamListener;
import io.ringcast.jms.internal.link.Arrival;
import io.ringcast.jms.internal.link.Failures;
import io.ringcast.jms.internal.link.Interest;
import io.ringcast.jms.internal.link.Line;
import io.ringcast.jms.internal.link.Subscription;
import io.ringcast.jms.internal.message.Messages;
import io.ringcast.jms.internal.message.Origin;
import io.ringcast.jms.internal.message.RingcastMessage;
import io.ringcast.jms.internal.wire.BrokerFrame;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.MalformedException;
import io.ringcast.jms.internal.wire.Refusal;
import jakarta.jms.JMSException;
import java.io.ObjectInputFilter;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.Condition;

/**
 * One subscription as a session reads it: which message is next, and what becomes of those that
 * have been read. It outlives its consumer while the session may still acknowledge them.
 *
 * <p>Methods that override take the session's lock. The others need it.
 */
final class Feed implements Subscription.Receiver, Origin {
  final Interest interest;

  /** Both are replaced when the link has a new line. */
  Subscription subscription;

  Credit credit;

  /** Signalled when a waiting receive may have reason to go on. */
  final Condition news;

  /** Null for a browser, and once the consumer is closed. */
  RingcastConsumer consumer;

  /** Whether it is in the dispatcher's line. */
  boolean isInLine;

  private final RingcastSession session;
  private final Dispatcher dispatcher;
  private final AcknowledgeMode mode;
  private final boolean isHeld;
  private final Inbox inbox = new Inbox();
  private final Unsettled unsettled;

  /** What a listener has in hand, in an automatic mode. */
  private Arrival.Delivery inHand;

  private boolean awaitsRestart;

  /** The broker has been asked to judge messages that expired up to this time. */
  private long expiriesReturnedMs;

  /** The broker has taken back the deliveries below this tag, with the line that brought them. */
  private volatile long firstValidTag = Long.MIN_VALUE;

  /** Whether nothing has come since the latest notice of an outage. */
  private boolean endsWithOutage;

  private boolean isSuspended;
  private boolean isListed;
  private boolean isParked;
  private boolean hasLoggedGap;
  private Refusal failure;

  Feed(RingcastSession session, Line line, int number, Interest interest, AcknowledgeMode mode) {
    this.session = session;
    this.interest = interest;
    this.mode = mode;
    dispatcher = session.dispatcher;
    news = dispatcher.lock.newCondition();
    isHeld = interest.isHeld();
    unsettled = new Unsettled(isHeld);
    subscription = new Subscription(line, number, interest, this);
    credit = new Credit(subscription);
  }

  @Override
  public void arrive(List<? extends Arrival> arrivals) {
    dispatcher.lock.lock();
    try {
      if (failure == null && !isParked) {
        inbox.add(arrivals);
        endsWithOutage = false;
        wake();
      }
    } finally {
      dispatcher.lock.unlock();
    }
  }

  @Override
  public void cancel(Refusal reason) {
    dispatcher.lock.lock();
    try {
      fail(reason);
      if (hasListener()) {
        session.connection.report(reason.toException());
      }
    } finally {
      dispatcher.lock.unlock();
    }
  }

  @Override
  public void tick() {
    dispatcher.lock.lock();
    try {
      credit.grant();
    } finally {
      dispatcher.lock.unlock();
    }
  }

  @Override
  public void acknowledge(long tag) throws JMSException {
    session.checkOpen();
    if (tag < firstValidTag) {
      // It comes again, and must not stand for those that the session has had since.
      session.feeds.checkLink();
    } else if (mode.isExplicit()) {
      session.feeds.acknowledge(this, tag);
    } else {
      session.acknowledge();
    }
  }

  @Override
  public ObjectInputFilter filter() {
    return session.connection.preferences.objectFilter();
  }

  boolean hasListener() {
    return consumer != null && consumer.listener != null;
  }

  /** Has whoever reads this feed look again. */
  void wake() {
    news.signalAll();
    if (hasListener()) {
      dispatcher.enqueue(this);
    }
  }

  /** Nothing more will come. */
  void fail(Refusal reason) {
    failure = failure == null ? reason : failure;
    credit.end();
    if (isHeld && (interest.flags() & ClientFrames.NO_ACKNOWLEDGE) == 0) {
      // The broker gives these to others.
      inbox.clear();
    }
    wake();
  }

  /** The line has ended, and another may follow. */
  void suspend(Refusal reason) {
    if (isSuspended) {
      // Multicast needs no credit, so it may have come by a line that was lost before SUBSCRIBED.
      if (!isHeld && !endsWithOutage) {
        noteOutage();
      }
      return;
    }
    isSuspended = true;
    credit.end();
    if (isHeld) {
      firstValidTag = subscription.endTag();
      inbox.clear();
      unsettled.clear();
      inHand = null;
      awaitsRestart = false;
    } else if ((interest.flags() & ClientFrames.BROWSE) != 0) {
      fail(reason);
    } else {
      inbox.dropMarks();
      noteOutage();
    }
  }

  private void noteOutage() {
    arrive(List.of(new Arrival.Event(this::tellOfOutage)));
    endsWithOutage = true;
  }

  private void tellOfOutage() {
    TopicStreamListener listener =
        interest.reception() == null ? null : interest.reception().listener();
    if (listener == null) {
      Failures.LOG.log(
          Level.WARNING,
          "a subscriber of {0} may miss messages while it reconnects",
          interest.destination());
    } else {
      listener.onGap(0);
    }
  }

  /** Whether it has a use for a subscription on a new line. */
  boolean isResumable() {
    return failure == null && !isParked;
  }

  void resume(Subscription successor, BrokerFrame.Subscribed terms) {
    isSuspended = false;
    subscription = successor;
    credit = new Credit(successor);
    credit.agree(terms);
    if (consumer != null && dispatcher.isStarted()) {
      credit.flow();
    }
    wake();
  }

  void checkFailure() throws JMSException {
    if (failure != null) {
      throw failure.toException();
    }
  }

  /** Whether a browser has had everything. */
  boolean isListed() {
    return isListed;
  }

  /**
   * Reads up to the next message, and returns it without taking it. Null if there is none, or an
   * event comes first.
   */
  RingcastMessage peek() {
    for (Arrival next; (next = inbox.first()) != null; inbox.removeFirst()) {
      if (next instanceof Arrival.Event) {
        break;
      }
      if (!(next instanceof Arrival.Delivery it)) {
        pass(next);
        continue;
      }
      if (!awaitsRestart) {
        RingcastMessage message = decode(it);
        if (message == null || !dropsAsExpired(message)) {
          return message;
        }
      }
      credit.read(it);
    }
    return null;
  }

  /** The broker checks envelopes, so a bad one fails the feed, and is left unread. */
  private RingcastMessage decode(Arrival.Delivery it) {
    try {
      RingcastMessage message =
          Messages.decode(
              it.array(), it.offset(), it.length(), it.destination(), it.count(), this, it.tag());
      if (it.isLastValue()) {
        message.markLastValue();
      }
      return message;
    } catch (MalformedException malformed) {
      inbox.clear();
      cancel(new Refusal(ErrorCode.MALFORMED_FRAME, malformed.getMessage()));
      return null;
    }
  }

  /** Runs the event at which {@link #peek} stopped, if it did. Lets go of the lock meanwhile. */
  boolean runEvent() {
    if (!(inbox.first() instanceof Arrival.Event event)) {
      return false;
    }
    inbox.removeFirst();
    dispatcher.lock.unlock();
    try {
      event.action().run();
    } catch (RuntimeException | Error thrown) {
      Failures.LOG.log(
          Level.WARNING, "a TopicStreamListener of " + interest.destination() + " threw", thrown);
    } finally {
      dispatcher.lock.lock();
    }
    return true;
  }

  private void pass(Arrival mark) {
    if (mark instanceof Arrival.Progress progress) {
      credit.read(progress.cost());
    } else if (mark instanceof Arrival.Drained drained) {
      credit.drained(drained.messages());
    } else if (mark instanceof Arrival.Restart) {
      awaitsRestart = false;
    } else if (mark instanceof Arrival.End) {
      isListed = true;
    } else if (mark instanceof Arrival.Gap gap) {
      Failures.LOG.log(
          hasLoggedGap ? Level.DEBUG : Level.WARNING,
          "a subscriber of {0} missed {1} messages",
          interest.destination(),
          gap.messages());
      hasLoggedGap = true;
    }
  }

  /**
   * Whether a message expired while it waited here. One that the broker holds goes back, to be
   * discarded or preserved by the broker's clock. That would take unsettled messages back too, so
   * while there are any it is delivered.
   */
  private boolean dropsAsExpired(RingcastMessage message) {
    long expiration = message.expiresAt();
    if (expiration <= expiriesReturnedMs || expiration > System.currentTimeMillis()) {
      return false;
    } else if (!isHeld) {
      return true;
    } else if (hasUnsettled() || failure != null) {
      return false;
    }
    expiriesReturnedMs = System.currentTimeMillis();
    giveBack();
    return true;
  }

  /** What {@link #peek} found, for a caller that lets go of the lock before it takes it. */
  Arrival head() {
    return inbox.first();
  }

  /** Takes the message that {@link #peek} returned. */
  void take(boolean isForListener) {
    Arrival.Delivery delivery = (Arrival.Delivery) inbox.first();
    inbox.removeFirst();
    if (!mode.isAutomatic()) {
      unsettled.add(delivery);
    } else if (isForListener) {
      inHand = delivery;
    } else {
      sendAck(delivery.tag());
    }
    credit.read(delivery);
  }

  /**
   * A listener has returned, or has thrown and its message should come again if the mode says so.
   */
  void finish(boolean wantsAgain) {
    if (inHand != null && wantsAgain && mode != AcknowledgeMode.NONE) {
      recover();
    } else if (inHand != null) {
      sendAck(inHand.tag());
      inHand = null;
    }
  }

  boolean hasUnsettled() {
    return inHand != null || !unsettled.isEmpty();
  }

  /** Whether ending the subscription now would take messages from the session that it has read. */
  boolean isNeeded() {
    return isHeld && hasUnsettled();
  }

  void settle(long tag) throws JMSException {
    if (unsettled.remove(tag) && isHeld) {
      checkFailure();
      sendAck(tag);
    }
  }

  /** Acknowledges all that has been read. Fails if the broker has taken any of it back. */
  void settleAll() throws JMSException {
    try {
      if (isNeeded()) {
        checkFailure();
        subscription.acknowledge(unsettled.tags());
      }
    } finally {
      unsettled.clear();
    }
  }

  void committed() {
    unsettled.clear();
  }

  private void sendAck(long tag) {
    if (isHeld) {
      subscription.acknowledge(tag, mode.haste());
    }
  }

  /** Has what was read and not settled delivered again, ahead of anything else. */
  void recover() {
    if (!hasUnsettled() || mode == AcknowledgeMode.NONE) {
      return;
    } else if (isHeld) {
      giveBack();
    } else {
      inbox.repeat(inHand == null ? unsettled.deliveries() : List.of(inHand));
    }
    inHand = null;
    unsettled.clear();
    wake();
  }

  private void giveBack() {
    subscription.recover(credit.messagesRead());
    awaitsRestart = true;
  }

  /** Keeps only what has been read and is unsettled. */
  CompletableFuture<?> park() {
    isParked = true;
    credit.end();
    inbox.clear();
    return subscription.release(credit.messagesRead());
  }

  /** Unsubscribes. The broker takes back what is unread, and marks what is read and unsettled. */
  CompletableFuture<?> end() {
    failure = failure == null ? new Refusal(ErrorCode.CLOSED, "the consumer is closed") : failure;
    credit.end();
    inbox.clear();
    unsettled.clear();
    inHand = null;
    news.signalAll();
    return subscription.close(credit.messagesRead());
  }
}
