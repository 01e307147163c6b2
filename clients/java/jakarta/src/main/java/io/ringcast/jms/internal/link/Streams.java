package io.ringcast.jms.internal.link;

import io.ringcast.jms.internal.message.Messages;
import io.ringcast.jms.internal.message.RingcastMessage;
import io.ringcast.jms.internal.multicast.Batch;
import io.ringcast.jms.internal.multicast.Channels;
import io.ringcast.jms.internal.multicast.Control;
import io.ringcast.jms.internal.multicast.Outlet;
import io.ringcast.jms.internal.multicast.Subscriber;
import io.ringcast.jms.internal.selector.Selector;
import io.ringcast.jms.internal.wire.BrokerFrame;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.Output;
import io.ringcast.jms.internal.wire.Refusal;
import java.net.InetAddress;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.Consumer;
import java.util.function.Predicate;

/** Joins a line and its subscriptions to the package that handles multicast and snapshots. */
final class Streams implements Control {
  private record Inlet(Subscription.Receiver receiver) implements Outlet {
    @Override
    public void addBatch(Batch batch) {
      receiver.arrive(List.of(new Arrival.Run(batch)));
    }

    @Override
    public void addEvent(Runnable event) {
      receiver.arrive(List.of(new Arrival.Event(event)));
    }

    @Override
    public void fail(Refusal reason) {
      receiver.cancel(reason);
    }
  }

  final Channels channels = new Channels(this);

  private final Line line;
  private final Transport transport;

  Streams(Line line, Transport transport) {
    this.line = line;
    this.transport = transport;
  }

  /** Makes the subscriber of an interest that has a reception. */
  Subscriber add(int consumer, Interest interest, Subscription.Receiver receiver) {
    boolean hasSnapshot = (interest.flags() & ClientFrames.SNAPSHOT) != 0;
    String pattern = interest.destination().getName();
    var wish =
        new Subscriber.Wish(consumer, pattern, filter(interest), hasSnapshot, interest.reception());
    return channels.add(wish, new Inlet(receiver));
  }

  /** What the broker would apply by TCP, or null. */
  private Predicate<RingcastMessage> filter(Interest interest) {
    Selector selector = interest.filter();
    if ((interest.flags() & ClientFrames.NO_LOCAL) == 0) {
      return selector == null ? null : selector::matches;
    }
    OptionalLong ownMark = OptionalLong.of(line.welcome().publisherMark());
    return message ->
        !Messages.publisherMark(message).equals(ownMark)
            && (selector == null || selector.matches(message));
  }

  /** Takes END, JOIN, SNAPSHOT_AT and STREAM_END. */
  void route(BrokerFrame frame) {
    if (frame instanceof BrokerFrame.End end) {
      Subscription subscription = line.subscriptions.get(end.consumer());
      if (subscription != null && subscription.subscriber == null) {
        subscription.receiver.arrive(List.of(new Arrival.End()));
      }
      toSubscriber(end.consumer(), channels::endSnapshot);
    } else if (frame instanceof BrokerFrame.Join join) {
      toSubscriber(join.consumer(), it -> channels.join(it, join));
    } else if (frame instanceof BrokerFrame.SnapshotAt at) {
      toSubscriber(at.consumer(), it -> channels.cut(it, at.channel(), at.sequence()));
    } else if (frame instanceof BrokerFrame.StreamEnd end) {
      channels.endStream(end.channel(), end.nextSequence());
    }
  }

  void toSubscriber(int consumer, Consumer<Subscriber> action) {
    Subscription subscription = line.subscriptions.get(consumer);
    if (subscription != null && subscription.subscriber != null) {
      action.accept(subscription.subscriber);
    }
  }

  @Override
  public void send(Consumer<Output> frame) {
    line.tell(frame);
  }

  @Override
  public void ping(Runnable answered) {
    line.ask((out, request) -> ClientFrames.lookup(out, request, false, "ping")).thenRun(answered);
  }

  @Override
  public InetAddress localAddress() {
    return transport.localAddress();
  }

  @Override
  public InetAddress brokerAddress() {
    return transport.brokerAddress();
  }
}
