package io.ringcast.jms.internal.link;

import jakarta.jms.JMSException;

/** Makes exceptions that carry their cause both ways: as Java's cause, and as the linked one. */
public final class Failures {
  /** Where the provider reports what it cannot throw. */
  public static final System.Logger LOG = System.getLogger("io.ringcast.jms");

  private Failures() {}

  public static <E extends JMSException> E because(E failure, Exception cause) {
    failure.initCause(cause);
    failure.setLinkedException(cause);
    return failure;
  }

  /** Keeps the thread's interrupt set, for its owner to see. */
  public static JMSException interrupted(InterruptedException cause) {
    Thread.currentThread().interrupt();
    return because(new JMSException("the thread was interrupted"), cause);
  }
}
