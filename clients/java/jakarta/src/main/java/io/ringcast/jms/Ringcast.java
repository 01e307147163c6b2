package io.ringcast.jms;

import io.ringcast.jms.internal.message.Messages;
import io.ringcast.jms.internal.message.RingcastMessage;
import jakarta.jms.Message;

/** The extensions to Jakarta Messaging. The numbers are those of TIBCO EMS. */
public final class Ringcast {
  /**
   * A delivery mode: kept in memory and never confirmed. A subscriber that lags too far misses
   * messages, and does not hold the publisher back.
   */
  public static final int RELIABLE_DELIVERY = Messages.RELIABLE;

  /** A session mode: messages are not acknowledged, and are never delivered again. */
  public static final int NO_ACKNOWLEDGE = 22;

  /** A session mode: {@link Message#acknowledge} acknowledges that message alone, in any order. */
  public static final int EXPLICIT_CLIENT_ACKNOWLEDGE = 23;

  /** A session mode: as {@link #EXPLICIT_CLIENT_ACKNOWLEDGE}, but the broker is told in batches. */
  public static final int EXPLICIT_CLIENT_DUPS_OK_ACKNOWLEDGE = 24;

  private Ringcast() {}

  /** Whether a received message is one of a snapshot's last values, and not of the live stream. */
  public static boolean isLastValue(Message message) {
    return message instanceof RingcastMessage own && own.isLastValue();
  }
}
