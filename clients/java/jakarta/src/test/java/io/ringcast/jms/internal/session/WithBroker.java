package io.ringcast.jms.internal.session;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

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
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.TestInstance;

/** One broker for a class of tests, and for each test a queue, a topic and a started connection. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class WithBroker {
  /** Bounds a wait for what must come, so that a failure is not a hang. */
  static final long PATIENCE_MS = 30_000;

  Broker broker;
  RingcastConnectionFactory factory;
  Connection connection;

  /** In AUTO_ACKNOWLEDGE. */
  Session session;

  Queue queue;
  Topic topic;

  private final List<Connection> opened = new ArrayList<>();

  Map<String, String> files() throws Exception {
    return Map.of();
  }

  @BeforeAll
  void startBroker() throws Exception {
    broker = Broker.start(files());
  }

  @AfterAll
  void stopBroker() {
    broker.close();
  }

  @BeforeEach
  void open(TestInfo test) throws JMSException {
    factory = newFactory();
    connection = connect(null);
    session = connection.createSession();
    queue = session.createQueue(test.getTestMethod().orElseThrow().getName());
    topic = session.createTopic(queue.getQueueName());
  }

  RingcastConnectionFactory newFactory() {
    return new RingcastConnectionFactory(broker.url());
  }

  @AfterEach
  void closeAll() throws JMSException {
    for (Connection each : opened) {
      each.close();
    }
    opened.clear();
  }

  /** A started connection, which is closed after the test. */
  Connection connect(String clientId) throws JMSException {
    Connection made = factory.createConnection();
    opened.add(made);
    if (clientId != null) {
      made.setClientID(clientId);
    }
    made.start();
    return made;
  }

  void send(Destination to, String... texts) throws JMSException {
    send(session, to, texts);
  }

  static void send(Session by, Destination to, String... texts) throws JMSException {
    try (MessageProducer producer = by.createProducer(to)) {
      for (String text : texts) {
        producer.send(by.createTextMessage(text));
      }
    }
  }

  static Message next(MessageConsumer consumer) throws JMSException {
    Message message = consumer.receive(PATIENCE_MS);
    assertNotNull(message, "no message came");
    return message;
  }

  static <T> T next(BlockingQueue<T> events) throws InterruptedException {
    T event = events.poll(PATIENCE_MS, TimeUnit.MILLISECONDS);
    assertNotNull(event, "nothing happened");
    return event;
  }

  /** The text, and for a redelivery `#` and the delivery count. */
  static String describe(Message message) {
    return Unchecked.get(
        () ->
            message.getBody(String.class)
                + (message.getJMSRedelivered()
                    ? "#" + message.getIntProperty("JMSXDeliveryCount")
                    : ""));
  }

  /** All that the broker has for the consumer now, described and joined by spaces. */
  static String drain(MessageConsumer consumer) throws JMSException {
    List<String> all = new ArrayList<>();
    for (Message message; (message = consumer.receiveNoWait()) != null; ) {
      all.add(describe(message));
    }
    return String.join(" ", all);
  }

  String drain(Destination from) throws JMSException {
    try (MessageConsumer consumer = session.createConsumer(from)) {
      return drain(consumer);
    }
  }

  /** What an action threw, or a string if it threw nothing. */
  static Object outcome(Unchecked.Action action) {
    try {
      action.run();
      return "it returned";
    } catch (JMSException | RuntimeException thrown) {
      return thrown;
    }
  }

  /** Starts a call on another thread, and returns once that is waiting in it. */
  static <T> Future<T> blockedIn(Callable<T> call) {
    FutureTask<T> task = new FutureTask<>(call);
    Thread thread = new Thread(task);
    thread.setDaemon(true);
    thread.start();
    while (thread.getState() != Thread.State.WAITING
        && thread.getState() != Thread.State.TIMED_WAITING) {
      assertFalse(task.isDone(), "the call did not wait");
      Thread.yield();
    }
    return task;
  }

  static <T extends Throwable> T failureOf(Class<T> type, Future<?> call) {
    return assertInstanceOf(type, assertThrows(ExecutionException.class, call::get).getCause());
  }
}
