package io.ringcast.jms.internal.session;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.RingcastConnectionFactory;
import io.ringcast.jms.testing.Broker;
import jakarta.jms.Connection;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A broker that freezes, dies, or is not a broker: no call may hang. */
class FailureTest extends WithBroker {
  @AfterEach
  void thaw() {
    broker.thaw();
  }

  @Test
  void receivesEndByTheClientsClockAndCloseWakesOneOnAFrozenBroker() throws Exception {
    MessageConsumer consumer = session.createConsumer(queue);
    Session sending = connection.createSession();
    MessageProducer producer = sending.createProducer(topic);
    BlockingQueue<JMSException> failures = new LinkedBlockingQueue<>();
    connection.setExceptionListener(failures::add);
    broker.freeze();
    Future<Object> sent =
        blockedIn(
            () -> outcome(() -> producer.send(sending.createTextMessage("x".repeat(4 << 20)))));
    assertNull(consumer.receive(10));
    assertNull(consumer.receiveNoWait());
    Future<Message> received = blockedIn(consumer::receive);
    connection.close();
    assertNull(received.get());
    assertInstanceOf(IllegalStateException.class, sent.get());
    assertNull(failures.poll(), "all this ended before the heartbeat timeout");
  }

  @Test
  void silenceFailsEveryWaitingCall() throws Exception {
    try (Broker watched = Broker.start(Map.of("ringcast.conf", "server_heartbeat_client = 0.5\n"));
        Connection silent = new RingcastConnectionFactory(watched.url()).createConnection()) {
      MessageConsumer consumer = silent.createSession().createConsumer(queue);
      Session sending = silent.createSession();
      MessageProducer producer = sending.createProducer(queue);
      watched.freeze();
      List<Future<?>> calls =
          List.of(
              blockedIn(consumer::receive),
              blockedIn(silent.createSession()::createTemporaryQueue),
              blockedIn(
                  () -> {
                    producer.send(sending.createMessage());
                    return null;
                  }));
      calls.forEach(
          call ->
              assertEquals(
                  "heartbeat_timeout", failureOf(JMSException.class, call).getErrorCode()));
    }
  }

  @Test
  void aKilledBrokerIsReportedAndACommitsOutcomeIsToldTruly() throws Exception {
    BlockingQueue<Object> events = new LinkedBlockingQueue<>();
    connection.setExceptionListener(failure -> events.add(failure.getErrorCode()));
    Connection closing = connect(null);
    CompletableFuture<Object> closed = new CompletableFuture<>();
    closing.setExceptionListener(failure -> closed.complete(outcome(closing::close)));
    Session committing = connection.createSession(Session.SESSION_TRANSACTED);
    Session late = connection.createSession(Session.SESSION_TRANSACTED);
    send(committing, queue, "a");
    send(late, queue, "b");
    broker.freeze();
    Future<Object> committed = blockedIn(() -> outcome(committing::commit));
    broker.restart();

    assertEquals("connection_lost", next(events));
    assertEquals("it returned", closed.get());
    assertEquals(JMSException.class, committed.get().getClass());
    assertTrue(committed.get().toString().contains("unknown"));
    assertThrows(TransactionRolledBackException.class, late::commit);
    assertThrows(JMSException.class, connection::createSession);
    assertThrows(JMSException.class, () -> send(queue, "c"));
  }

  @Test
  void aFailureToConnectHasTheCauseOfEachUrl() throws Exception {
    InetAddress loopback = InetAddress.getLoopbackAddress();
    try (ServerSocket first = new ServerSocket(0, 8, loopback);
        ServerSocket second = new ServerSocket(0, 8, loopback)) {
      String firstUrl = "tcp://127.0.0.1:" + first.getLocalPort();
      String secondUrl = "tcp://127.0.0.1:" + second.getLocalPort();
      factory.setUrl(firstUrl + "," + secondUrl);
      factory.setConnectAttempts(1);
      factory.setConnectTimeout(50);
      JMSException failure = assertThrows(JMSException.class, factory::createConnection);
      assertTrue(failure.getMessage().contains(secondUrl + ": "));
      assertEquals(1, failure.getSuppressed().length);
      assertTrue(failure.getSuppressed()[0].getMessage().contains(firstUrl + ": "));
    }
  }

  @Test
  void aPeerThatIsSilentOrNoBrokerIsPassedOver() throws Exception {
    try (ServerSocket peer = new ServerSocket(0, 8, InetAddress.getLoopbackAddress())) {
      String url = "tcp://127.0.0.1:" + peer.getLocalPort();
      factory.setUrl(url);
      factory.setConnectAttempts(1);
      for (String answer : List.of("HTTP/1.1 400 Bad Request\r\n\r\n", "\1\0\0\u0081x")) {
        FutureTask<Connection> connecting = new FutureTask<>(factory::createConnection);
        new Thread(connecting).start();
        try (Socket socket = peer.accept()) {
          socket.getOutputStream().write(answer.getBytes(StandardCharsets.ISO_8859_1));
          assertTrue(
              failureOf(JMSException.class, connecting)
                  .getMessage()
                  .contains("not a Ringcast broker"));
        }
      }
      factory.setConnectTimeout(300);
      assertTrue(
          assertThrows(JMSException.class, factory::createConnection)
              .getMessage()
              .contains("no answer within 300 ms"));
      factory.setUrl(url + "," + broker.url());
      factory.setConnectAttempts(50);
      assertEquals("second", connect("second").getClientID());
    }
  }
}
