package io.ringcast.jms.internal.link;

import io.ringcast.jms.MulticastMode;
import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.multicast.Subscriber;
import io.ringcast.jms.internal.wire.BrokerFrame;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.Refusal;
import jakarta.jms.JMSException;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * One consumer as the broker knows it on one line: the frames that it sends, and the way in for
 * deliveries.
 */
public final class Subscription {
  /** Takes what comes for a subscription, on the line's threads. It must not wait. */
  public interface Receiver {
    void arrive(List<? extends Arrival> arrivals);

    /**
     * Nothing more will come: the broker has cancelled this consumer, or its multicast has failed.
     */
    void cancel(Refusal reason);

    /** Called at least four times a second. */
    void tick();
  }

  /** When acks leave. */
  public enum Haste {
    /** With whatever is sent next, at the next tick at the latest. */
    LAZY,
    /** Now, or in a burst with the next write. */
    PROMPT
  }

  final Receiver receiver;

  /** Null unless the interest has a reception. */
  volatile Subscriber subscriber;

  private final Line line;
  private final Outbox outbox;
  private final Interest interest;
  private final int number;
  private final Receipts receipts;
  private final Unpacker unpacker;

  /** The tag of the delivery that the broker numbers 0. Lower ones were an earlier line's. */
  private final long firstTag;

  public Subscription(Line line, int number, Interest interest, Receiver receiver) {
    this(line, number, interest, receiver, 0);
  }

  private Subscription(Line line, int number, Interest interest, Receiver receiver, long firstTag) {
    this.line = line;
    this.number = number;
    this.interest = interest;
    this.receiver = receiver;
    this.firstTag = firstTag;
    outbox = line.outbox;
    receipts = new Receipts(outbox, number);
    unpacker = new Unpacker(firstTag);
  }

  /** The same consumer on the next line, not yet subscribed. This one's line must have ended. */
  public Subscription successor(Line next) {
    return new Subscription(next, number, interest, receiver, endTag());
  }

  public Line line() {
    return line;
  }

  public int number() {
    return number;
  }

  public long firstTag() {
    return firstTag;
  }

  /** Past every tag that it has given. Its line must have ended. */
  public long endTag() {
    return firstTag + unpacker.messagesBegun();
  }

  /** Subscribes, and returns the broker's terms. Nothing is delivered until there is credit. */
  public BrokerFrame.Subscribed open() throws JMSException {
    var terms = (BrokerFrame.Subscribed) Line.succeeded(conclude(subscribe()));
    if (requiresMulticast()) {
      try {
        line.streams.channels.awaitMulticast(subscriber);
      } catch (JMSException unheard) {
        line.awaitWhileAlive(close(0));
        throw unheard;
      } catch (InterruptedException interrupt) {
        close(0);
        throw Failures.interrupted(interrupt);
      }
    }
    return terms;
  }

  /** Sends SUBSCRIBE. Give the answer to {@link #conclude}. */
  public CompletableFuture<BrokerFrame> subscribe() {
    if (interest.reception() != null) {
      subscriber = line.streams.add(number, interest, receiver);
    }
    line.subscriptions.put(number, this);
    RingcastDestination from = interest.destination();
    return line.ask(
        (out, request) ->
            ClientFrames.subscribe(
                out,
                request,
                number,
                from.isQueue(),
                from.getName(),
                interest.flags(),
                interest.prefetch(),
                interest.name(),
                interest.selector()));
  }

  /** Waits for SUBSCRIBED, FAILED or CLOSE, and not for multicast to be heard. */
  public BrokerFrame conclude(CompletableFuture<BrokerFrame> asked) {
    BrokerFrame answer = asked.join();
    if (!(answer instanceof BrokerFrame.Subscribed terms)) {
      forget();
    } else if (subscriber != null) {
      line.streams.channels.subscribed(subscriber);
      Refusal unjoined = requiresMulticast() ? line.streams.channels.whyUnjoined(subscriber) : null;
      if (unjoined != null) {
        line.awaitWhileAlive(close(0));
        return new BrokerFrame.Failed(terms.request(), unjoined);
      }
    }
    return answer;
  }

  private boolean requiresMulticast() {
    return subscriber != null && interest.reception().mode() == MulticastMode.REQUIRE;
  }

  private void forget() {
    if (line.subscriptions.remove(number) != null && subscriber != null) {
      line.streams.channels.leave(subscriber);
    }
  }

  void deliver(Input records) {
    List<Arrival> arrivals = unpacker.unpack(records);
    if (subscriber != null) {
      arrivals.replaceAll(
          it ->
              it instanceof Arrival.Gap gap
                  ? new Arrival.Event(() -> subscriber.readGap(gap.messages()))
                  : it);
    }
    receiver.arrive(arrivals);
  }

  public void acknowledge(long tag, Haste haste) {
    outbox.lock.lock();
    try {
      receipts.acknowledge(tag - firstTag);
      if (haste == Haste.PROMPT) {
        outbox.flushOrGather();
      }
    } finally {
      outbox.lock.unlock();
    }
  }

  /** Sends these acks at once. */
  public void acknowledge(Iterable<Long> tags) {
    outbox.lock.lock();
    try {
      tags.forEach(tag -> receipts.acknowledge(tag - firstTag));
      outbox.flush();
    } finally {
      outbox.lock.unlock();
    }
  }

  /** Sends credit at once, and any acks that are owed. */
  public void grant(long messages, long bytes) {
    outbox.lock.lock();
    try {
      receipts.grant(messages, bytes);
      outbox.flush();
    } finally {
      outbox.lock.unlock();
    }
  }

  /** The answer comes among the arrivals. */
  public void drain() {
    Line.Request request = new Line.Request();
    request.thenAccept(
        answer -> {
          if (!(answer instanceof BrokerFrame.Close)) {
            receiver.arrive(List.of(new Arrival.Drained(unpacker.messagesBegun())));
          }
        });
    line.ask(request, (out, asked) -> ClientFrames.drain(out, asked, number));
  }

  /** The answer comes among the arrivals. */
  public void recover(long messagesRead) {
    line.tell(out -> ClientFrames.recover(out, number, messagesRead));
  }

  /** Gives back what is unread, and keeps the rest. The answer means that others can have it. */
  public CompletableFuture<?> release(long messagesRead) {
    return line.ask((out, request) -> ClientFrames.release(out, request, number, messagesRead));
  }

  /** Unsubscribes. The answer means that the acks are safe and the rest is back at the broker. */
  public CompletableFuture<?> close(long messagesRead) {
    forget();
    return line.ask((out, request) -> ClientFrames.unsubscribe(out, request, number, messagesRead));
  }
}
