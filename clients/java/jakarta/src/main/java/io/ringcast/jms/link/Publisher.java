package io.ringcast.jms.link;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.wire.ClientFrames;
import io.ringcast.jms.wire.ErrorCode;
import io.ringcast.jms.wire.Names;
import io.ringcast.jms.wire.Output;
import io.ringcast.jms.wire.Records;
import io.ringcast.jms.wire.Refusal;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import java.security.SecureRandom;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * One producer as the broker knows it: its sequence numbers, its pauses, and the messages that are
 * not yet confirmed. One thread publishes at a time. The outbox's lock guards the state.
 */
public final class Publisher {
  private static final int MAX_WHOLE_BYTES = Records.MAX_MESSAGE_BYTES;
  private static final SecureRandom IDS = new SecureRandom();

  private final Link link;
  private final Outbox outbox;
  private final int number;
  private final long id = IDS.nextLong();
  private final Aliases aliases;
  private final Output records = new Output();

  /** How many PAUSE frames of each alias no RESUME has answered. */
  private final Map<Integer, Integer> pauses = new HashMap<>();

  private final ArrayDeque<Confirmation> unconfirmed = new ArrayDeque<>();
  private long sequence;
  private boolean isClosed;
  private volatile boolean isHeldBack;

  /** The fate of one message: null if the broker accepted it, and otherwise why not. */
  public static final class Confirmation extends CompletableFuture<Refusal> {
    private long sequence;
    private Refusal refusal;
  }

  /** Opens a producer in this transaction, or with 0 in none. */
  public Publisher(Link link, int transaction) {
    this.link = link;
    outbox = link.outbox;
    number = link.newNumber();
    aliases = new Aliases(link.aliases);
    link.publishers.put(number, this);
    link.tell(out -> ClientFrames.openProducer(out, number, id, transaction));
  }

  int number() {
    return number;
  }

  public long id() {
    return id;
  }

  public long nextSequence() {
    return sequence;
  }

  /**
   * Sends one encoded message, waiting while the window is spent or its destination is full.
   *
   * @param confirmation completed by the broker's answer, or null to ask for none
   * @param isAwaited whether the caller will wait for that answer, and so has nothing to add
   */
  public void publish(
      RingcastDestination destination, Output message, Confirmation confirmation, boolean isAwaited)
      throws JMSException {
    outbox.lock.lock();
    try {
      records.clear();
      int alias = aliases.find(destination);
      boolean isNew = alias < 0;
      if (isNew) {
        Names.checkName(destination.getName());
        alias = aliases.choose(pauses.keySet());
        Records.name(records, alias, destination.isQueue(), destination.getName());
      }
      int length = message.size();
      if (length <= MAX_WHOLE_BYTES) {
        Records.message(records, alias, message.array(), 0, length);
      } else {
        Records.part(records, alias, length, 0, message.array(), 0, MAX_WHOLE_BYTES);
      }
      awaitRoom(alias, true);
      if (isNew) {
        aliases.define(alias, destination);
      }
      for (int offset = MAX_WHOLE_BYTES; offset < length; offset += MAX_WHOLE_BYTES) {
        outbox.publish(this, false, sequence, records);
        outbox.flush();
        records.clear();
        Records.part(
            records,
            alias,
            length,
            offset,
            message.array(),
            offset,
            Math.min(MAX_WHOLE_BYTES, length - offset));
        awaitRoom(alias, false);
      }
      if (confirmation != null) {
        confirmation.sequence = sequence;
        unconfirmed.add(confirmation);
      }
      outbox.publish(this, confirmation != null, sequence++, records);
      if (isAwaited) {
        outbox.flush();
      } else {
        outbox.flushOrGather();
      }
    } finally {
      outbox.lock.unlock();
    }
  }

  /** A message that has begun must finish, so only its start heeds pauses and interrupts. */
  private void awaitRoom(int alias, boolean isStart) throws JMSException {
    while (true) {
      link.check();
      if (isClosed) {
        throw new IllegalStateException("the session is closed");
      }
      boolean isPaused = isStart && !pauses.isEmpty() && pauses.containsKey(alias);
      if (!isPaused && outbox.hasWindowFor(records.size())) {
        return;
      }
      isHeldBack = true;
      try {
        if (isStart) {
          outbox.room.await();
        } else {
          outbox.room.awaitUninterruptibly();
        }
      } catch (InterruptedException interrupt) {
        throw Failures.interrupted(interrupt);
      } finally {
        isHeldBack = false;
      }
    }
  }

  /** Closes the producer, and fails a send that is waiting. */
  public void close() {
    outbox.lock.lock();
    try {
      isClosed = true;
      aliases.clear();
      link.publishers.remove(number);
      ClientFrames.closeProducer(outbox.output(), number);
      outbox.room.signalAll();
      outbox.flush();
    } finally {
      outbox.lock.unlock();
    }
    fail(
        new Refusal(
            ErrorCode.CLOSED, "the session was closed before the broker confirmed the message"));
  }

  boolean isWaiting() {
    outbox.lock.lock();
    try {
      return isHeldBack || !unconfirmed.isEmpty();
    } finally {
      outbox.lock.unlock();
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
    outbox.lock.lock();
    try {
      while (!unconfirmed.isEmpty() && unconfirmed.peek().sequence < nextSequence) {
        settled.add(unconfirmed.remove());
      }
    } finally {
      outbox.lock.unlock();
    }
    // Last first, so that a thread that waits for them in order is woken once.
    for (int index = settled.size() - 1; index >= 0; index--) {
      Confirmation confirmation = settled.get(index);
      confirmation.complete(confirmation.refusal == null ? otherwise : confirmation.refusal);
    }
  }

  void refuse(long first, long count, Refusal refusal) {
    outbox.lock.lock();
    try {
      for (Confirmation confirmation : unconfirmed) {
        if (confirmation.sequence >= first + count) {
          break;
        } else if (confirmation.sequence >= first) {
          confirmation.refusal = refusal;
        }
      }
    } finally {
      outbox.lock.unlock();
    }
  }

  /** Counts a PAUSE with 1, and a RESUME with -1. */
  void pause(int alias, int change) {
    outbox.lock.lock();
    try {
      if (pauses.merge(alias, change, Integer::sum) <= 0) {
        pauses.remove(alias);
        outbox.room.signalAll();
      }
    } finally {
      outbox.lock.unlock();
    }
  }
}
