package io.ringcast.jms.internal.multicast;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.MulticastMode;
import io.ringcast.jms.Ringcast;
import io.ringcast.jms.RingcastConnectionFactory;
import io.ringcast.jms.TopicStream;
import io.ringcast.jms.TopicStreamListener;
import io.ringcast.jms.testing.Broker;
import io.ringcast.jms.testing.Pair;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageListener;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Streams from a real broker, on the loopback of a namespace in which nftables loses datagrams. */
@Tag("multicast")
class TopicStreamTest implements TopicStreamListener, MessageListener {
  private static final String CHANNEL =
      "address = 239.255.72.22:%d\ninterface = 127.0.0.1\nttl = 0\n";

  private static final Map<String, String> FILES =
      Map.of(
          "ringcast.conf",
          "multicast = enabled\n",
          "topics.conf",
          "q.> lastValue,channel=quotes\nbrief.> lastValue,channel=brief\nplain.>\n",
          "channels.conf",
          "[quotes]\n%s[brief]\n%smaxbytes = 64KB\n"
              .formatted(CHANNEL.formatted(7223), CHANNEL.formatted(7224)));

  /** The kind is the eighth byte after UDP's header. */
  private static final String DATA = "@th,120,8 1";

  private static final int PATIENCE_S = 30;

  private final BlockingQueue<String> events = new LinkedBlockingQueue<>();
  private final List<Connection> connections = new ArrayList<>();
  private Broker broker;
  private RingcastConnectionFactory factory;
  private Session publishing;
  private MessageProducer producer;

  @BeforeAll
  static void requireNamespace() throws IOException {
    Namespace.require();
  }

  @BeforeEach
  void start() throws JMSException {
    broker = Broker.start(FILES);
    factory = new RingcastConnectionFactory(broker.url());
    publishing = session();
    producer = publishing.createProducer(null);
    producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
  }

  @AfterEach
  void stop() throws Exception {
    try {
      for (Connection connection : connections) {
        connection.close();
      }
    } finally {
      broker.close();
      Namespace.dropNothing();
    }
  }

  @Override
  public void onMessage(Message message) {
    try {
      events.add((Ringcast.isLastValue(message) ? "last " : "") + message.getBody(String.class));
    } catch (JMSException failure) {
      events.add(failure.toString());
    }
  }

  @Override
  public void onGap(long messages) {
    events.add("gap " + messages);
  }

  @Override
  public void onSnapshotEnd() {
    events.add("end");
  }

  @Override
  public void onMoveToTcp(String channel, String reason) {
    events.add("tcp " + channel + ": " + reason);
  }

  private Session session() throws JMSException {
    Connection connection = factory.createConnection();
    connections.add(connection);
    connection.start();
    return connection.createSession(false, Ringcast.NO_ACKNOWLEDGE);
  }

  private void listen(MulticastMode mode, TopicStream stream) throws JMSException {
    factory.setMulticastMode(mode);
    session().createConsumer(stream.withListener(this)).setMessageListener(this);
  }

  private void publish(String topic, String text) throws JMSException {
    producer.send(publishing.createTopic(topic), publishing.createTextMessage(text));
  }

  /** Returns once the broker has it, and all before it. */
  private void publishConfirmed(String topic, String text) throws JMSException {
    TextMessage message = publishing.createTextMessage(text);
    producer.send(publishing.createTopic(topic), message, DeliveryMode.PERSISTENT, 4, 0);
  }

  private String next() throws InterruptedException {
    String event = events.poll(PATIENCE_S, SECONDS);
    assertNotNull(event, "nothing came");
    return event;
  }

  private void expect(String... expected) throws InterruptedException {
    for (String event : expected) {
      assertEquals(event, next());
    }
  }

  private static String text(MessageConsumer consumer) throws JMSException {
    return consumer.receive(PATIENCE_S * 1000L).getBody(String.class);
  }

  private long statistic(String prefix) {
    return statistic(broker, prefix);
  }

  private static long statistic(Broker of, String prefix) {
    return of.run("stats")
        .lines()
        .filter(line -> line.startsWith(prefix))
        .mapToLong(line -> Long.parseLong(line.replaceAll(".* |,", "")))
        .sum();
  }

  @Test
  void lostDatagramsAreRepairedWithinLongMessagesToo() throws Exception {
    listen(MulticastMode.REQUIRE, TopicStream.of("q.>"));
    Namespace.drop("numgen inc mod 5 0");
    List<String> sent = new ArrayList<>();
    for (int number = 0; number < 3_000; number++) {
      sent.add((number + " ").repeat(number % 500 == 9 ? 60_000 : 10));
      publish("q." + number % 300, sent.get(number));
    }
    expect(sent.toArray(String[]::new));
    assertEquals(0, statistic("messages_delivered"));
    assertTrue(statistic("channel_naks") > 0);
  }

  @Test
  void afterAFailoverTheNewBrokersStreamFollowsAGap() throws Exception {
    broker.kill();
    try (Pair pair = new Pair(FILES)) {
      factory.setUrl(pair.urls());
      factory.setMulticastMode(MulticastMode.REQUIRE);
      publishing = session();
      producer = publishing.createProducer(null);
      TopicStream quotes = TopicStream.of("q.>").withSnapshot().withListener(this);
      MessageConsumer consumer =
          connections.get(1).createSession(Ringcast.NO_ACKNOWLEDGE).createConsumer(quotes);
      consumer.setMessageListener(this);
      expect("end");
      publish("q.a", "before");
      expect("before");
      pair.failOver();
      expect("gap 0", "end");
      publish("q.b", "after");
      expect("after");
      assertEquals(0, statistic(pair.active(), "messages_delivered"));
      connections.get(1).close();
    }
  }

  @Test
  void theSelectorAndNoLocalApplyToMulticast() throws Exception {
    factory.setMulticastMode(MulticastMode.REQUIRE);
    Session session = session();
    MessageConsumer consumer = session.createConsumer(TopicStream.of("q.a"), "size > 5", true);
    TextMessage own = session.createTextMessage("own");
    own.setIntProperty("size", 9);
    session.createProducer(session.createTopic("q.a")).send(own);
    broker.run("send", "--topic", "q.a", "--property", "size:int=1", "small");
    broker.run("send", "--topic", "q.b", "--property", "size:int=9", "elsewhere");
    broker.run("send", "--topic", "q.a", "--property", "size:int=9", "--compress", "z".repeat(99));
    assertEquals("z".repeat(99), text(consumer));
  }

  @Test
  void aWildcardGetsSomeTopicsByMulticastAndOthersByTcp() throws Exception {
    listen(MulticastMode.REQUIRE, TopicStream.of("*.a"));
    for (String topic : List.of("q.a", "plain.a", "brief.a", "plain.a")) {
      publish(topic, topic);
      expect(topic);
    }
    assertEquals(2, statistic("messages_delivered"));
  }

  @ParameterizedTest
  @EnumSource(names = {"REQUIRE", "OFF"})
  void aSnapshotTakenInMidFeedJoinsTheStreamExactly(MulticastMode mode) throws Exception {
    publishConfirmed("q.a", "0");
    for (int number = 1; number < 4_000; number++) {
      publish("q.a", "" + number);
      if (number == 2_000) {
        listen(mode, TopicStream.of("q.>").withSnapshot());
      }
    }
    int last = Integer.parseInt(next().substring("last ".length()));
    expect("end");
    while (++last < 4_000) {
      expect("" + last);
    }
  }

  @Test
  void aLossBeyondTheHistoryIsAGapAndThenAFreshSnapshot() throws Exception {
    listen(MulticastMode.AUTO, TopicStream.of("brief.>").withSnapshot());
    expect("end");
    Namespace.drop(DATA);
    for (int count = 0; count < 200; count++) {
      publish("brief.a", "x".repeat(10_000));
    }
    publishConfirmed("brief.a", "newest");
    Namespace.dropNothing();
    List<String> seen = new ArrayList<>();
    while (!seen.contains("end")) {
      seen.add(next());
    }
    assertTrue(seen.stream().anyMatch(event -> event.startsWith("gap ")));
    assertEquals("last newest", seen.get(seen.size() - 2));
    publish("brief.a", "live");
    String event = next();
    if (event.equals("gap 1")) {
      // The topic's name was among the lost, and had not been announced again yet.
      expect("last live", "end");
    } else {
      assertEquals("live", event);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"", DATA})
  void aChannelThatFailsInMidStreamMovesToTcpWithNothingLostOrDoubled(String blocked)
      throws Exception {
    listen(MulticastMode.AUTO, TopicStream.of("q.>"));
    publish("q.a", "before");
    expect("before");
    Namespace.drop(blocked);
    publish("q.a", "during");
    String reason = blocked.isEmpty() ? "no multicast arrives from" : "no repairs arrive for";
    expect("tcp quotes: " + reason + " 239.255.72.22:7223 on interface 127.0.0.1", "during");
    Namespace.dropNothing();
    publish("q.a", "after");
    expect("after");
  }

  @Test
  void withMulticastBlockedASnapshotIsFollowedByTheStreamByTcp() throws Exception {
    Namespace.drop("");
    publishConfirmed("q.a", "old");
    listen(MulticastMode.AUTO, TopicStream.of("q.>").withSnapshot());
    expect("last old", "end");
    publish("q.a", "new");
    assertTrue(next().startsWith("tcp quotes"));
    expect("new");
  }

  @Test
  void requiringMulticastFailsWhereThereIsNoneAndSaysWhy() throws Exception {
    assertRefused("plain.a", "none of the topics is on a channel");
    Namespace.drop("");
    assertRefused("q.a", "no multicast arrives");
    factory.setMulticastInterface("absent0");
    assertRefused("q.a", "no IPv4 interface 'absent0'");
    assertEquals(0, statistic("consumers"));
  }

  private void assertRefused(String topic, String reason) {
    JMSException refusal =
        assertThrows(
            JMSException.class, () -> listen(MulticastMode.REQUIRE, TopicStream.of(topic)));
    assertTrue(refusal.getMessage().contains(reason), refusal.getMessage());
  }

  @ParameterizedTest
  @ValueSource(strings = {"lo", "127.0.0.1"})
  void theSimplifiedApiTakesAStreamOnANamedInterface(String name) throws Exception {
    factory.setMulticastMode(MulticastMode.REQUIRE);
    factory.setMulticastInterface(name);
    try (JMSContext context = factory.createContext(Ringcast.NO_ACKNOWLEDGE)) {
      var consumer =
          context.createConsumer(TopicStream.of("q.a").withSnapshot().withListener(this));
      publish("q.a", "live");
      Message message = consumer.receive(PATIENCE_S * 1000L);
      assertEquals("live", message.getBody(String.class));
      assertFalse(Ringcast.isLastValue(message));
      assertEquals(List.of("end"), List.copyOf(events));
    }
  }

  @Test
  void whatCameBeforeTheBrokerStoppedCanStillBeRead() throws Exception {
    factory.setMulticastMode(MulticastMode.REQUIRE);
    MessageConsumer consumer = session().createConsumer(TopicStream.of("q.a"));
    Namespace.drop(DATA + " ip daddr 239.255.72.22");
    publishConfirmed("q.a", "repaired");
    broker.stop();
    assertEquals("repaired", text(consumer));
    assertThrows(JMSException.class, () -> text(consumer));
  }
}
