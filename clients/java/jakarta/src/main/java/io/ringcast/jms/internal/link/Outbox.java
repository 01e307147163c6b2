package io.ringcast.jms.internal.link;

import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.Output;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;

/**
 * What a line has yet to write, and who writes it. A lone frame is written by the thread that made
 * it. In a burst the writer thread takes over, and whatever is added while it writes gathers into
 * one PUBLISH frame, one ACK range and one system call. Nothing waits for a timer.
 *
 * <p>The window bounds the messages here. Other frames are bounded by the calls that wait for them.
 */
final class Outbox {
  /** A PUBLISH frame stops growing at this size, which the broker's reads seldom split. */
  private static final int FRAME_BYTES = 16 * 1024;

  /** With this much gathered, a sender writes it instead of waiting for the writer to get a CPU. */
  private static final int WRITE_BYTES = 64 * 1024;

  /** A burst is this many writes in a row, each wanted within BURST_GAP_NANOS of the last's end. */
  private static final int BURST_WRITES = 3;

  private static final long BURST_GAP_NANOS = 25_000;

  /** The link's. It guards this and the receipts too. */
  final ReentrantLock lock;

  /** Signalled when a publisher that waits may have reason to go on. */
  private final Condition room;

  private final Condition work;
  private final Transport transport;
  private final List<Receipts> owing = new ArrayList<>();
  private Output filling = new Output();

  /** Belongs to the thread that has set isWriting. */
  private Output sending = new Output();

  private int sent;
  private boolean isWriting;
  private boolean isWriterCalled;
  private boolean isEnded;
  private long lastWriteNanos;
  private int quickWrites;
  private volatile long bytesWritten;

  private long window;

  /** Whose PUBLISH frame is last in the buffer and may still grow, or null. */
  private Lane publishing;

  private boolean publishingConfirms;
  private int publishStart;

  Outbox(Transport transport, long window, ReentrantLock lock, Condition room) {
    this.lock = lock;
    this.room = room;
    work = lock.newCondition();
    this.transport = transport;
    this.window = window;
  }

  long bytesWritten() {
    return bytesWritten;
  }

  /** Sends a frame at once, after all that came before it. */
  void send(Consumer<Output> frame) {
    lock.lock();
    try {
      frame.accept(output());
      flush();
    } finally {
      lock.unlock();
    }
  }

  /** Sends the acks that were in no hurry. */
  void sendReceipts() {
    send(noFrame -> {});
  }

  void widen(long bytes) {
    lock.lock();
    try {
      window += bytes;
      room.signalAll();
    } finally {
      lock.unlock();
    }
  }

  /** Stops the writer. What is added from now on is dropped. */
  void end() {
    lock.lock();
    try {
      isEnded = true;
      work.signal();
      room.signalAll();
    } finally {
      lock.unlock();
    }
  }

  // The methods from here to `run` need the lock.

  /** The buffer, ready for a frame that must follow all messages and acks so far. */
  Output output() {
    finishPublish();
    for (Receipts receipts : owing) {
      receipts.write(filling);
    }
    owing.clear();
    return filling;
  }

  void owe(Receipts receipts) {
    owing.add(receipts);
  }

  boolean hasWindowFor(int recordBytes) {
    return window >= recordBytes + ClientFrames.PUBLISH_COST;
  }

  /** Adds records, in which the first message to end has this sequence number. */
  void publish(Lane lane, boolean confirms, long sequence, Output records) {
    if (publishing != lane
        || publishingConfirms != confirms
        || filling.size() - publishStart + records.size() > FRAME_BYTES) {
      finishPublish();
      publishing = lane;
      publishingConfirms = confirms;
      publishStart = ClientFrames.startPublish(filling, lane.producer, confirms, sequence);
      window -= ClientFrames.PUBLISH_COST;
    }
    filling.raw(records.array(), 0, records.size());
    window -= records.size();
  }

  private void finishPublish() {
    if (publishing != null) {
      filling.finishFrame(publishStart);
      publishing = null;
    }
  }

  /** For what nobody waits on: writes it now if it is alone, and lets it gather in a burst. */
  void flushOrGather() {
    if (isWriting || isWriterCalled) {
      if (filling.size() >= WRITE_BYTES) {
        flush();
      }
      return;
    }
    boolean isQuick = System.nanoTime() - lastWriteNanos < BURST_GAP_NANOS;
    quickWrites = isQuick ? Math.min(quickWrites + 1, BURST_WRITES) : 0;
    if (quickWrites == BURST_WRITES && !isEnded) {
      callWriter();
    } else {
      flush();
    }
  }

  /**
   * Writes what the socket takes at once, and leaves the rest to the writer. Lets go of the lock
   * meanwhile.
   */
  void flush() {
    if (isEnded) {
      output().clear();
    } else if (!isWriting) {
      write(false);
      if (hasWork()) {
        callWriter();
      }
    }
  }

  private void callWriter() {
    isWriterCalled = true;
    work.signal();
  }

  private boolean hasWork() {
    return sent < sending.size() || filling.size() > 0 || !owing.isEmpty();
  }

  private void write(boolean mayWait) {
    if (sent == sending.size()) {
      Output full = output();
      filling = sending;
      filling.clear();
      sending = full;
      sent = 0;
    }
    int count = sending.size() - sent;
    if (count == 0) {
      return;
    }
    boolean isBroken = false;
    isWriting = true;
    lock.unlock();
    try {
      if (mayWait) {
        transport.write(sending.array(), sent, count);
      } else {
        count = transport.offer(sending.array(), sent, count);
      }
    } catch (IOException broken) {
      // The reader meets the same fault, after any CLOSE that explains it, and reports it.
      isBroken = true;
    } finally {
      lock.lock();
      isWriting = false;
    }
    isEnded |= isBroken;
    sent += count;
    bytesWritten += count;
    lastWriteNanos = System.nanoTime();
  }

  /** The writer thread. */
  void run() {
    lock.lock();
    try {
      while (!isEnded) {
        if (!isWriting && hasWork()) {
          write(true);
        } else {
          isWriterCalled = false;
          work.awaitUninterruptibly();
        }
      }
    } finally {
      lock.unlock();
    }
  }
}
