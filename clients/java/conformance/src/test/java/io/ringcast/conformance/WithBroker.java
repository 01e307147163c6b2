package io.ringcast.conformance;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import io.ringcast.jms.RingcastConnectionFactory;
import io.ringcast.jms.testing.Broker;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Timeout;

/**
 * The base of the tests here: a broker for each class, and for each test new names and one started
 * connection. What a test passes to {@link #own} is closed after it.
 */
@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
public abstract class WithBroker {
  /** How long to wait for what must come. Only a failing test waits this long. */
  public static final long PATIENCE_MS = 20_000;

  private static final AtomicInteger NAMES = new AtomicInteger();
  protected static Broker broker;

  private final Deque<AutoCloseable> owned = new ConcurrentLinkedDeque<>();
  protected RingcastConnectionFactory factory;
  protected Connection connection;
  protected Session session;
  protected Queue queue;
  protected Topic topic;

  protected WithBroker() {}

  @BeforeAll
  static void startBroker() throws Exception {
    broker =
        Broker.start(
            Map.of(
                "ringcast.conf",
                "stomp_listen = 127.0.0.1:0\n",
                "queues.conf",
                "open.>\n",
                "topics.conf",
                "open.>\n"));
  }

  @AfterAll
  static void stopBroker() throws Exception {
    broker.close();
  }

  @BeforeEach
  void connect() throws JMSException {
    factory = new RingcastConnectionFactory(broker.url());
    connection = own(factory.createConnection());
    connection.setClientID(newName());
    session = connection.createSession();
    queue = session.createQueue(newName());
    topic = session.createTopic(newName());
    connection.start();
  }

  @AfterEach
  void closeOwned() throws Exception {
    while (!owned.isEmpty()) {
      owned.pop().close();
    }
  }

  protected <T extends AutoCloseable> T own(T resource) {
    owned.push(resource);
    return resource;
  }

  /** A name that the broker allows and that no other test uses. */
  protected static String newName() {
    return "open.n" + NAMES.incrementAndGet();
  }

  /** A session of a started connection of its own, which has no client id. */
  protected Session otherSession(int mode) throws JMSException {
    Connection other = own(factory.createConnection());
    other.start();
    return other.createSession(mode);
  }

  /** Sends persistent text messages, from a session that the test does not otherwise use. */
  protected void send(Destination destination, String... texts) throws JMSException {
    try (Session sending = connection.createSession()) {
      MessageProducer producer = sending.createProducer(destination);
      for (String text : texts) {
        producer.send(sending.createTextMessage(text));
      }
    }
  }

  /** Takes every text that waits in the queue. */
  protected List<String> drain(Queue source) throws JMSException {
    try (Session receiving = connection.createSession()) {
      return drain(receiving.createConsumer(source));
    }
  }

  protected static List<String> drain(MessageConsumer consumer) throws JMSException {
    List<String> texts = new ArrayList<>();
    for (Message message; (message = consumer.receiveNoWait()) != null; ) {
      texts.add(message.getBody(String.class));
    }
    return texts;
  }

  protected static Message next(MessageConsumer consumer) throws JMSException {
    Message message = consumer.receive(PATIENCE_MS);
    assertNotNull(message, "no message came");
    return message;
  }

  protected static <T> T next(BlockingQueue<T> events) throws InterruptedException {
    T event = events.poll(PATIENCE_MS, TimeUnit.MILLISECONDS);
    assertNotNull(event, "nothing came");
    return event;
  }

  protected static <T> T await(Future<T> future) throws Exception {
    return future.get(PATIENCE_MS, TimeUnit.MILLISECONDS);
  }

  /** A message's text and delivery count, as {@code "a#2"}. Its flag must agree with the count. */
  protected static String delivery(Message message) throws JMSException {
    int count = message.getIntProperty("JMSXDeliveryCount");
    assertEquals(count > 1, message.getJMSRedelivered(), "JMSRedelivered at delivery " + count);
    return message.getBody(String.class) + "#" + count;
  }
}
