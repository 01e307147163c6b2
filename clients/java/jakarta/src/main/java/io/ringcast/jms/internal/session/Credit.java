package io.ringcast.jms.internal.session;

import io.ringcast.jms.internal.link.Arrival;
import io.ringcast.jms.internal.link.Subscription;
import io.ringcast.jms.internal.wire.BrokerFrame;

/**
 * How far a consumer has read on one line, and the credit that this earns it. Guarded by the
 * session's lock.
 */
final class Credit {
  private final Subscription subscription;
  private int prefetch;
  private int windowBytes;
  private boolean isFlowing;
  private boolean isDraining;
  private long messagesRead;
  private long bytesRead;
  private long messagesGranted;
  private long bytesGranted;

  /** Reading up to either of these makes a grant due. */
  private long messagesDue = Long.MAX_VALUE;

  private long bytesDue = Long.MAX_VALUE;

  Credit(Subscription subscription) {
    this.subscription = subscription;
  }

  void agree(BrokerFrame.Subscribed terms) {
    prefetch = terms.prefetch();
    windowBytes = terms.window();
  }

  /** Which is also the broker's tag for the next delivery. */
  long messagesRead() {
    return messagesRead;
  }

  long bytesRead() {
    return bytesRead;
  }

  /** Whether each message must be asked for, as with {@code prefetch=none}. */
  boolean fetches() {
    return prefetch == 0;
  }

  boolean isDraining() {
    return isDraining;
  }

  void flow() {
    isFlowing = true;
    grant();
  }

  void end() {
    isFlowing = false;
  }

  void read(Arrival.Delivery delivery) {
    // Multicast and an earlier line's deliveries have lower tags, and earn nothing.
    long count = delivery.tag() + 1 - subscription.firstTag();
    if (count > 0) {
      messagesRead = Math.max(messagesRead, count);
      read(delivery.cost());
    }
  }

  void read(int bytes) {
    bytesRead += bytes;
    if (messagesRead >= messagesDue || bytesRead >= bytesDue) {
      grant();
    }
  }

  /** The application is waiting for a message. */
  void want() {
    if (fetches() && isFlowing && !isDraining && messagesGranted <= messagesRead) {
      subscription.grant(messagesRead + 1 - messagesGranted, 0);
      messagesGranted = messagesRead + 1;
    }
  }

  /** Has the broker deliver what it can now, and say when it has. */
  void drain() {
    if (!isDraining) {
      grant();
      isDraining = true;
      subscription.drain();
    }
  }

  /** The drain has cancelled all message credit but that of these messages. */
  void drained(long messagesUsed) {
    isDraining = false;
    messagesGranted =
        prefetch == BrokerFrame.Subscribed.NOT_COUNTED ? messagesGranted : messagesUsed;
    grant();
  }

  /**
   * Grants all that has been earned. Message credit waits for a drain's end, which would cancel it.
   */
  void grant() {
    if (!isFlowing) {
      return;
    }
    // Where the broker does not count messages, their credit still shows it progress.
    long wanted = messagesRead + Math.max(prefetch, 0);
    long messages = isDraining || fetches() ? 0 : Math.max(0, wanted - messagesGranted);
    long bytes = bytesRead + windowBytes - bytesGranted;
    messagesGranted += messages;
    bytesGranted += bytes;
    messagesDue = prefetch > 0 ? messagesRead + (prefetch + 1) / 2 : Long.MAX_VALUE;
    bytesDue = bytesRead + Math.max(1, windowBytes / 4);
    if (messages > 0 || bytes > 0) {
      subscription.grant(messages, bytes);
    }
  }
}
