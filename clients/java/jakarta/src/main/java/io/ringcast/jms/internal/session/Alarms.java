package io.ringcast.jms.internal.session;

import io.ringcast.jms.internal.link.Failures;
import jakarta.jms.ExceptionListener;
import jakarta.jms.JMSException;
import java.lang.System.Logger.Level;
import java.util.ArrayDeque;

/**
 * Calls a connection's ExceptionListener, one failure at a time, on a thread that is free to close
 * it.
 */
final class Alarms {
  /** Each consumer raises at most one, and so does the link. */
  private final ArrayDeque<JMSException> waiting = new ArrayDeque<>();

  private boolean isRunning;
  volatile ExceptionListener listener;

  synchronized void raise(JMSException failure) {
    waiting.add(failure);
    if (!isRunning) {
      isRunning = true;
      new Thread(this::run, "ringcast-exception-listener").start();
    }
  }

  private synchronized JMSException next() {
    isRunning = !waiting.isEmpty();
    return waiting.poll();
  }

  private void run() {
    for (JMSException failure; (failure = next()) != null; ) {
      ExceptionListener current = listener;
      try {
        if (current == null) {
          Failures.LOG.log(Level.WARNING, failure.getMessage());
        } else {
          current.onException(failure);
        }
      } catch (Throwable thrown) {
        Failures.LOG.log(Level.WARNING, "an ExceptionListener threw", thrown);
      }
    }
  }
}
