package io.ringcast.jms.internal.session;

import io.ringcast.jms.internal.link.Failures;
import io.ringcast.jms.internal.link.Publisher;
import io.ringcast.jms.internal.wire.Refusal;
import jakarta.jms.CompletionListener;
import jakarta.jms.Message;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Calls a session's CompletionListeners in the order of their sends, on a thread that starts with
 * the first of them.
 */
final class Completions {
  /** Past this many incomplete sends, the next one waits. */
  private static final int MAX_INCOMPLETE = 65_536;

  /** The confirmation is null where none was asked for. */
  private record Send(
      Message message,
      CompletionListener listener,
      Publisher.Confirmation confirmation,
      Object owner) {}

  private final ReentrantLock lock = new ReentrantLock();
  private final Condition work = lock.newCondition();
  private final Condition progress = lock.newCondition();
  private List<Send> waiting = new ArrayList<>();
  private volatile int incomplete;
  private boolean isClosed;
  private volatile Thread thread;
  private boolean isRunning;

  /** Whose listener is running. For the thread alone. */
  private Object running;

  boolean isCurrentThread() {
    return Thread.currentThread() == thread;
  }

  /** Whether the caller is a listener of one of this producer's sends. */
  boolean isCalling(Object owner) {
    return isCurrentThread() && running == owner;
  }

  void add(
      Message message,
      CompletionListener listener,
      Publisher.Confirmation confirmation,
      Object owner) {
    lock.lock();
    try {
      waiting.add(new Send(message, listener, confirmation, owner));
      incomplete++;
      if (!isRunning) {
        isRunning = true;
        thread = new Thread(this::run, "ringcast-completions");
        thread.setDaemon(true);
        thread.start();
      }
      work.signal();
    } finally {
      lock.unlock();
    }
  }

  void awaitRoom() {
    awaitFewerThan(MAX_INCOMPLETE);
  }

  /** Waits until every listener has returned. The link's end completes every send. */
  void awaitAll() {
    awaitFewerThan(1);
  }

  private void awaitFewerThan(int count) {
    if (incomplete < count || isCurrentThread()) {
      return;
    }
    lock.lock();
    try {
      while (incomplete >= count) {
        progress.awaitUninterruptibly();
      }
    } finally {
      lock.unlock();
    }
  }

  /** Lets the thread end once it has nothing to do. */
  void close() {
    lock.lock();
    try {
      isClosed = true;
      work.signal();
    } finally {
      lock.unlock();
    }
  }

  private void run() {
    for (List<Send> batch = next(0); !batch.isEmpty(); batch = next(batch.size())) {
      batch.forEach(this::complete);
    }
  }

  /** Counts the last batch as done, and waits for another, which is empty after the close. */
  private List<Send> next(int done) {
    lock.lock();
    try {
      incomplete -= done;
      progress.signalAll();
      while (waiting.isEmpty() && !isClosed) {
        work.awaitUninterruptibly();
      }
      List<Send> batch = waiting;
      waiting = new ArrayList<>();
      isRunning = !batch.isEmpty();
      return batch;
    } finally {
      lock.unlock();
    }
  }

  private void complete(Send send) {
    Refusal refusal = send.confirmation() == null ? null : send.confirmation().join();
    running = send.owner();
    try {
      if (refusal == null) {
        send.listener().onCompletion(send.message());
      } else {
        send.listener().onException(send.message(), refusal.toException());
      }
    } catch (Throwable thrown) {
      Failures.LOG.log(Level.WARNING, "a CompletionListener threw", thrown);
    }
    running = null;
  }
}
