package io.ringcast.jms.internal.link;

import io.ringcast.jms.internal.wire.BrokerFrame;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.Output;
import io.ringcast.jms.internal.wire.Refusal;
import jakarta.jms.JMSException;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.ObjIntConsumer;

/**
 * A connection as the application sees it. It runs over one {@link Line}, or if it is
 * fault-tolerant, over one after another, and calls wait while it is between two. At its end it
 * tells everyone why, so that no call is left waiting.
 */
public final class Link {
  /**
   * The owner of some subscriptions. It is called on the reader thread of a line that has ended.
   */
  public interface Tenant {
    /** The line has ended, and another may follow. It may be said twice. */
    void suspend(Refusal reason);

    /** Subscribes again, and returns what waits for the answers. */
    Runnable resume(Line line);

    /** The link has ended. */
    void fail(Refusal reason);
  }

  /** Guards this, its publishers, and what its lines have yet to write. Taken after any other. */
  final ReentrantLock lock = new ReentrantLock();

  /** Signalled when a call that waits for a line, or for room on it, may have reason to go on. */
  final Condition room = lock.newCondition();

  final Map<Integer, Publisher> publishers = new ConcurrentHashMap<>();
  final Set<Tenant> tenants = ConcurrentHashMap.newKeySet();
  final Commits commits = new Commits(this);

  private final Temporaries temporaries = new Temporaries(this);

  /** Null unless it is fault-tolerant. */
  private final Failover failover;

  private final Consumer<JMSException> onFailure;
  private final AtomicInteger lastNumber = new AtomicInteger();
  private final CompletableFuture<Void> finished = new CompletableFuture<>();

  /** The publishers that have yet to send some message again. */
  private final Set<Publisher> resending = new LinkedHashSet<>();

  /** During an outage, the line that was lost. */
  private volatile Line line;

  private volatile Refusal end;

  private Link(Redialer redialer, Consumer<JMSException> onFailure) {
    this.onFailure = onFailure;
    failover = redialer == null ? null : new Failover(this, redialer);
  }

  /** The redialer is null for a link that ends with its first line. */
  static Link start(
      Attempt.Greeting greeting, Redialer redialer, Consumer<JMSException> onFailure) {
    Link link = new Link(redialer, onFailure);
    link.line = new Line(link, greeting);
    link.line.start();
    return link;
  }

  public boolean isFaultTolerant() {
    return failover != null;
  }

  public BrokerFrame.Welcome welcome() {
    return line.welcome();
  }

  public Temporaries temporaries() {
    return temporaries;
  }

  /** A number that no producer, consumer or transaction of this link has had. */
  public int newNumber() {
    return lastNumber.incrementAndGet();
  }

  public void add(Tenant tenant) {
    tenants.add(tenant);
  }

  public void remove(Tenant tenant) {
    tenants.remove(tenant);
  }

  /** Throws the reason if the link has ended. An outage is not its end. */
  public void check() throws JMSException {
    Refusal reason = end;
    if (reason != null) {
      throw reason.toException();
    }
  }

  /** The present line, which may have ended. */
  Line line() {
    return line;
  }

  /** Waits out an outage. Throws if the link ends instead. */
  public Line awaitLine() throws JMSException {
    lock.lock();
    try {
      while (!line.isUp()) {
        check();
        room.await();
      }
      return line;
    } catch (InterruptedException interrupt) {
      throw Failures.interrupted(interrupt);
    } finally {
      lock.unlock();
    }
  }

  /** Sends a frame that has no answer, and that means nothing to a later line. */
  public void tell(Consumer<Output> frame) {
    line.tell(frame);
  }

  /** Asks, on as many lines as it takes to be answered, and throws an answer that is a failure. */
  public void call(ObjIntConsumer<Output> frame) throws JMSException {
    Line.succeeded(insist(frame).join());
  }

  private Line.Request insist(ObjIntConsumer<Output> frame) throws JMSException {
    while (true) {
      Line.Request request = awaitLine().ask(frame);
      if (!(request.join() instanceof BrokerFrame.Close)) {
        return request;
      }
    }
  }

  /** Returns the encoded map that describes a JNDI name. */
  public byte[] resolve(String name) throws JMSException {
    Line.Request request = insist((out, number) -> ClientFrames.resolve(out, number, name));
    Line.succeeded(request.join());
    return request.pieces();
  }

  public void deleteDurable(String name) throws JMSException {
    ObjIntConsumer<Output> frame = (out, number) -> ClientFrames.deleteDurable(out, number, name);
    BrokerFrame answer = awaitLine().ask(frame).join();
    if (answer instanceof BrokerFrame.Close) {
      answer = insist(frame).join();
      if (answer instanceof BrokerFrame.Failed failed
          && failed.refusal().code() == ErrorCode.NO_SUCH_DURABLE) {
        // The request whose answer was lost has done it.
        return;
      }
    }
    Line.succeeded(answer);
  }

  /**
   * Commits the work that a transaction has done on a line. Returns DONE, FAILED if none of it has
   * taken effect, or CLOSE if that cannot be learned.
   */
  public BrokerFrame commit(Line on, int transaction, long[] reads) {
    return commits.send(on, transaction, reads).join();
  }

  /** Waits for the answer to some kind of close, but only while the broker shows signs of life. */
  public void awaitWhileAlive(CompletableFuture<?> answer) {
    line.awaitWhileAlive(answer);
  }

  /** A close has begun, which waits for listeners and sends. Bounds what an outage adds to that. */
  public void expectClose() {
    if (failover != null) {
      Future<?> deadline = Clock.after(Line.PATIENCE_MS, failover::stop);
      finished.thenRun(() -> deadline.cancel(false));
    }
  }

  /** Says goodbye, and waits for the broker to show that it has read everything. */
  public void close() {
    if (failover != null) {
      failover.stop();
    }
    line.close();
    finished.join();
  }

  /** A line's reader thread has routed its last frame, and is free to make the next line. */
  void lose(Line lost) {
    if (!isPresent(lost)) {
      return;
    }
    Refusal reason = failover == null ? lost.awaitEnd() : failover.replace(lost);
    if (reason != null) {
      fail(reason);
    }
  }

  /** False for a line that ends while it is being restored, which its restorer attends to. */
  private boolean isPresent(Line some) {
    lock.lock();
    try {
      return some == line;
    } finally {
      lock.unlock();
    }
  }

  /** Moves the publishers to a restored line, and lets calls go on. False if it has ended. */
  boolean moveTo(Line next) {
    lock.lock();
    try {
      if (!next.isUp()) {
        return false;
      }
      line = next;
      publishers.values().forEach(publisher -> publisher.moveTo(next));
      resending.addAll(publishers.values());
      room.signalAll();
    } finally {
      lock.unlock();
    }
    resend();
    return true;
  }

  /** Sends as much of what an outage left unconfirmed as the window and the pauses now allow. */
  void resend() {
    if (failover == null) {
      return;
    }
    lock.lock();
    try {
      if (!resending.isEmpty()) {
        resending.removeIf(Publisher::resend);
        room.signalAll();
        line.outbox.flush();
      }
    } finally {
      lock.unlock();
    }
  }

  private void fail(Refusal reason) {
    lock.lock();
    try {
      end = reason;
      room.signalAll();
    } finally {
      lock.unlock();
    }
    commits.fail(reason);
    publishers.values().forEach(publisher -> publisher.fail(reason));
    tenants.forEach(tenant -> tenant.fail(reason));
    finished.complete(null);
    if (reason != Line.CLOSED) {
      onFailure.accept(reason.toException());
    }
  }
}
