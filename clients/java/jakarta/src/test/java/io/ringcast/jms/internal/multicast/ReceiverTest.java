package io.ringcast.jms.internal.multicast;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.testing.Repository;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The receiver in virtual time: the page's vectors, and seeded faults of the network. */
class ReceiverTest implements Decoder.Sink {
  private static final long MILLISECOND = 1_000_000;

  private final Sender sender = new Sender();
  private final Receiver receiver = new Receiver(Sender.STREAM_ID, Sender.TOKEN, 0, 0, this);
  private final TreeMap<Long, byte[]> received = new TreeMap<>();
  private final List<String> events = new ArrayList<>();
  private long accounted;

  @Override
  public void message(Dictionary.Entry entry, long sequence, byte[] bytes, int offset, int length) {
    assertEquals(accounted++, sequence);
    received.put(sequence, Arrays.copyOfRange(bytes, offset, offset + length));
    String text = length < 9 ? new String(bytes, offset, length, ISO_8859_1) : length + " bytes";
    events.add(entry.topic.getName() + " " + text);
  }

  @Override
  public void gap(long first, long end) {
    assertEquals(accounted, first);
    accounted = end;
    events.add("gap " + (end - first));
  }

  private boolean handle(byte[] datagram) {
    return receiver.handle(datagram, datagram.length, 0);
  }

  private static byte[] vector(String name) throws IOException {
    String page = Files.readString(Repository.resolve("docs/multicast-protocol.md"));
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    for (String line : page.split("```hex " + name + "\n")[1].split("```")[0].split("\n")) {
      for (String word : line.split("  ")[0].split(" ")) {
        int times = word.contains("*") ? Integer.parseInt(word.substring(3)) : 1;
        IntStream.range(0, times).forEach(time -> bytes.write(Integer.parseInt(word, 0, 2, 16)));
      }
    }
    return bytes.toByteArray();
  }

  private void handleVectors(String... names) throws IOException {
    for (String name : names) {
      assertTrue(handle(vector(name)), name);
    }
  }

  @Test
  void thePagesLostDatagramIsAskedForAndRepaired() throws IOException {
    handleVectors("data-0", "data-2", "heartbeat");
    assertArrayEquals(vector("nak"), receiver.pollNak(0));
    handleVectors("data-1", "data-1");
    assertEquals(List.of("q.a hi", "q.a 260 bytes", "q.a bye"), events);
    assertEquals(Holes.NEVER, receiver.deadline());
    assertFalse(receiver.takeNamesWanted());
  }

  @Test
  void thePagesGoneMakesAGapAndAsksForNames() throws IOException {
    handleVectors("data-0", "data-2", "gone", "data-1");
    assertEquals(List.of("q.a hi", "gap 1", "q.a bye"), events);
    assertTrue(receiver.takeNamesWanted());
  }

  @Test
  void aDatagramWithAnyBitFlippedOrCutShortIsDropped() throws IOException {
    for (String name : List.of("data-0", "heartbeat", "gone")) {
      byte[] good = vector(name);
      for (int bit = 0; bit < 8 * good.length; bit++) {
        byte[] bad = good.clone();
        bad[bit / 8] ^= (byte) (1 << bit % 8);
        assertFalse(handle(bad));
        assertFalse(handle(Arrays.copyOf(good, bit / 8)));
      }
    }
    assertFalse(handle(vector("nak")));
    assertFalse(handle(Sender.gone(-1)));
    assertEquals(List.of(), events);
  }

  @Test
  void naksBackOffAfterThreeToFiftyMilliseconds() throws IOException {
    handleVectors("data-0", "data-2");
    List<Long> waits = new ArrayList<>();
    for (long now = 0; waits.size() < 10; now = receiver.deadline()) {
      assertEquals(List.of(1), Sender.askedFor(receiver.pollNak(now)));
      assertNull(receiver.pollNak(now));
      waits.add((receiver.deadline() - now) / MILLISECOND);
    }
    assertEquals(List.of(1L, 1L, 1L, 2L, 4L, 8L, 16L, 32L, 50L, 50L), waits);
    assertEquals(0, receiver.stalledSince());
  }

  @Test
  void aLongHoleIsAskedFor256DatagramsAtATime() {
    List<byte[]> datagrams = sender.name(0, "q").message(0, new byte[100_000]).cut(256);
    handle(sender.heartbeat(0));
    assertEquals(IntStream.range(0, 256).boxed().toList(), Sender.askedFor(receiver.pollNak(0)));
    assertNull(receiver.pollNak(0));
    handle(datagrams.get(0));
    assertEquals(List.of(256), Sender.askedFor(receiver.pollNak(0)));
  }

  @Test
  void aLongMessageThatLostAPieceIsAGapAndTheNextIsWhole() {
    sender.name(0, "q").message(0, new byte[200_000]).message(0, new byte[70_000]);
    List<byte[]> datagrams = sender.cut(1408);
    datagrams.remove(60);
    datagrams.forEach(this::handle);
    handle(Sender.gone(61));
    assertEquals(List.of("gap 1", "q 70000 bytes"), events);
  }

  @Test
  void messagesWhoseNameWasLostAreAGapUntilItIsAnnouncedAgain() {
    sender.name(7, "q").cut(256);
    sender.message(7, new byte[] {'a'}).cut(256).forEach(this::handle);
    handle(sender.heartbeat(1));
    sender.name(7, "q").message(7, new byte[] {'b'}).cut(256).forEach(this::handle);
    assertEquals(List.of("gap 1", "q b"), events);
  }

  @Test
  void theEndOfTheStreamDeliversWhatIsHeldAndReportsTheRest() throws IOException {
    handleVectors("data-0", "data-2");
    receiver.finish(5);
    assertEquals(List.of("q.a hi", "gap 1", "q.a bye", "gap 2"), events);
  }

  @Test
  void aReceiverThatOverflowedReturnsToTheLiveStreamOnceSomethingIsGone() {
    byte[] body = new byte[8_000];
    sender.name(0, "q").cut(8_940).forEach(this::handle);
    sender.message(0, body).cut(8_940);
    for (int count = 1; count < 10_000; count++) {
      sender.message(0, body).cut(8_940).forEach(this::handle);
    }
    handle(sender.heartbeat(2));
    assertEquals(10_000, accounted);
    assertEquals(Holes.NEVER, receiver.deadline());
    assertTrue(received.size() > 7_000 && received.size() * 8_000 < Receiver.MAX_EARLY_BYTES);
  }

  static IntStream seeds() {
    return IntStream.range(0, 20);
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void everyMessageArrivesOnceAndInOrderOverABadNetwork(int seed) {
    List<byte[]> sent = simulate(new Random(seed), Integer.MAX_VALUE);
    assertArrayEquals(sent.toArray(), received.values().toArray());
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void withAShortHistoryEachMessageIsWholeOrWithinAGap(int seed) {
    List<byte[]> sent = simulate(new Random(seed), 12);
    received.forEach((sequence, bytes) -> assertArrayEquals(sent.get(sequence.intValue()), bytes));
    assertTrue(!received.isEmpty() && received.size() < sent.size());
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void nonsenseUnderAGoodChecksumKeepsTheAccountsStraight(int seed) {
    Random random = new Random(seed);
    int messages = addMessages(random).size();
    for (byte[] datagram : sender.cut(256)) {
      for (int count = random.nextInt(8); count > 0 && datagram.length > 32; count--) {
        datagram[random.nextInt(32, datagram.length)] = (byte) random.nextInt(-2, 5);
      }
      assertTrue(handle(Sender.seal(datagram)));
    }
    receiver.finish(messages);
    assertTrue(accounted >= messages);
  }

  private List<byte[]> addMessages(Random random) {
    List<byte[]> sent = new ArrayList<>();
    for (int count = 0; count < 1_000; count++) {
      byte[] bytes = new byte[1 + random.nextInt(random.nextInt(300) == 0 ? 200_000 : 400)];
      random.nextBytes(bytes);
      int alias = count / 20 * 256;
      (count % 20 == 0 ? sender.name(alias, "q." + alias) : sender).message(alias, bytes);
      sent.add(bytes);
    }
    return sent;
  }

  /** Loses a fifth of the datagrams and NAKs, doubles a tenth, and delays each by up to 1 ms. */
  private List<byte[]> simulate(Random random, int history) {
    record Flight(long arrival, byte[] bytes) {}
    PriorityQueue<Flight> flights = new PriorityQueue<>(Comparator.comparing(Flight::arrival));
    BiConsumer<Long, byte[]> transmit =
        (now, bytes) -> {
          int fate = random.nextInt(10);
          for (int copies = fate < 2 ? 0 : fate == 2 ? 2 : 1; copies > 0; copies--) {
            flights.add(new Flight(now + random.nextLong(MILLISECOND), bytes));
          }
        };
    List<byte[]> sent = addMessages(random);
    List<byte[]> datagrams = sender.cut(random.nextInt(256, 1409));
    int next = 0;
    for (long now = 0; accounted < sent.size(); now += MILLISECOND / 10) {
      assertTrue(now < 10_000 * MILLISECOND, "the receiver is stuck");
      int oldest = Math.max(0, next - history);
      transmit.accept(
          now, next < datagrams.size() ? datagrams.get(next++) : sender.heartbeat(oldest));
      while (!flights.isEmpty() && flights.peek().arrival <= now) {
        byte[] bytes = flights.poll().bytes;
        assertTrue(receiver.handle(bytes, bytes.length, now));
      }
      for (byte[] nak; (nak = receiver.pollNak(now)) != null; ) {
        assertTrue(nak.length <= 24 + 64 * 8 && Sender.askedFor(nak).size() <= 256);
        for (int number : random.nextInt(5) == 0 ? List.<Integer>of() : Sender.askedFor(nak)) {
          transmit.accept(now, number < oldest ? Sender.gone(oldest) : datagrams.get(number));
        }
      }
    }
    return sent;
  }
}
