package io.ringcast.jms.internal.link;

import io.ringcast.jms.internal.wire.BrokerFrame;
import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.Refusal;
import java.lang.System.Logger.Level;
import java.util.List;

/**
 * Carries a fault-tolerant link over an outage: finds the active broker, and makes there again what
 * the link had. It runs on the reader thread of the line that was lost.
 */
final class Failover {
  private final Link link;
  private final Redialer redialer;

  /** The line that is being restored, or null. Guarded by this object's monitor. */
  private Line restoring;

  private boolean isStopped;

  Failover(Link link, Redialer redialer) {
    this.link = link;
    this.redialer = redialer;
  }

  /** Returns null once the link has a new line, and otherwise why it must end. */
  Refusal replace(Line first) {
    if (first.isReplaceable()) {
      Failures.LOG.log(Level.WARNING, "reconnecting: " + first.awaitEnd().reason());
    }
    redialer.begin(first.url, first.welcome().reconnectTimeoutMillis());
    try {
      for (Line lost = first; ; ) {
        Refusal reason = lost.awaitEnd();
        if (!lost.isReplaceable()) {
          return reason;
        }
        link.publishers.values().forEach(publisher -> publisher.suspend(reason));
        link.tenants.forEach(tenant -> tenant.suspend(reason));
        Attempt.Greeting greeting = redialer.dial();
        if (greeting == null) {
          return redialer.end();
        }
        Line next = open(greeting, first.welcome());
        long outageMs = restore(next);
        if (handOver(next)) {
          Failures.LOG.log(Level.INFO, "reconnected to " + next.url + " after " + outageMs + " ms");
          return null;
        }
        lost = next;
      }
    } catch (RuntimeException | Error cause) {
      // Most likely no thread could be started. No call may hang for that.
      stop();
      return new Refusal(ErrorCode.CONNECTION_LOST, "failed to reconnect: " + cause);
    }
  }

  /** Allows no more lines, and ends one that is being restored. Never waits. */
  synchronized void stop() {
    isStopped = true;
    redialer.stop(Line.CLOSED);
    if (restoring != null) {
      restoring.fail(Line.CLOSED);
    }
  }

  private synchronized Line open(Attempt.Greeting greeting, BrokerFrame.Welcome before) {
    Line next = new Line(link, greeting);
    restoring = next;
    BrokerFrame.Welcome welcome = greeting.welcome();
    if (isStopped) {
      next.fail(Line.CLOSED);
    } else if (!welcome.isFaultTolerant() || welcome.connectionId() != before.connectionId()) {
      next.fail(
          new Refusal(
              ErrorCode.BAD_HANDSHAKE, "the broker at " + next.url + " cannot resume the session"));
    }
    next.start();
    return next;
  }

  /**
   * Consumers come before producers, so that the answer to a request has somewhere to go. Returns
   * how long the outage has lasted.
   */
  private long restore(Line next) {
    link.temporaries().restore(next);
    link.commits.learnOutcomes(next);
    List<Runnable> conclusions = link.tenants.stream().map(tenant -> tenant.resume(next)).toList();
    conclusions.forEach(Runnable::run);
    return redialer.outageMs();
  }

  private synchronized boolean handOver(Line next) {
    restoring = null;
    return link.moveTo(next);
  }
}
