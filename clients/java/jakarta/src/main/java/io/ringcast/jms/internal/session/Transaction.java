package io.ringcast.jms.internal.session;

import io.ringcast.jms.internal.link.Failures;
import io.ringcast.jms.internal.link.Line;
import io.ringcast.jms.internal.link.Link;
import io.ringcast.jms.internal.wire.BrokerFrame;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.Refusal;
import jakarta.jms.JMSException;
import jakarta.jms.TransactionRolledBackException;

/** A transacted session's commits and rollbacks. */
final class Transaction {
  /** So that a COMMIT fits a frame. */
  private static final int MAX_CONSUMERS = 10_000;

  private final Link link;
  private final int number;
  private final Sender sender;
  private final Feeds feeds;

  Transaction(Link link, int number, Sender sender, Feeds feeds) {
    this.link = link;
    this.number = number;
    this.sender = sender;
    this.feeds = feeds;
  }

  void commit() throws JMSException {
    Feeds.Consumed consumed = feeds.consumed();
    Line sentOn = sender.takeSentOn();
    try {
      check(consumed, sentOn);
    } catch (JMSException cause) {
      dropSends();
      feeds.recover();
      throw rolledBack(cause);
    }
    Line line = sentOn == null ? consumed.line() : sentOn;
    if (line != null) {
      BrokerFrame answer = link.commit(line, number, consumed.reads());
      if (answer instanceof BrokerFrame.Failed failed) {
        feeds.recover();
        throw rolledBack(failed.refusal().toException());
      } else if (answer instanceof BrokerFrame.Close close) {
        feeds.recover();
        JMSException cause = close.refusal().toException();
        throw Failures.because(
            new JMSException(
                "the outcome of the commit is unknown: " + cause.getMessage(),
                cause.getErrorCode()),
            cause);
      }
    }
    feeds.committed();
  }

  /**
   * Throws if the commit cannot succeed. All of a transaction's work must be on one line. If that
   * is up here, no later one has any of it.
   */
  private void check(Feeds.Consumed consumed, Line sentOn) throws JMSException {
    link.check();
    if (consumed.isInterrupted() || isLost(sentOn) || isLost(consumed.line())) {
      throw new Refusal(ErrorCode.ROLLED_BACK, "the connection was lost during it").toException();
    } else if (consumed.reads().length / 2 > MAX_CONSUMERS) {
      throw new Refusal(ErrorCode.LIMIT_EXCEEDED, "a transaction may read from 10,000 consumers")
          .toException();
    }
  }

  private static boolean isLost(Line line) {
    return line != null && !line.isUp();
  }

  private static JMSException rolledBack(JMSException cause) {
    return Failures.because(
        new TransactionRolledBackException(
            "the transaction was rolled back: " + cause.getMessage(), cause.getErrorCode()),
        cause);
  }

  void rollBack() {
    if (sender.takeSentOn() != null) {
      dropSends();
    }
    feeds.recover();
  }

  void dropSends() {
    link.tell(out -> ClientFrames.rollBack(out, number));
  }
}
