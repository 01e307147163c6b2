package io.ringcast.jms.internal.multicast;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.MulticastMode;
import io.ringcast.jms.TopicStreamListener;
import io.ringcast.jms.internal.wire.BrokerFrame.Join;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.Output;
import io.ringcast.jms.internal.wire.Refusal;
import jakarta.jms.JMSException;
import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

/** Subscribers, snapshots and the move to TCP, with the test in the place of both networks. */
class ChannelsTest implements Control, Channels.Network {
  private static final long MILLISECOND = 1_000_000;

  private final Sender sender = new Sender().name(0, "q.a").name(1, "q.b");
  private final Channels channels = new Channels(this, channels -> this);
  private final List<String> frames = new ArrayList<>();
  private Channel channel;
  private int published;
  private int padding;

  private final class Reader implements Outlet, TopicStreamListener {
    final ArrayDeque<Object> inbox = new ArrayDeque<>();
    final List<String> seen = new ArrayList<>();
    final Subscriber subscriber;

    Reader(String pattern, boolean hasSnapshot, MulticastMode mode) {
      subscriber =
          channels.add(
              new Subscriber.Wish(3, pattern, null, hasSnapshot, new Reception(mode, null, this)),
              this);
    }

    Reader(String pattern, boolean hasSnapshot) {
      this(pattern, hasSnapshot, MulticastMode.AUTO);
    }

    Reader join(long first) {
      channels.join(
          subscriber, new Join(3, 0, "c", null, 0, null, Sender.STREAM_ID, Sender.TOKEN, 0, first));
      channels.subscribed(subscriber);
      return this;
    }

    Reader endAt(long cut) {
      channels.cut(subscriber, 0, cut);
      channels.endSnapshot(subscriber);
      return this;
    }

    String read() {
      seen.clear();
      for (Object item; (item = inbox.poll()) != null; ) {
        if (item instanceof Runnable event) {
          event.run();
        }
        while (item instanceof Batch batch && !batch.isEmpty()) {
          seen.add(batch.take((bytes, topic) -> new String(bytes, 1, bytes.length - 1).strip()));
        }
      }
      return String.join(" ", seen);
    }

    @Override
    public void addBatch(Batch batch) {
      inbox.add(batch);
    }

    @Override
    public void addEvent(Runnable event) {
      inbox.add(event);
    }

    @Override
    public void fail(Refusal reason) {
      addEvent(() -> seen.add(reason.toException().getErrorCode()));
    }

    @Override
    public void onGap(long messages) {
      seen.add("gap:" + messages);
    }

    @Override
    public void onSnapshotEnd() {
      seen.add("end");
    }

    @Override
    public void onMoveToTcp(String channel, String reason) {
      seen.add("tcp");
    }
  }

  @Override
  public void send(Consumer<Output> frame) {
    frames.add(hex(frame));
  }

  @Override
  public void ping(Runnable answered) {
    answered.run();
  }

  @Override
  public InetAddress localAddress() {
    return InetAddress.getLoopbackAddress();
  }

  @Override
  public InetAddress brokerAddress() {
    return InetAddress.getLoopbackAddress();
  }

  @Override
  public void open(Channel opened, Join join, String interfaceName) {
    assertNull(channel);
    channel = opened;
  }

  @Override
  public void drain(Channel drained) {
    assertEquals(channel, drained);
  }

  @Override
  public void close(Channel closed) {
    channel = null;
  }

  private static String hex(Consumer<Output> frame) {
    Output out = new Output();
    frame.accept(out);
    return HexFormat.of().formatHex(Arrays.copyOf(out.array(), out.size()));
  }

  /** Text messages that hold their own numbers: the even on q.a, and the odd on q.b. */
  private List<byte[]> datagramsOf(int messages) {
    for (int count = 0; count < messages; count++, published++) {
      sender.message(published % 2, ("\6" + published + " ".repeat(padding)).getBytes());
    }
    return sender.cut(1408);
  }

  private void hear(byte[] datagram) {
    channel.handle(datagram, datagram.length, 0);
    channel.flush();
  }

  private void publish(int messages) {
    datagramsOf(messages).forEach(this::hear);
  }

  private void lose(int messages) {
    datagramsOf(messages);
    hear(sender.heartbeat(Integer.MAX_VALUE));
  }

  @Test
  void subscribersShareAChannelEachByItsPatternAndStartAndTheLastClosesIt() {
    Reader all = new Reader("q.>", false).join(0);
    publish(2);
    Reader odd = new Reader("*.b", false).join(4);
    publish(4);
    assertEquals("0 1 2 3 4 5", all.read());
    channels.leave(all.subscriber);
    channels.reap();
    publish(2);
    assertEquals("", all.read());
    assertEquals("5 7", odd.read());
    channels.leave(odd.subscriber);
    channels.reap();
    assertNull(channel);
  }

  @Test
  void aStreamAheadOfTheCutIsHeldUntilTheEndAndItsEarlierLossesAreDropped() {
    Reader reader = new Reader("q.>", true).join(0);
    publish(1);
    lose(2);
    publish(3);
    assertEquals("", reader.read());
    assertEquals("end 4 5", reader.endAt(4).read());
    assertEquals(List.of(), frames);
  }

  @Test
  void aStreamBehindTheCutIsSkippedUpToIt() {
    Reader reader = new Reader("q.>", true).join(0).endAt(4);
    publish(1);
    lose(2);
    publish(3);
    assertEquals("end 4 5", reader.read());
  }

  @Test
  void datagramsThatOvertakeAJoinAreKeptOnlyForASubscriberThatIsInvited() {
    new Reader("q.>", false).join(0);
    Reader invited = new Reader("q.>", true);
    Reader uninvited = new Reader("q.>", true);
    publish(3);
    channels.endSnapshot(invited.join(1).subscriber);
    channels.subscribed(uninvited.subscriber);
    channels.endSnapshot(uninvited.subscriber);
    publish(1);
    assertEquals("end 1 2 3", invited.read());
    assertEquals("end", uninvited.read());
  }

  @Test
  void readingAGapAsksForOneFreshSnapshot() {
    Reader reader = new Reader("q.>", true).join(0).endAt(0);
    for (int round = 0; round < 2; round++) {
      publish(1);
      lose(2);
    }
    assertEquals(List.of(), frames);
    assertEquals("end 0 gap:2 3 gap:2", reader.read());
    publish(2);
    assertEquals("end 7", reader.endAt(7).read());
    assertEquals(List.of(hex(out -> ClientFrames.snapshot(out, 3))), frames);
  }

  @Test
  void aGapByTcpWithinASnapshotAsksForAnotherAfterItsEnd() {
    Reader reader = new Reader("q.>", true);
    reader.subscriber.readGap(5);
    assertEquals(List.of(), frames);
    channels.endSnapshot(reader.subscriber);
    assertEquals(List.of(hex(out -> ClientFrames.snapshot(out, 3))), frames);
  }

  @Test
  void aMoveWithinASnapshotWaitsForItsEndAndStartsAtTheCut() {
    Reader reader = new Reader("q.>", true).join(0);
    publish(2);
    channels.giveUp(channel, "silence");
    assertEquals(List.of(), frames);
    assertEquals("end tcp", reader.endAt(9).read());
    assertEquals(List.of(hex(out -> ClientFrames.moveToTcp(out, 3, 0, 9))), frames);
  }

  @Test
  void aLostChannelMovesOneSubscriberAndFailsOneThatRequiresIt() {
    Reader moving = new Reader("q.>", false).join(0);
    Reader requiring = new Reader("q.>", false, MulticastMode.REQUIRE).join(0);
    publish(2);
    datagramsOf(1);
    publish(1);
    channels.giveUp(channel, "silence");
    assertEquals("0 1 tcp", moving.read());
    assertEquals("0 1 no_multicast", requiring.read());
    assertThrows(JMSException.class, () -> channels.awaitMulticast(requiring.subscriber));
    assertEquals(List.of(hex(out -> ClientFrames.moveToTcp(out, 3, 0, 2))), frames);
  }

  @Test
  void whatIsMissingAtTheStreamsEndIsAGap() {
    Reader reader = new Reader("q.>", false).join(0);
    publish(1);
    channels.endStream(0, 4);
    channels.finish();
    assertEquals("0 gap:3", reader.read());
  }

  @Test
  void aStalledReaderKeepsABoundedBacklogThenOneGapAndGoesOn() {
    Reader reader = new Reader("q.>", false).join(0);
    padding = 32_000;
    for (int count = 0; count < 2_500; count++) {
      publish(1);
    }
    reader.read();
    int kept = reader.seen.size() - 1;
    assertTrue(kept > 1_500 && kept * padding <= Pages.MAX_BYTES, kept + " were kept");
    assertEquals(
        List.of("" + (kept - 1), "gap:" + (2_500 - kept)), reader.seen.subList(kept - 1, kept + 1));
    publish(3);
    assertEquals("2500 2501 2502", reader.read());
  }

  @Test
  void aSilentChannelIsGivenUpOnlyOnceTheBrokerHasAnsweredByTcp() {
    new Reader("q.>", false).join(0);
    publish(1);
    AtomicInteger pings = new AtomicInteger();
    assertNull(channel.diagnose(1_499 * MILLISECOND, pings::incrementAndGet));
    assertEquals(0, pings.get());
    assertNull(channel.diagnose(1_500 * MILLISECOND, pings::incrementAndGet));
    assertNull(channel.diagnose(9_000 * MILLISECOND, pings::incrementAndGet));
    channel.noteBrokerAlive(9_000 * MILLISECOND);
    assertNull(channel.diagnose(9_499 * MILLISECOND, pings::incrementAndGet));
    assertEquals(
        "no multicast arrives from", channel.diagnose(9_500 * MILLISECOND, pings::incrementAndGet));
    assertEquals(1, pings.get());
  }
}
