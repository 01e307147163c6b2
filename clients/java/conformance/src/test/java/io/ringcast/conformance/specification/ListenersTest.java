package io.ringcast.conformance.specification;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;

import io.ringcast.conformance.WithBroker;
import jakarta.jms.Connection;
import jakarta.jms.IllegalStateException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageListener;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Message listeners: their order, their failures, and what stop and close wait for. */
class ListenersTest extends WithBroker {
  private final BlockingQueue<Object> events = new LinkedBlockingQueue<>();

  @ParameterizedTest
  @ValueSource(ints = {Session.AUTO_ACKNOWLEDGE, Session.DUPS_OK_ACKNOWLEDGE})
  void aMessageWhoseListenerThrowsComesAgainAtOnce(int mode) throws Exception {
    send(queue, "a", "b");
    Session listening = connection.createSession(mode);
    listening.createConsumer(queue).setMessageListener(failingOn("a#1"));
    assertEquals(List.of("a#1", "a#2", "b#1"), List.of(next(events), next(events), next(events)));
    listening.close();
    assertEquals(List.of(), drain(queue));
  }

  @Test
  void aTopicsMessageWhoseListenerThrowsComesAgainToo() throws Exception {
    session.createConsumer(topic).setMessageListener(failingOn("a#1"));
    send(topic, "a", "b");
    assertEquals(List.of("a#1", "a#2", "b#1"), List.of(next(events), next(events), next(events)));
  }

  @ParameterizedTest
  @ValueSource(ints = {Session.CLIENT_ACKNOWLEDGE, Session.SESSION_TRANSACTED})
  void whereTheApplicationAcknowledgesAListenerThatThrowsGetsTheNext(int mode) throws Exception {
    send(queue, "a", "b");
    Session listening = connection.createSession(mode);
    listening.createConsumer(queue).setMessageListener(failingOn("a#1"));
    assertEquals(List.of("a#1", "b#1"), List.of(next(events), next(events)));
    listening.close();
    assertEquals(List.of("a", "b"), drain(queue));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 2, 3})
  void aListenerThatRecoversOrRollsBackGetsItsMessageAgain(int mode) throws Exception {
    send(queue, "a", "b");
    Session listening = connection.createSession(mode);
    Calls.Action undo = listening.getTransacted() ? listening::rollback : listening::recover;
    listening
        .createConsumer(queue)
        .setMessageListener(
            Calls.listener(
                message -> {
                  if (delivery(message).equals("a#1")) {
                    undo.run();
                  }
                  events.add(delivery(message));
                }));
    assertEquals(List.of("a#1", "a#2", "b#1"), List.of(next(events), next(events), next(events)));
  }

  @Test
  void aListenerMayCloseItsConsumerAndItsMessageIsStillAcknowledged() throws Exception {
    send(queue, "a", "b");
    MessageConsumer consumer = session.createConsumer(queue);
    consumer.setMessageListener(message -> events.add(Calls.thrownBy(consumer::close)));
    assertEquals(Void.class, next(events));
    session.close();
    assertEquals("b#1", delivery(next(connection.createSession().createConsumer(queue))));
    assertEquals(List.of(), List.copyOf(events));
  }

  @Test
  void aListenerCannotStopOrCloseWhatRunsIt() throws Exception {
    List<Calls.Action> calls = List.of(connection::stop, connection::close, session::close);
    session
        .createConsumer(queue)
        .setMessageListener(message -> calls.forEach(call -> events.add(Calls.thrownBy(call))));
    send(queue, "a");
    for (int call = 0; call < calls.size(); call++) {
      assertEquals(IllegalStateException.class, next(events));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"stop", "consumer", "session", "connection"})
  void stopAndCloseWaitForAListenerWhichKeepsItsSession(String call) throws Exception {
    Queue replies = session.createQueue(newName());
    Connection own = own(factory.createConnection());
    Session listening = own.createSession(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = listening.createConsumer(queue);
    CompletableFuture<Void> release = new CompletableFuture<>();
    consumer.setMessageListener(
        Calls.listener(
            message -> {
              events.add("entered");
              await(release);
              listening.createProducer(replies).send(listening.createTextMessage("reply"));
              listening.commit();
              events.add("left");
            }));
    own.start();
    send(queue, "a");
    assertEquals("entered", next(events));
    Map<String, Calls.Action> calls =
        Map.of(
            "stop", own::stop,
            "consumer", consumer::close,
            "session", listening::close,
            "connection", own::close);
    Calls.blocked(() -> events.add(Calls.thrownBy(calls.get(call))));
    release.complete(null);
    assertEquals(List.of("left", Void.class), List.of(next(events), next(events)));
    own.close();
    assertEquals(List.of("reply"), drain(replies));
    assertEquals(List.of(), drain(queue));
  }

  @Test
  void aSessionRunsOneListenerAtATime() throws Exception {
    AtomicInteger running = new AtomicInteger();
    for (int consumer = 0; consumer < 4; consumer++) {
      session
          .createConsumer(topic)
          .setMessageListener(
              message -> {
                int atOnce = running.incrementAndGet();
                Thread.yield();
                running.decrementAndGet();
                events.add(atOnce);
              });
    }
    send(topic, Collections.nCopies(25, "a").toArray(String[]::new));
    for (int delivery = 0; delivery < 100; delivery++) {
      assertEquals(1, next(events));
    }
  }

  @Test
  void aStoppedConnectionSendsButDoesNotDeliver() throws Exception {
    MessageConsumer receiver = connection.createSession().createConsumer(topic);
    session.createConsumer(topic).setMessageListener(message -> events.add("heard"));
    MessageConsumer witness = otherSession(Session.AUTO_ACKNOWLEDGE).createConsumer(topic);
    connection.stop();
    send(topic, "a");
    next(witness);
    assertNull(receiver.receiveNoWait());
    assertNull(receiver.receive(1));
    assertEquals(List.of(), List.copyOf(events));
    Future<Message> receive = Calls.blocked(receiver::receive);
    connection.start();
    assertEquals("heard", next(events));
    assertEquals("a#1", delivery(await(receive)));
  }

  @Test
  void withItsListenerUnsetAConsumerReceivesAgain() throws Exception {
    MessageConsumer consumer = session.createConsumer(queue);
    MessageListener listener = failingOn("none");
    consumer.setMessageListener(listener);
    assertSame(listener, consumer.getMessageListener());
    send(queue, "a");
    assertEquals("a#1", next(events));
    connection.stop();
    consumer.setMessageListener(null);
    connection.start();
    send(queue, "b");
    assertEquals("b#1", delivery(next(consumer)));
  }

  private MessageListener failingOn(String failing) {
    return Calls.listener(
        message -> {
          events.add(delivery(message));
          if (delivery(message).equals(failing)) {
            throw new ArithmeticException("the test's listener fails on purpose");
          }
        });
  }
}
