package io.ringcast.jms.internal.link;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.Names;
import io.ringcast.jms.internal.wire.Output;
import io.ringcast.jms.internal.wire.Refusal;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import java.security.SecureRandom;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.ReentrantLock;

/**
 * One producer as the broker knows it: its sequence numbers, and the messages that are not yet
 * confirmed. On a fault-tolerant link it keeps the PERSISTENT ones, to send them again on the next
 * line. One thread publishes at a time. The link's lock guards the state.
 */
public final class Publisher {
  /** With this much kept, the next send waits for a confirmation. */
  private static final long MAX_KEPT_BYTES = 16 << 20;

  private static final SecureRandom IDS = new SecureRandom();

  private final Link link;
  private final ReentrantLock lock;
  private final int number;
  private final int transaction;
  private final long id = IDS.nextLong();
  private final ArrayDeque<Confirmation> unconfirmed = new ArrayDeque<>();

  /** Those of them that the present line has yet to carry. New messages wait behind them. */
  private final ArrayDeque<Confirmation> unsent = new ArrayDeque<>(0);

  /** How much of the first of those it has carried. */
  private int resentBytes;

  private Lane lane;
  private long keptBytes;
  private long sequence;
  private boolean isClosed;
  private volatile boolean isHeldBack;

  /** The fate of one message: null if the broker accepted it, and otherwise why not. */
  public static final class Confirmation extends CompletableFuture<Refusal> {
    private final boolean isPersistent;
    private long sequence;
    private Refusal refusal;

    /** Null unless the message is kept. */
    private byte[] message;

    private RingcastDestination destination;

    public Confirmation(boolean isPersistent) {
      this.isPersistent = isPersistent;
    }
  }

  /** Opens a producer in this transaction, or with 0 in none. */
  public Publisher(Link link, int transaction) {
    this.link = link;
    this.transaction = transaction;
    lock = link.lock;
    number = link.newNumber();
    lock.lock();
    try {
      lane = new Lane(link.line(), number, id, transaction);
      link.publishers.put(number, this);
    } finally {
      lock.unlock();
    }
  }

  public long id() {
    return id;
  }

  public long nextSequence() {
    return sequence;
  }

  /**
   * Sends one encoded message, waiting while the window is spent, its destination is full, or the
   * link is between lines. Returns the line that has taken it.
   *
   * @param confirmation completed by the broker's answer, or null to ask for none
   * @param isAwaited whether the caller will wait for that answer, and so has nothing to add
   */
  public Line publish(
      RingcastDestination destination, Output message, Confirmation confirmation, boolean isAwaited)
      throws JMSException {
    boolean confirms = confirmation != null;
    if (confirms && confirmation.isPersistent && link.isFaultTolerant()) {
      confirmation.message = message.toByteArray();
      confirmation.destination = destination;
    }
    lock.lock();
    try {
      if (!lane.hasNamed(destination)) {
        Names.checkName(destination.getName());
      }
      Line line = add(destination, message, confirms);
      if (confirms) {
        confirmation.sequence = sequence;
        unconfirmed.add(confirmation);
        keptBytes += confirmation.message == null ? 0 : confirmation.message.length;
      }
      sequence++;
      if (isAwaited) {
        line.outbox.flush();
      } else {
        line.outbox.flushOrGather();
      }
      return line;
    } finally {
      lock.unlock();
    }
  }

  /** Adds every piece of a message to one line. If that ends first, starts over on the next. */
  private Line add(RingcastDestination destination, Output message, boolean confirms)
      throws JMSException {
    Lane begun = lane;
    for (int offset = 0; ; ) {
      link.check();
      if (isClosed) {
        throw new IllegalStateException("the session is closed");
      } else if (begun != lane) {
        begun = lane;
        offset = 0;
      }
      int end =
          unsent.isEmpty() && keptBytes < MAX_KEPT_BYTES
              ? lane.offer(destination, message.array(), message.size(), offset, sequence, confirms)
              : offset;
      if (end == message.size()) {
        return lane.line;
      } else if (end == offset) {
        awaitRoom(offset == 0 || !lane.line.isUp());
      } else {
        offset = end;
        lane.line.outbox.flush();
      }
    }
  }

  /** A message that has begun on a line must finish, so it heeds no interrupt. */
  private void awaitRoom(boolean isInterruptible) throws JMSException {
    isHeldBack = true;
    try {
      if (isInterruptible) {
        link.room.await();
      } else {
        link.room.awaitUninterruptibly();
      }
    } catch (InterruptedException interrupt) {
      throw Failures.interrupted(interrupt);
    } finally {
      isHeldBack = false;
    }
  }

  /** Closes the producer, and fails a send that is waiting. */
  public void close() {
    lock.lock();
    try {
      isClosed = true;
      unsent.clear();
      link.publishers.remove(number);
      lane.close();
      link.room.signalAll();
      lane.line.outbox.flush();
    } finally {
      lock.unlock();
    }
    fail(
        new Refusal(
            ErrorCode.CLOSED, "the session was closed before the broker confirmed the message"));
  }

  /** The line has ended. Fails the messages that will not be sent again. */
  void suspend(Refusal reason) {
    List<Confirmation> failed = new ArrayList<>();
    lock.lock();
    try {
      unsent.clear();
      for (int left = unconfirmed.size(); left > 0; left--) {
        Confirmation next = unconfirmed.remove();
        if (next.message != null && next.refusal == null) {
          unconfirmed.add(next);
        } else {
          release(next);
          failed.add(next);
        }
      }
    } finally {
      lock.unlock();
    }
    complete(failed, reason);
  }

  /** Opens the producer on a new line. Needs the lock. */
  void moveTo(Line line) {
    lane = new Lane(line, number, id, transaction);
    unsent.addAll(unconfirmed);
    resentBytes = 0;
  }

  /** Adds what it can of the unsent messages, and returns whether that was all. Needs the lock. */
  boolean resend() {
    for (Confirmation next; (next = unsent.peek()) != null; ) {
      int length = next.message.length;
      int end =
          lane.offer(next.destination, next.message, length, resentBytes, next.sequence, true);
      if (end == resentBytes) {
        return false;
      }
      resentBytes = end == length ? 0 : end;
      if (end == length) {
        unsent.remove();
      }
    }
    return true;
  }

  boolean isWaiting() {
    lock.lock();
    try {
      return isHeldBack || !unconfirmed.isEmpty();
    } finally {
      lock.unlock();
    }
  }

  void confirm(long nextSequence) {
    settle(nextSequence, null);
  }

  void fail(Refusal reason) {
    settle(Long.MAX_VALUE, reason);
  }

  private void settle(long nextSequence, Refusal otherwise) {
    List<Confirmation> settled = new ArrayList<>();
    lock.lock();
    try {
      while (!unconfirmed.isEmpty() && unconfirmed.peek().sequence < nextSequence) {
        release(unconfirmed.peek());
        settled.add(unconfirmed.remove());
      }
    } finally {
      lock.unlock();
    }
    complete(settled, otherwise);
  }

  private void release(Confirmation confirmation) {
    if (confirmation.message != null) {
      if (keptBytes >= MAX_KEPT_BYTES) {
        link.room.signalAll();
      }
      keptBytes -= confirmation.message.length;
    }
  }

  private static void complete(List<Confirmation> settled, Refusal otherwise) {
    // Last first, so that a thread that waits for them in order is woken once.
    for (int index = settled.size() - 1; index >= 0; index--) {
      Confirmation confirmation = settled.get(index);
      confirmation.complete(confirmation.refusal == null ? otherwise : confirmation.refusal);
    }
  }

  void refuse(long first, long count, Refusal refusal) {
    lock.lock();
    try {
      for (Confirmation confirmation : unconfirmed) {
        if (confirmation.sequence >= first + count) {
          break;
        } else if (confirmation.sequence >= first) {
          confirmation.refusal = refusal;
        }
      }
    } finally {
      lock.unlock();
    }
  }

  /** Counts a PAUSE with 1, and a RESUME with -1. */
  void pause(int alias, int change) {
    lock.lock();
    try {
      if (lane.pause(alias, change)) {
        link.room.signalAll();
      }
    } finally {
      lock.unlock();
    }
  }
}
