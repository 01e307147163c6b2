package io.ringcast.jms.internal.multicast;

import io.ringcast.jms.MulticastMode;
import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.TopicStreamListener;
import io.ringcast.jms.internal.message.Messages;
import io.ringcast.jms.internal.message.RingcastMessage;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.MalformedException;
import io.ringcast.jms.internal.wire.Output;
import io.ringcast.jms.internal.wire.Refusal;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;

/**
 * One plain topic subscriber, between the channels and its inbox. It filters multicast, holds it
 * back while a snapshot is open, and turns losses, by TCP too, into the stream's events.
 *
 * <p>Its connection's {@link Channels} is its lock. Events run on the reader's thread, without it.
 */
public final class Subscriber {
  /**
   * What a consumer has asked for.
   *
   * @param filter its selector and noLocal, or null
   */
  public record Wish(
      int consumer,
      String pattern,
      Predicate<RingcastMessage> filter,
      boolean hasSnapshot,
      Reception reception) {}

  private record Move(int channel, String name, long sequence, String reason) {}

  /** Stands in for an application that has no listener. */
  private final class Log implements TopicStreamListener {
    private long gaps;

    @Override
    public void onGap(long messages) {
      if (Long.bitCount(++gaps) == 1) {
        warn("lost " + messages + " messages, in its gap number " + gaps);
      }
    }

    @Override
    public void onMoveToTcp(String channel, String reason) {
      warn("takes channel " + channel + " by TCP: " + reason);
    }

    private void warn(String what) {
      Channels.LOG.log(Level.WARNING, "The subscriber to " + wish.pattern + " " + what);
    }
  }

  /** It grows until it is read or something follows it, so a stalled reader gets only one. */
  private final class Gap implements Runnable {
    long messages;
    long snapshotsBefore;

    @Override
    public void run() {
      synchronized (lock) {
        if (openGap == this) {
          openGap = null;
        }
        // Asking only now paces snapshots by the reader. One asked for since the loss will do.
        if (wish.hasSnapshot && snapshotsBefore == snapshots) {
          askForSnapshot();
        }
      }
      listener.onGap(messages);
    }
  }

  final Wish wish;

  private final Object lock;
  private final Control control;
  private final Outlet outlet;
  private final TopicStreamListener listener;
  private final List<Move> heldMoves = new ArrayList<>();

  /** Null until multicast comes. */
  private Pages pages;

  /** Null unless a snapshot is open. */
  private Hold hold;

  private Gap openGap;
  private long snapshots;
  private boolean isSnapshotOwed;
  private volatile boolean isClosed;

  /** Why a subscriber that requires multicast has none. */
  Refusal failure;

  Subscriber(Wish wish, Object lock, Control control, Outlet outlet) {
    this.wish = wish;
    this.lock = lock;
    this.control = control;
    this.outlet = outlet;
    this.listener = wish.reception.listener() == null ? new Log() : wish.reception.listener();
    this.hold = wish.hasSnapshot ? new Hold() : null;
  }

  /** Takes a message of a matching topic. It goes no further until {@link #flush}. */
  void push(
      int channel, long sequence, RingcastDestination topic, byte[] bytes, int offset, int length) {
    if (wish.filter != null && !passes(topic, bytes, offset, length)) {
      return;
    }
    if (pages == null) {
      pages = new Pages();
    }
    if (!pages.fits(length)) {
      flush(channel);
      if (!pages.turn(length)) {
        lose(channel, sequence, sequence + 1);
        return;
      }
    }
    pages.add(topic, sequence, bytes, offset, length);
  }

  private boolean passes(RingcastDestination topic, byte[] bytes, int offset, int length) {
    try {
      return wish.filter.test(Messages.decode(bytes, offset, length, topic, 1, null, -1));
    } catch (MalformedException malformed) {
      // The reader meets it, as it would without a filter.
      return true;
    }
  }

  /** Hands on what has been pushed, all of which must be of this channel. */
  void flush(int channel) {
    Batch batch = pages == null ? null : pages.takeBatch();
    if (batch != null && hold != null) {
      hold.add(channel, batch);
    } else if (batch != null) {
      handOn(batch);
    }
  }

  private void handOn(Batch batch) {
    openGap = null;
    outlet.addBatch(batch);
  }

  /** Notes that these messages of a channel will never come. */
  void lose(int channel, long first, long end) {
    if (first < end) {
      flush(channel);
      if (hold == null) {
        addGap(end - first);
      } else {
        hold.lose(channel, first, end);
      }
    }
  }

  private void addGap(long messages) {
    if (openGap == null) {
      openGap = new Gap();
      outlet.addEvent(openGap);
    }
    openGap.messages += messages;
    openGap.snapshotsBefore = snapshots;
  }

  /** The reader has come to a GAP note among what came by TCP. Call it as an event is run. */
  public void readGap(long messages) {
    Gap gap = new Gap();
    synchronized (lock) {
      gap.messages = messages;
      gap.snapshotsBefore = snapshots;
    }
    gap.run();
  }

  private void askForSnapshot() {
    isSnapshotOwed = hold != null;
    if (!isSnapshotOwed) {
      snapshots++;
      hold = new Hold();
      send(out -> ClientFrames.snapshot(out, wish.consumer));
    }
  }

  /** Null unless a snapshot is open. */
  Hold hold() {
    return hold;
  }

  /** The broker's END has come: what was held follows it. */
  void endSnapshot() {
    Hold ended = hold;
    openGap = null;
    outlet.addEvent(listener::onSnapshotEnd);
    hold = null;
    ended.release(this::handOn, this::addGap);
    for (Move move : heldMoves) {
      long sequence = Math.max(move.sequence, ended.cutOf(move.channel));
      moveToTcp(move.channel, move.name, sequence, move.reason);
    }
    heldMoves.clear();
    if (isSnapshotOwed) {
      askForSnapshot();
    }
  }

  /** A channel cannot be heard. With a snapshot open, the move waits until its cut is known. */
  void moveToTcp(int channel, String name, long sequence, String reason) {
    if (wish.reception.mode() == MulticastMode.REQUIRE) {
      failure = required("it fails on channel " + name + ": " + reason);
      outlet.fail(failure);
    } else if (hold != null) {
      heldMoves.add(new Move(channel, name, sequence, reason));
    } else {
      openGap = null;
      outlet.addEvent(() -> listener.onMoveToTcp(name, reason));
      send(out -> ClientFrames.moveToTcp(out, wish.consumer, channel, sequence));
    }
  }

  /** Checks as the frame is written, so that none follows the consumer's UNSUBSCRIBE. */
  private void send(Consumer<Output> frame) {
    control.send(
        out -> {
          if (!isClosed) {
            frame.accept(out);
          }
        });
  }

  static Refusal required(String but) {
    return new Refusal(ErrorCode.NO_MULTICAST, "multicast is required, but " + but);
  }

  boolean isClosed() {
    return isClosed;
  }

  /** Needs no lock. */
  void close() {
    isClosed = true;
  }

  void release() {
    hold = null;
    pages = null;
  }
}
