package io.ringcast.jms.internal.session;

import static io.ringcast.jms.internal.session.WithBroker.blockedIn;
import static io.ringcast.jms.internal.session.WithBroker.failureOf;
import static io.ringcast.jms.internal.session.WithBroker.next;
import static io.ringcast.jms.internal.session.WithBroker.outcome;
import static io.ringcast.jms.internal.session.WithBroker.send;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.RingcastConnectionFactory;
import io.ringcast.jms.testing.Broker;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

/** When a connection tries again, when it gives up, and what calls do meanwhile. */
class ReconnectingTest extends WithPair {
  @Test
  void aBrokerThatAcceptsAndNeverAnswersDoesNotHoldUpTheOther() throws Exception {
    try (Broker frozen = Broker.start()) {
      frozen.freeze();
      factory.setUrl(proxy.url() + "," + frozen.url());
      factory.setReconnectTimeout(0);
      Session session = connect().createSession();
      proxy.cut();
      send(session, queue, "a");
    }
    assertEquals("a", drain(queue));
  }

  @Test
  void oneBrokerListedTwiceIsReconnectedToAfterAnOrderlyStop() throws Exception {
    pair.standby().kill();
    factory.setUrl(pair.active().url() + "," + pair.active().url());
    Session session = connect().createSession();
    MessageConsumer consumer = session.createConsumer(queue);
    pair.active().stop();
    pair.active().restart();
    send(session, queue, "a");
    assertEquals("a", WithBroker.drain(consumer));
  }

  @Test
  void itGivesUpAtTheBrokersTimeoutAndACommitsOutcomeIsThenUnknown() throws Exception {
    try (Broker alone = Broker.start(Map.of("ringcast.conf", "ft_reconnect_timeout = 1\n"))) {
      factory.setUrl(alone.url() + "," + alone.url());
      Connection connection = connect();
      MessageConsumer consumer = connection.createSession().createConsumer(queue);
      Session sending = connection.createSession();
      MessageProducer producer = sending.createProducer(queue);
      Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
      send(transacted, queue, "a");
      alone.freeze();
      Future<Object> committed = blockedIn(() -> outcome(transacted::commit));
      List<Future<?>> calls =
          List.of(
              blockedIn(consumer::receive),
              blockedIn(connection.createSession()::createTemporaryQueue),
              blockedIn(
                  () -> {
                    producer.send(sending.createMessage());
                    return null;
                  }));
      alone.kill();
      assertTrue(next(failures).getMessage().contains("gave up reconnecting"));
      for (Future<?> call : calls) {
        assertEquals("connection_lost", failureOf(JMSException.class, call).getErrorCode());
      }
      assertEquals(JMSException.class, committed.get().getClass());
      assertTrue(committed.get().toString().contains("unknown"));
      assertThrows(JMSException.class, connection::createSession);
    }
  }

  @Test
  void theFactoryCanLimitTheAttemptsOrAllowNone() throws Exception {
    factory.setReconnectAttempts(0);
    connect();
    proxy.cut();
    assertTrue(next(failures).getMessage().startsWith("lost the connection to"));
    factory.setReconnectAttempts(3);
    factory.setReconnectDelay(100);
    factory.setReconnectTimeout(50);
    connect();
    proxy.loseRequests();
    proxy.cut();
    Matcher spent = Pattern.compile("after (\\d+) ms").matcher(next(failures).getMessage());
    assertTrue(spent.find());
    long spentMs = Long.parseLong(spent.group(1));
    assertTrue(spentMs >= 300 && spentMs < 60_000, "by the factory's limit: " + spentMs);
  }

  @Test
  void anAdministratorsDisconnectIsFinal() throws Exception {
    long id =
        Long.parseUnsignedLong(
            connect().createSession().createTemporaryQueue().getQueueName().split("\\.")[1], 16);
    pair.active().run("admin", "delete", "connection", Long.toUnsignedString(id));
    assertEquals("disconnected_by_admin", next(failures).getErrorCode());
  }

  @Test
  void duringAnOutageReceivesEndOnTimeAndCloseWakesEveryCall() throws Exception {
    Connection connection = connect(new RingcastConnectionFactory(pair.urls()));
    MessageConsumer consumer = connection.createSession().createConsumer(topic);
    Session sending = connection.createSession();
    MessageProducer producer = sending.createProducer(queue);
    Session listening = connection.createSession();
    BlockingQueue<Object> events = new LinkedBlockingQueue<>();
    listening
        .createConsumer(queue)
        .setMessageListener(
            message -> {
              pair.standby().kill();
              pair.active().kill();
              events.add("killed");
              events.add(outcome(listening::createTemporaryQueue));
            });
    producer.send(sending.createMessage(), DeliveryMode.NON_PERSISTENT, 4, 0);
    assertEquals("killed", next(events));
    assertNull(consumer.receive(10));
    Future<Message> received = blockedIn(consumer::receive);
    Future<Object> sent = blockedIn(() -> outcome(() -> producer.send(sending.createMessage())));
    connection.close();
    assertNull(received.get());
    assertInstanceOf(IllegalStateException.class, sent.get());
    assertInstanceOf(IllegalStateException.class, next(events));
  }
}
