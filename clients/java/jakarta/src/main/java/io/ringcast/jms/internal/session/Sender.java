package io.ringcast.jms.internal.session;

import io.ringcast.jms.Ringcast;
import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.link.Failures;
import io.ringcast.jms.internal.link.Line;
import io.ringcast.jms.internal.link.Link;
import io.ringcast.jms.internal.link.Publisher;
import io.ringcast.jms.internal.message.Messages;
import io.ringcast.jms.internal.message.RingcastMessage;
import io.ringcast.jms.internal.wire.BrokerFrame;
import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.Names;
import io.ringcast.jms.internal.wire.Output;
import io.ringcast.jms.internal.wire.Refusal;
import jakarta.jms.CompletionListener;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import java.lang.System.Logger.Level;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Stamps, encodes and sends a session's messages. All its producers, of either API, share one at
 * the broker: that keeps the session's order, and a producer that is never closed holds nothing.
 */
final class Sender {
  /** The latest time that a header can hold. */
  private static final long MAX_TIME_MS = (1L << 48) - 1;

  /** A buffer that one message has grown past this is not kept. */
  private static final int MAX_KEPT_BYTES = 1 << 20;

  final Completions completions = new Completions();

  private final Link link;
  private final int transaction;
  private final boolean compresses;

  /** A CompletionListener may send while the application does. */
  private final ReentrantLock sending = new ReentrantLock();

  private Output encoded = new Output();

  /** Opened by the first send. Written under this object's monitor. */
  private volatile Publisher publisher;

  private boolean isClosed;

  /** The line of the transaction's first send, or null. */
  private volatile Line sentOn;

  Sender(Link link, int transaction, boolean compresses) {
    this.link = link;
    this.transaction = transaction;
    this.compresses = compresses;
  }

  /**
   * Without a listener, returns when the message is confirmed, or is on its way if its mode does
   * not confirm.
   *
   * @param owner the producer, which the listener may not close
   */
  void send(
      RingcastDestination to,
      Message message,
      SendOptions options,
      CompletionListener listener,
      Object owner)
      throws JMSException {
    if (message == null) {
      throw new MessageFormatException("the message is null");
    }
    RingcastMessage own = Messages.adopt(message);
    boolean isAsync = listener != null;
    int mode = options.deliveryMode();
    var confirmation =
        confirms(mode, to, isAsync)
            ? new Publisher.Confirmation(mode == DeliveryMode.PERSISTENT)
            : null;
    if (isAsync) {
      completions.awaitRoom();
    }
    sending.lock();
    try {
      Publisher open = publisher == null ? open() : publisher;
      stamp(own, to, options, open);
      encode(own);
      Line line = open.publish(to, encoded, confirmation, confirmation != null && !isAsync);
      if (transaction != 0 && sentOn == null) {
        sentOn = line;
      }
      if (own != message) {
        copyStamps(own, message);
      }
      if (isAsync) {
        completions.add(message, listener, confirmation, owner);
        return;
      }
    } finally {
      encoded = encoded.array().length > MAX_KEPT_BYTES ? new Output() : encoded;
      sending.unlock();
    }
    Refusal refusal = confirmation == null ? null : confirmation.join();
    if (refusal != null) {
      throw refusal.toException();
    }
  }

  /** An asynchronous send loses no time by asking, so it always hears of a refusal if it can. */
  private boolean confirms(int mode, RingcastDestination to, boolean isAsync) {
    if (transaction != 0 || mode == Ringcast.RELIABLE_DELIVERY) {
      return false;
    }
    int policy = link.welcome().confirmationPolicy();
    return mode == DeliveryMode.PERSISTENT
        || isAsync
        || policy == BrokerFrame.Welcome.CONFIRM_ALWAYS
        || policy == BrokerFrame.Welcome.CONFIRM_TEMPORARY && Names.isTemporary(to.getName());
  }

  private synchronized Publisher open() throws JMSException {
    if (isClosed) {
      throw new IllegalStateException("the session is closed");
    }
    publisher = new Publisher(link, transaction);
    return publisher;
  }

  private static void stamp(
      RingcastMessage message, Destination to, SendOptions options, Publisher publisher) {
    long now = System.currentTimeMillis();
    long expiration = options.timeToLive() == 0 ? 0 : later(now, options.timeToLive());
    message.stamp(
        options.deliveryMode(),
        options.priority(),
        options.omitsTimestamp() ? 0 : now,
        expiration,
        later(now, options.deliveryDelay()),
        !options.omitsId(),
        publisher.id(),
        publisher.nextSequence(),
        to);
  }

  private static long later(long now, long milliseconds) {
    return now + Math.min(milliseconds, MAX_TIME_MS - now);
  }

  private void encode(RingcastMessage message) throws JMSException {
    encoded.clear();
    int bodyBytes = message.encode(encoded, compresses);
    int largest = link.welcome().largestBody();
    if (bodyBytes > largest) {
      throw new Refusal(
              ErrorCode.MESSAGE_TOO_LARGE,
              "the body has " + bodyBytes + " bytes, and the broker takes " + largest)
          .toException();
    }
  }

  /** Another provider's message must show what the send has set, as Ringcast's own does. */
  private static void copyStamps(Message from, Message to) throws JMSException {
    to.setJMSDeliveryMode(from.getJMSDeliveryMode());
    to.setJMSPriority(from.getJMSPriority());
    to.setJMSTimestamp(from.getJMSTimestamp());
    to.setJMSExpiration(from.getJMSExpiration());
    to.setJMSMessageID(from.getJMSMessageID());
    try {
      to.setJMSDestination(from.getJMSDestination());
      to.setJMSDeliveryTime(from.getJMSDeliveryTime());
    } catch (JMSException | ClassCastException | AbstractMethodError refused) {
      // It takes only its own provider's destinations, or is of JMS 1.1. The send has succeeded.
      Failures.LOG.log(Level.DEBUG, "a foreign message refused a header", refused);
    }
  }

  /** The line of the transaction's first send since this was last asked, or null if it has none. */
  Line takeSentOn() {
    Line line = sentOn;
    sentOn = null;
    return line;
  }

  /** Fails a send that another thread is blocked in. */
  synchronized void close() {
    isClosed = true;
    if (publisher != null) {
      publisher.close();
    }
    completions.close();
  }
}
