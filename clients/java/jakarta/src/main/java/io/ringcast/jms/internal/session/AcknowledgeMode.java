package io.ringcast.jms.internal.session;

import io.ringcast.jms.Ringcast;
import io.ringcast.jms.internal.link.Subscription;
import jakarta.jms.JMSException;
import jakarta.jms.Session;

/** A session's mode, and when its messages count as done. */
enum AcknowledgeMode {
  TRANSACTED(Session.SESSION_TRANSACTED),
  AUTO(Session.AUTO_ACKNOWLEDGE),
  CLIENT(Session.CLIENT_ACKNOWLEDGE),
  DUPS_OK(Session.DUPS_OK_ACKNOWLEDGE),
  NONE(Ringcast.NO_ACKNOWLEDGE),
  EXPLICIT(Ringcast.EXPLICIT_CLIENT_ACKNOWLEDGE),
  EXPLICIT_DUPS_OK(Ringcast.EXPLICIT_CLIENT_DUPS_OK_ACKNOWLEDGE);

  final int number;

  AcknowledgeMode(int number) {
    this.number = number;
  }

  static AcknowledgeMode of(int number) throws JMSException {
    for (AcknowledgeMode mode : values()) {
      if (mode.number == number) {
        return mode;
      }
    }
    throw new JMSException(
        "there is no session mode " + number + "; the modes are 0 to 3 and 22 to 24");
  }

  /** Whether a message is done once the application has had it. */
  boolean isAutomatic() {
    return this == AUTO || this == DUPS_OK || this == NONE;
  }

  boolean isExplicit() {
    return this == EXPLICIT || this == EXPLICIT_DUPS_OK;
  }

  Subscription.Haste haste() {
    return this == AUTO || this == EXPLICIT ? Subscription.Haste.PROMPT : Subscription.Haste.LAZY;
  }
}
