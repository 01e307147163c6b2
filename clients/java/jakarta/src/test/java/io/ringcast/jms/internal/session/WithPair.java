package io.ringcast.jms.internal.session;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.ringcast.jms.RingcastConnectionFactory;
import io.ringcast.jms.RingcastQueue;
import io.ringcast.jms.RingcastTopic;
import io.ringcast.jms.testing.Pair;
import io.ringcast.jms.testing.Proxy;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/**
 * For each test a pair of brokers, and a factory that reaches the active one through a proxy. No
 * ExceptionListener may hear anything that the test does not take.
 */
abstract class WithPair {
  /** How a connection comes to be lost. */
  enum Outage {
    /** The active broker is killed, and the standby takes over. */
    FAILOVER,
    /** The connection is cut, and the broker stays. */
    CUT
  }

  final Queue queue = new RingcastQueue("orders");
  final Topic topic = new RingcastTopic("news");
  final BlockingQueue<JMSException> failures = new LinkedBlockingQueue<>();
  Pair pair;
  Proxy proxy;
  RingcastConnectionFactory factory;

  private final List<Connection> opened = new ArrayList<>();

  Map<String, String> files() {
    return Map.of();
  }

  @BeforeEach
  void startPair() throws IOException {
    pair = new Pair(files());
    proxy = new Proxy(pair.active());
    factory = new RingcastConnectionFactory(proxy.url() + "," + pair.standby().url());
  }

  @AfterEach
  void stopPair() throws Exception {
    try {
      for (Connection each : opened) {
        each.close();
      }
    } finally {
      proxy.close();
      pair.close();
    }
    assertEquals(List.of(), List.copyOf(failures));
  }

  void cause(Outage outage) {
    if (outage == Outage.FAILOVER) {
      pair.failOver();
    }
    proxy.mend();
  }

  /** A started connection, which is closed after the test. */
  Connection connect() throws JMSException {
    return connect(factory);
  }

  Connection connect(RingcastConnectionFactory with) throws JMSException {
    Connection made = with.createConnection();
    opened.add(made);
    made.setExceptionListener(failures::add);
    made.start();
    return made;
  }

  /** A session on a connection that does not pass the proxy. */
  Session direct() throws JMSException {
    RingcastConnectionFactory patient = new RingcastConnectionFactory(pair.urls());
    patient.setConnectAttempts(1_000);
    patient.setConnectDelay(20);
    return connect(patient).createSession();
  }

  /** Returns once the session's connection has a line that the broker has answered on. */
  void awaitReconnected(Session session) throws JMSException {
    session.createProducer(queue).close();
  }

  String drain(Destination from) throws JMSException {
    try (MessageConsumer consumer = direct().createConsumer(from)) {
      return WithBroker.drain(consumer);
    }
  }
}
