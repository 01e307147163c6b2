package io.ringcast.jms.internal.wire;

import static java.util.Map.entry;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.testing.Vectors;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

/** Frames and records, held against the vectors on the protocol page. */
class FrameVectorsTest {
  private static final Map<String, byte[]> VECTORS = Vectors.of("docs/protocol.md");
  private static final long ID = 0x0123456789abcdefL;
  private static final String TOKEN = "000102030405060708090a0b0c0d0e0f";
  private static final String TEMPORARY = "$TMP$.0000000000000007.1";

  private static final Map<String, Consumer<Output>> WRITTEN =
      Map.ofEntries(
          entry("record-message", out -> Records.message(out, 300, new byte[1], 0, 1)),
          entry("record-name", out -> Records.name(out, 0, false, "q.a")),
          entry("record-part", out -> Records.part(out, 1, 65_538, 65_536, hex("00aabb"), 1, 2)),
          entry("hello", out -> ClientFrames.hello(out, 1, 1, 0, "app", "u", "p", new byte[0])),
          entry(
              "hello-session",
              out ->
                  ClientFrames.hello(
                      out, 1, 1, ClientFrames.FAULT_TOLERANT, "app", "u", "p", hex(TOKEN))),
          entry("subscribe-leased", out -> subscribe(out, ClientFrames.LEASED, 0, "1", "")),
          entry("numbered-commit", out -> ClientFrames.numberedCommit(out, 2, 1, 5, 3, 200)),
          entry("outcome", out -> ClientFrames.outcome(out, 2, 5)),
          entry("heartbeat", ClientFrames::heartbeat),
          entry("close", out -> ClientFrames.close(out, 1, "bye")),
          entry("open-producer", out -> ClientFrames.openProducer(out, 1, ID, 0)),
          entry("close-producer", out -> ClientFrames.closeProducer(out, 1)),
          entry(
              "publish", out -> ClientFrames.publish(out, 1, true, 7, quote(), 0, quote().length)),
          entry(
              "subscribe",
              out ->
                  subscribe(
                      out,
                      ClientFrames.NO_ACKNOWLEDGE | ClientFrames.ACCEPTS_MULTICAST,
                      0,
                      "",
                      "")),
          entry("subscribe-durable", out -> subscribe(out, ClientFrames.SHARED, 10, "d", "")),
          entry(
              "subscribe-shared",
              out -> subscribe(out, ClientFrames.SHARED | ClientFrames.TRANSIENT, 10, "s", "")),
          entry(
              "subscribe-snapshot",
              out ->
                  subscribe(out, 3 | ClientFrames.NO_LOCAL | ClientFrames.SNAPSHOT, 0, "", "a>1")),
          entry(
              "subscribe-browse",
              out ->
                  ClientFrames.subscribe(
                      out, 2, 3, true, "orders", 1 | ClientFrames.BROWSE, 0, "", "")),
          entry("unsubscribe", out -> ClientFrames.unsubscribe(out, 2, 3, 200)),
          entry("credit", out -> ClientFrames.credit(out, 3, 5, 2 << 20)),
          entry("ack", out -> ClientFrames.ack(out, 3, 0, 5, 130, 1)),
          entry("drain", out -> ClientFrames.drain(out, 2, 3)),
          entry("lookup", out -> ClientFrames.lookup(out, 2, true, "orders")),
          entry("move-to-tcp", out -> ClientFrames.moveToTcp(out, 3, 0, 1000)),
          entry("announce-names", out -> ClientFrames.announceNames(out, 0)),
          entry("resolve", out -> ClientFrames.resolve(out, 2, "cf")),
          entry("release", out -> ClientFrames.release(out, 2, 3, 200)),
          entry("commit", out -> ClientFrames.commit(out, 2, 1, 3, 200)),
          entry("roll-back", out -> ClientFrames.rollBack(out, 1)),
          entry("recover", out -> ClientFrames.recover(out, 3, 200)),
          entry("delete-durable", out -> ClientFrames.deleteDurable(out, 2, "d")),
          entry("snapshot", out -> ClientFrames.snapshot(out, 3)),
          entry("create-temporary", out -> ClientFrames.createTemporary(out, 2, true, TEMPORARY)),
          entry("delete-temporary", out -> ClientFrames.deleteTemporary(out, 2, true, TEMPORARY)));

  private static final Map<String, BrokerFrame> READ =
      Map.ofEntries(
          entry("heartbeat", new BrokerFrame.Heartbeat()),
          entry("close", new BrokerFrame.Close(new Refusal(ErrorCode.SHUTTING_DOWN, "bye"))),
          entry("done", new BrokerFrame.Done(2)),
          entry(
              "failed",
              new BrokerFrame.Failed(2, new Refusal(ErrorCode.NO_SUCH_DESTINATION, "no"))),
          entry("window", new BrokerFrame.Window(256 << 10)),
          entry("confirm", new BrokerFrame.Confirm(1, 8)),
          entry("refuse", new BrokerFrame.Refuse(1, 7, 2, new Refusal(ErrorCode.STORE_FULL, "no"))),
          entry("pause", new BrokerFrame.Pause(1, 0)),
          entry("resume", new BrokerFrame.Resume(1, 0)),
          entry(
              "subscribed",
              new BrokerFrame.Subscribed(2, BrokerFrame.Subscribed.NOT_COUNTED, 2 << 20)),
          entry(
              "join",
              new BrokerFrame.Join(
                  3,
                  0,
                  "quotes",
                  address("239.255.72.22"),
                  7223,
                  address("127.0.0.1"),
                  ID,
                  42,
                  10,
                  1000)),
          entry("snapshot-at", new BrokerFrame.SnapshotAt(3, 0, 1000)),
          entry("end", new BrokerFrame.End(3)),
          entry("stream-end", new BrokerFrame.StreamEnd(0, 1000)),
          entry("cancel", new BrokerFrame.Cancel(3, new Refusal(ErrorCode.NOT_AUTHORIZED, "no"))),
          entry(
              "statistic",
              new BrokerFrame.Statistic(2, "queue_messages", 5, Map.of("queue", "orders"))));

  /** Each note's kind, then its fields, which are varints. */
  private static final Map<String, List<Integer>> NOTES =
      Map.of(
          "record-forget", List.of(NoteKind.FORGET, 300),
          "record-gap", List.of(NoteKind.GAP, 1000),
          "record-redelivery", List.of(NoteKind.REDELIVERY, 2),
          "record-restart", List.of(NoteKind.RESTART),
          "record-last-value", List.of(NoteKind.LAST_VALUE));

  private static final List<String> WITH_ARRAYS =
      List.of("welcome", "welcome-session", "answer", "deliver");

  /** Frames that only other clients send. */
  private static final List<String> NEVER_SENT =
      List.of("statistics", "admin", "reject", "commit-tags");

  @Test
  void everyVectorIsCovered() {
    for (String name : VECTORS.keySet()) {
      assertTrue(
          name.startsWith("message-")
              || WRITTEN.containsKey(name)
              || READ.containsKey(name)
              || NOTES.containsKey(name)
              || WITH_ARRAYS.contains(name)
              || NEVER_SENT.contains(name),
          name);
    }
  }

  @Test
  void whatAClientSendsIsWrittenAsTheVectorsHaveIt() {
    WRITTEN.forEach(
        (name, writer) -> {
          Output out = new Output(0);
          writer.accept(out);
          assertArrayEquals(VECTORS.get(name), out.toByteArray(), name);
        });
  }

  @Test
  void whatABrokerSendsIsReadWithOrWithoutLaterFields() {
    READ.forEach(
        (name, expected) -> {
          assertEquals(expected, read(name, 0), name);
          assertEquals(expected, read(name, 3), name);
        });
    BrokerFrame.Welcome welcome = (BrokerFrame.Welcome) read("welcome", 0);
    assertEquals(
        new BrokerFrame.Welcome(
            1, 0, "ringcast", welcome.sessionToken(), 1 << 20, 512 << 20, 5000, 17_500, 2, 7, 8, 0),
        welcome);
    assertEquals(0, welcome.sessionToken().length);
    BrokerFrame.Welcome ofSession = (BrokerFrame.Welcome) read("welcome-session", 0);
    assertTrue(ofSession.isFaultTolerant() && !welcome.isFaultTolerant());
    assertArrayEquals(hex(TOKEN), ofSession.sessionToken());
    assertEquals(60_000, ofSession.reconnectTimeoutMillis());
    BrokerFrame.Answer answer = (BrokerFrame.Answer) read("answer", 0);
    assertEquals(2, answer.request());
    assertArrayEquals(new byte[] {'{', '}'}, answer.piece());
  }

  @Test
  void aFrameThatIsCutShortOrNotABrokersIsMalformed() {
    for (String name : READ.keySet()) {
      for (int cut = 1; cut <= VECTORS.get(name).length - FrameType.HEADER_BYTES; cut++) {
        int change = -cut;
        assertThrows(MalformedException.class, () -> read(name, change), name);
      }
    }
    assertThrows(MalformedException.class, () -> read("hello", 0));
  }

  @Test
  void aDeliveryIsReadRecordByRecord() {
    BrokerFrame.Deliver deliver = (BrokerFrame.Deliver) read("deliver", 0);
    assertEquals(3, deliver.consumer());
    RecordReader records = new RecordReader().reset(deliver.records());
    assertTrue(records.next() && !records.isMessage());
    assertEquals(NoteKind.NAME, records.noteKind());
    Input name = records.fields();
    assertEquals(List.of(0, false, "q.a"), List.of(name.varint32(), name.isQueue(), name.text()));
    assertTrue(records.next() && records.isMessage());
    assertEquals(0, records.alias());
    assertArrayEquals(
        VECTORS.get("message-quote"),
        Arrays.copyOfRange(records.array(), records.offset(), records.offset() + records.length()));
    assertFalse(records.next());
  }

  @Test
  void notesAreReadWithTheirFields() {
    NOTES.forEach(
        (name, expected) -> {
          RecordReader records = new RecordReader().reset(new Input(VECTORS.get(name)));
          assertTrue(records.next() && !records.isMessage(), name);
          assertEquals(expected.get(0), records.noteKind(), name);
          expected.stream()
              .skip(1)
              .forEach(field -> assertEquals(field, records.fields().varint32()));
          assertEquals(0, records.fields().remaining(), name);
        });
  }

  /** Reads a vector that has been lengthened or shortened by {@code change} bytes. */
  private static BrokerFrame read(String name, int change) {
    byte[] vector = VECTORS.get(name);
    byte[] frame = Arrays.copyOf(vector, vector.length + change);
    return BrokerFrame.read(frame[3] & 0xff, new Input(frame, 4, frame.length - 4));
  }

  private static void subscribe(Output out, int flags, int prefetch, String name, String selector) {
    ClientFrames.subscribe(out, 2, 3, false, "q.>", flags, prefetch, name, selector);
  }

  private static byte[] quote() {
    Output records = new Output();
    Records.name(records, 0, false, "q.a");
    byte[] quote = VECTORS.get("message-quote");
    Records.message(records, 0, quote, 0, quote.length);
    return records.toByteArray();
  }

  private static byte[] hex(String digits) {
    return HexFormat.of().parseHex(digits);
  }

  private static InetAddress address(String literal) {
    return new InetSocketAddress(literal, 0).getAddress();
  }
}
