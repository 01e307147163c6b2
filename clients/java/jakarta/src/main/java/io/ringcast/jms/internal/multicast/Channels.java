package io.ringcast.jms.internal.multicast;

import io.ringcast.jms.MulticastMode;
import io.ringcast.jms.internal.multicast.Channel.Seat;
import io.ringcast.jms.internal.wire.BrokerFrame.Join;
import io.ringcast.jms.internal.wire.Refusal;
import jakarta.jms.JMSException;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Function;

/**
 * The channels that one connection listens to. Each is received once, however many subscribers
 * share it, and is given up for TCP when it cannot be heard.
 *
 * <p>Its monitor guards everything in this package but a {@link Batch}. It is held while calling an
 * {@link Outlet} or the {@link Control}, so those must not call in with their own locks held.
 */
public final class Channels {
  /** The sockets' side. It is called with the monitor held. */
  interface Network {
    void open(Channel channel, Join join, String interfaceName) throws IOException;

    /** Reads what has arrived. */
    void drain(Channel channel);

    void close(Channel channel);
  }

  static final System.Logger LOG = System.getLogger("io.ringcast.jms.multicast");

  private final Control control;
  private final Network network;
  private final Map<Integer, Channel> channels = new HashMap<>();
  private final Queue<Subscriber> leaving = new ConcurrentLinkedQueue<>();
  private final long createdAt = System.nanoTime();
  private boolean isFinished;

  public Channels(Control control) {
    this(control, channels -> new Pump(channels, control));
  }

  Channels(Control control, Function<Channels, Network> network) {
    this.control = control;
    this.network = network.apply(this);
  }

  long now() {
    return System.nanoTime() - createdAt;
  }

  /** Makes a subscriber, before its SUBSCRIBE is sent. */
  public synchronized Subscriber add(Subscriber.Wish wish, Outlet outlet) {
    reap();
    Subscriber subscriber = new Subscriber(wish, this, control, outlet);
    if (wish.hasSnapshot() && wish.reception().mode() != MulticastMode.OFF) {
      // Datagrams can overtake its JOIN, and it needs all that follow its snapshot.
      for (Channel channel : channels.values()) {
        Seat seat = channel.seat(subscriber);
        seat.firstSequence = channel.receiver.nextSequence();
        seat.isGuest = true;
      }
    }
    return subscriber;
  }

  /** JOIN has come. */
  public synchronized void join(Subscriber subscriber, Join join) {
    reap();
    if (isFinished || subscriber.isClosed()) {
      return;
    }
    boolean isNew = !channels.containsKey(join.channel());
    Channel channel = channels.computeIfAbsent(join.channel(), number -> new Channel(join, now()));
    long first = join.firstSequence();
    Seat seat = channel.seatOf(subscriber);
    if (subscriber.hold() != null) {
      subscriber.hold().cut(channel.number, first);
      if (seat == null) {
        // What the receiver has passed already may be newer than the snapshot.
        subscriber.lose(channel.number, first, channel.receiver.nextSequence());
      }
    }
    seat = seat == null ? channel.seat(subscriber) : seat;
    seat.firstSequence = Math.max(seat.firstSequence, first);
    seat.isGuest = false;
    if (isNew) {
      try {
        network.open(channel, join, subscriber.wish.reception().interfaceName());
      } catch (IOException failure) {
        giveUp(channel, failure.getMessage());
      }
    }
  }

  /** SUBSCRIBED has come, and so has every JOIN. It may be said twice. */
  public synchronized void subscribed(Subscriber subscriber) {
    for (Channel channel : List.copyOf(channels.values())) {
      Seat seat = channel.seatOf(subscriber);
      if (seat != null && seat.isGuest) {
        dismiss(channel, seat);
        unseat(channel, seat);
      }
    }
  }

  private static void dismiss(Channel channel, Seat guest) {
    if (guest.subscriber.hold() != null) {
      guest.subscriber.hold().discard(channel.number);
    }
  }

  /**
   * For a subscriber that requires multicast, waits until each of its channels is heard. One that
   * is not is given up within a second, unless the broker is silent too; then the connection ends.
   */
  public synchronized void awaitMulticast(Subscriber subscriber)
      throws JMSException, InterruptedException {
    Refusal failure;
    while ((failure = whyUnjoined(subscriber)) == null) {
      if (channelsOf(subscriber).stream().allMatch(Channel::isHeard)) {
        return;
      }
      wait();
    }
    throw failure.toException();
  }

  /** Why a subscriber that requires multicast cannot have it, or null while it has a channel. */
  public synchronized Refusal whyUnjoined(Subscriber subscriber) {
    if (subscriber.failure != null || !channelsOf(subscriber).isEmpty()) {
      return subscriber.failure;
    }
    return Subscriber.required(
        isFinished ? "the connection has ended" : "none of the topics is on a channel");
  }

  private List<Channel> channelsOf(Subscriber subscriber) {
    return channels.values().stream().filter(it -> it.seatOf(subscriber) != null).toList();
  }

  /** SNAPSHOT_AT has come. */
  public synchronized void cut(Subscriber subscriber, int number, long sequence) {
    if (subscriber.hold() != null) {
      subscriber.hold().cut(number, sequence);
      // The stream may not have reached the cut yet.
      Seat seat = channels.containsKey(number) ? channels.get(number).seatOf(subscriber) : null;
      if (seat != null) {
        seat.firstSequence = Math.max(seat.firstSequence, sequence);
      }
    }
  }

  /** END has come. */
  public synchronized void endSnapshot(Subscriber subscriber) {
    // The thread that awaits SUBSCRIBED may not have said so yet.
    subscribed(subscriber);
    if (subscriber.hold() != null) {
      subscriber.endSnapshot();
    }
  }

  /** STREAM_END has come. */
  public synchronized void endStream(int number, long nextSequence) {
    if (channels.containsKey(number)) {
      channels.get(number).endSequence = nextSequence;
    }
  }

  /** Ends a subscriber, before its UNSUBSCRIBE is sent. This alone may be called under any lock. */
  public void leave(Subscriber subscriber) {
    subscriber.close();
    leaving.add(subscriber);
  }

  /** Takes those that have left off their channels. */
  synchronized void reap() {
    for (Subscriber left; (left = leaving.poll()) != null; ) {
      remove(left);
    }
  }

  private void remove(Subscriber subscriber) {
    subscriber.release();
    for (Channel channel : List.copyOf(channels.values())) {
      Seat seat = channel.seatOf(subscriber);
      if (seat != null) {
        unseat(channel, seat);
      }
    }
  }

  private void unseat(Channel channel, Seat seat) {
    channel.unseat(seat);
    if (channel.seats().isEmpty()) {
      close(channel);
    }
  }

  /** Moves each of the channel's subscribers to TCP, from the first message that it has not got. */
  synchronized void giveUp(Channel channel, String reason) {
    channel.flush();
    close(channel);
    for (Seat seat : channel.seats()) {
      if (seat.isGuest) {
        dismiss(channel, seat);
      } else {
        long sequence = Math.max(seat.firstSequence, channel.receiver.nextSequence());
        seat.subscriber.moveToTcp(channel.number, channel.name, sequence, reason);
      }
    }
  }

  /** The connection has ended: delivers what is held, with gaps for what is missing. */
  public synchronized void finish() {
    isFinished = true;
    reap();
    for (Channel channel : List.copyOf(channels.values())) {
      network.drain(channel);
      channel.receiver.finish(channel.endSequence);
      channel.flush();
      close(channel);
    }
  }

  private void close(Channel channel) {
    channels.remove(channel.number);
    network.close(channel);
    notifyAll();
  }
}
