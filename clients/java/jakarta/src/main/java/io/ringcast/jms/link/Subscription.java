package io.ringcast.jms.link;

import io.ringcast.jms.MulticastMode;
import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.multicast.Subscriber;
import io.ringcast.jms.wire.BrokerFrame;
import io.ringcast.jms.wire.ClientFrames;
import io.ringcast.jms.wire.Input;
import io.ringcast.jms.wire.Refusal;
import jakarta.jms.JMSException;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** One consumer as the broker knows it: the frames that it sends, and the way in for deliveries. */
public final class Subscription {
  /** Takes what comes for a subscription, on the link's threads. It must not wait. */
  public interface Receiver {
    void arrive(List<? extends Arrival> arrivals);

    /**
     * Nothing more will come: the broker has cancelled this consumer, or else the link has ended.
     */
    void fail(Refusal reason, boolean isCancelled);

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

  private final Link link;
  private final Outbox outbox;
  private final Interest interest;
  private final int number;
  private final Receipts receipts;
  private final Unpacker unpacker = new Unpacker();

  public Subscription(Link link, Interest interest, Receiver receiver) {
    this.link = link;
    this.interest = interest;
    this.receiver = receiver;
    outbox = link.outbox;
    number = link.newNumber();
    receipts = new Receipts(outbox, number);
  }

  public int number() {
    return number;
  }

  /** Subscribes, and returns the broker's terms. Nothing is delivered until there is credit. */
  public BrokerFrame.Subscribed open() throws JMSException {
    if (interest.reception() != null) {
      subscriber = link.streams.add(number, interest, receiver);
    }
    link.subscriptions.put(number, this);
    try {
      RingcastDestination from = interest.destination();
      var terms =
          (BrokerFrame.Subscribed)
              link.call(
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
      if (subscriber != null) {
        settleChannels();
      }
      return terms;
    } catch (JMSException refused) {
      forget();
      throw refused;
    }
  }

  private void settleChannels() throws JMSException {
    link.streams.channels.subscribed(subscriber);
    if (interest.reception().mode() == MulticastMode.REQUIRE) {
      try {
        link.streams.channels.awaitMulticast(subscriber);
      } catch (JMSException unheard) {
        link.awaitWhileAlive(close(0));
        throw unheard;
      } catch (InterruptedException interrupt) {
        close(0);
        throw Failures.interrupted(interrupt);
      }
    }
  }

  private void forget() {
    if (link.subscriptions.remove(number) != null && subscriber != null) {
      link.streams.channels.leave(subscriber);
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
      receipts.acknowledge(tag);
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
      tags.forEach(receipts::acknowledge);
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
    Link.Request request = new Link.Request();
    request.thenAccept(
        answer -> {
          if (!(answer instanceof BrokerFrame.Close)) {
            receiver.arrive(List.of(new Arrival.Drained(unpacker.messagesBegun())));
          }
        });
    link.ask(request, (out, asked) -> ClientFrames.drain(out, asked, number));
  }

  /** The answer comes among the arrivals. */
  public void recover(long messagesRead) {
    link.tell(out -> ClientFrames.recover(out, number, messagesRead));
  }

  /** Gives back what is unread, and keeps the rest. The answer means that others can have it. */
  public CompletableFuture<?> release(long messagesRead) {
    return link.ask((out, request) -> ClientFrames.release(out, request, number, messagesRead));
  }

  /** Unsubscribes. The answer means that the acks are safe and the rest is back at the broker. */
  public CompletableFuture<?> close(long messagesRead) {
    forget();
    return link.ask((out, request) -> ClientFrames.unsubscribe(out, request, number, messagesRead));
  }
}
