package io.ringcast.jms.internal.session;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;

import io.ringcast.jms.Ringcast;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** MessageListeners, and what stop and close owe them. */
class ListenerTest extends WithBroker {
  @Override
  Map<String, String> files() {
    return Map.of("queues.conf", ">\nfetched prefetch=none\n");
  }

  @Test
  void aSessionsListenersShareOneThreadAndKeepEachOrder() throws Exception {
    Session listening = connection.createSession();
    Set<Thread> threads = ConcurrentHashMap.newKeySet();
    Map<Destination, BlockingQueue<String>> heard = new HashMap<>();
    for (Destination from : List.of(queue, topic, session.createQueue("fetched"))) {
      BlockingQueue<String> texts = new LinkedBlockingQueue<>();
      heard.put(from, texts);
      listening
          .createConsumer(from)
          .setMessageListener(
              message -> {
                threads.add(Thread.currentThread());
                texts.add(describe(message));
              });
    }
    for (var entry : heard.entrySet()) {
      send(
          entry.getKey(),
          IntStream.range(0, 100).mapToObj(Integer::toString).toArray(String[]::new));
      for (int index = 0; index < 100; index++) {
        assertEquals("" + index, next(entry.getValue()));
      }
    }
    assertEquals(1, threads.size());
  }

  @Test
  void aListenerThatThrowsGetsItsMessageAgainOnlyInAnAutomaticMode() throws Exception {
    var expectations =
        Map.of(
            Session.AUTO_ACKNOWLEDGE,
            "a a#2 b",
            Session.DUPS_OK_ACKNOWLEDGE,
            "a a#2 b",
            Session.CLIENT_ACKNOWLEDGE,
            "a b",
            Ringcast.NO_ACKNOWLEDGE,
            "a b");
    for (var expected : expectations.entrySet()) {
      for (Destination from : List.of(session.createTemporaryQueue(), topic)) {
        try (Session listening = connection.createSession(expected.getKey())) {
          BlockingQueue<String> heard = new LinkedBlockingQueue<>();
          MessageConsumer consumer = listening.createConsumer(from);
          send(from, "a", "b");
          consumer.setMessageListener(
              message -> {
                heard.add(describe(message));
                if (describe(message).equals("a")) {
                  throw new ArithmeticException("thrown by the test");
                }
              });
          for (String text : expected.getValue().split(" ")) {
            assertEquals(text, next(heard));
          }
        }
      }
    }
  }

  @Test
  void aListenerThatIsSetWhileStoppedRunsAfterEachStart() throws Exception {
    try (Connection stopped = factory.createConnection()) {
      BlockingQueue<String> heard = new LinkedBlockingQueue<>();
      stopped
          .createSession()
          .createConsumer(queue)
          .setMessageListener(message -> heard.add(describe(message)));
      for (int round = 0; round < 20; round++) {
        send(queue, "" + round);
        assertNull(heard.poll());
        stopped.start();
        assertEquals("" + round, next(heard));
        stopped.stop();
      }
    }
  }

  @Test
  void recoverInAListenerRepeatsItsMessage() throws Exception {
    send(queue, "a", "b");
    BlockingQueue<String> heard = new LinkedBlockingQueue<>();
    session
        .createConsumer(queue)
        .setMessageListener(
            message -> {
              heard.add(describe(message));
              if (describe(message).equals("a")) {
                Unchecked.run(session::recover);
              }
            });
    assertEquals(List.of("a", "a#2", "b"), List.of(next(heard), next(heard), next(heard)));
  }

  @Test
  void aListenerMayCloseItsConsumerButNotItsSessionOrConnection() throws Exception {
    send(queue, "a", "b");
    Session listening = connection.createSession();
    MessageConsumer consumer = listening.createConsumer(queue);
    BlockingQueue<Object> outcomes = new LinkedBlockingQueue<>();
    List<Unchecked.Action> actions =
        List.of(
            connection::stop,
            connection::close,
            listening::close,
            consumer::receiveNoWait,
            consumer::close);
    consumer.setMessageListener(
        message -> actions.forEach(action -> outcomes.add(outcome(action))));
    for (int refused = 0; refused < 4; refused++) {
      assertInstanceOf(IllegalStateException.class, next(outcomes));
    }
    assertEquals("it returned", next(outcomes));
    listening.close();
    assertEquals("b", drain(queue));
  }

  @Test
  void stopAndEachCloseWaitForAListenerThatCanStillSend() throws Exception {
    for (int which = 0; which < 4; which++) {
      Connection own = connect(null);
      Session listening = own.createSession();
      MessageConsumer consumer = listening.createConsumer(queue);
      CompletableFuture<Void> entered = new CompletableFuture<>();
      CompletableFuture<Void> released = new CompletableFuture<>();
      consumer.setMessageListener(
          message -> {
            entered.complete(null);
            released.join();
            Unchecked.run(() -> send(listening, queue, "reply"));
          });
      send(queue, "request");
      entered.join();
      Unchecked.Action ending =
          List.<Unchecked.Action>of(own::stop, own::close, listening::close, consumer::close)
              .get(which);
      Future<Object> ended = blockedIn(() -> outcome(ending));
      released.complete(null);
      assertEquals("it returned", ended.get());
      own.close();
      assertEquals("reply", drain(queue));
    }
  }

  @Test
  void aCancelledListenerIsReportedToTheExceptionListener() throws Exception {
    BlockingQueue<JMSException> failures = new LinkedBlockingQueue<>();
    connection.setExceptionListener(failures::add);
    broker.run("admin", "create", "queue", "doomed");
    Queue doomed = session.createQueue("doomed");
    session.createConsumer(doomed).setMessageListener(message -> {});
    Future<Message> received =
        blockedIn(connection.createSession().createConsumer(doomed)::receive);
    broker.run("admin", "delete", "queue", "doomed");
    assertInstanceOf(InvalidDestinationException.class, next(failures));
    failureOf(InvalidDestinationException.class, received);
  }
}
