package io.ringcast.jms.session;

import io.ringcast.jms.link.Failures;
import io.ringcast.jms.link.Link;
import io.ringcast.jms.wire.BrokerFrame;
import io.ringcast.jms.wire.ClientFrames;
import io.ringcast.jms.wire.ErrorCode;
import io.ringcast.jms.wire.Refusal;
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
    long[] consumed = feeds.consumed();
    try {
      link.check();
      if (consumed.length / 2 > MAX_CONSUMERS) {
        throw new Refusal(ErrorCode.LIMIT_EXCEEDED, "a transaction may read from 10,000 consumers")
            .toException();
      }
    } catch (JMSException cause) {
      rollBack();
      throw rolledBack(cause);
    }
    if (sender.takeHasSent() || consumed.length > 0) {
      BrokerFrame answer =
          link.ask((out, request) -> ClientFrames.commit(out, request, number, consumed)).join();
      if (answer instanceof BrokerFrame.Failed failed) {
        feeds.recover();
        throw rolledBack(failed.refusal().toException());
      } else if (answer instanceof BrokerFrame.Close close) {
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

  private static JMSException rolledBack(JMSException cause) {
    return Failures.because(
        new TransactionRolledBackException(
            "the transaction was rolled back: " + cause.getMessage(), cause.getErrorCode()),
        cause);
  }

  void rollBack() {
    if (sender.takeHasSent()) {
      dropSends();
    }
    feeds.recover();
  }

  void dropSends() {
    link.tell(out -> ClientFrames.rollBack(out, number));
  }
}
