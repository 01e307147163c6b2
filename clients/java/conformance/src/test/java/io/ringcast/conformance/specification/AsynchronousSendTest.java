package io.ringcast.conformance.specification;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import io.ringcast.conformance.WithBroker;
import jakarta.jms.CompletionListener;
import jakarta.jms.DeliveryMode;
import jakarta.jms.IllegalStateException;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.JMSContext;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Sends with a CompletionListener: thread, order, headers, and what waits for them. */
class AsynchronousSendTest extends WithBroker {
  private final BlockingQueue<Object> events = new LinkedBlockingQueue<>();

  @Test
  void callbacksComeInOrderOfSendingOnAnotherThreadWhateverTheModeAndDestination()
      throws Exception {
    Thread sender = Thread.currentThread();
    CompletionListener listener =
        Calls.completion(sent -> events.add(Thread.currentThread() == sender ? "inline" : sent));
    MessageProducer producer = session.createProducer(null);
    int[] modes = {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT, 22};
    List<Message> messages = new ArrayList<>();
    for (int index = 0; index < 60; index++) {
      Message message = session.createTextMessage("" + index);
      messages.add(message);
      producer.send(index % 2 == 0 ? queue : topic, message, modes[index % 3], 4, 0, listener);
    }
    for (Message message : messages) {
      assertSame(message, next(events));
    }
  }

  @Test
  void theCallbackSeesTheHeadersThatTheSendSet() throws Exception {
    MessageProducer producer = session.createProducer(queue);
    producer.send(session.createTextMessage("a"), 2, 7, 600_000, Calls.completion(events::add));
    Message sent = (Message) next(events);
    Message received = next(session.createConsumer(queue));
    assertEquals(received.getJMSMessageID(), sent.getJMSMessageID());
    assertEquals(received.getJMSTimestamp(), sent.getJMSTimestamp());
    assertEquals(sent.getJMSTimestamp() + 600_000, sent.getJMSExpiration());
    assertEquals(queue, sent.getJMSDestination());
    assertEquals(7, sent.getJMSPriority());
  }

  @Test
  void synchronousAndAsynchronousSendsKeepOneOrder() throws Exception {
    MessageProducer producer = session.createProducer(queue);
    producer.send(session.createTextMessage("a"), Calls.completion(events::add));
    producer.send(session.createTextMessage("b"));
    producer.send(session.createTextMessage("c"), Calls.completion(events::add));
    producer.close();
    assertEquals(List.of("a", "b", "c"), drain(queue));
  }

  @ParameterizedTest
  @ValueSource(strings = {"commit", "rollback", "producer", "session", "connection"})
  void endingACallWaitsForTheCallbackWhichCannotMakeItItself(String name) throws Exception {
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageProducer producer = transacted.createProducer(queue);
    Map<String, Calls.Action> calls =
        Map.of(
            "commit", transacted::commit,
            "rollback", transacted::rollback,
            "producer", producer::close,
            "session", transacted::close,
            "connection", connection::close);
    CompletableFuture<Void> release = new CompletableFuture<>();
    producer.send(
        transacted.createMessage(),
        Calls.completion(
            sent -> {
              events.add(Calls.thrownBy(calls.get(name)));
              await(release);
              events.add("left");
            }));
    assertEquals(IllegalStateException.class, next(events));
    Calls.blocked(() -> events.add(Calls.thrownBy(calls.get(name))));
    release.complete(null);
    assertEquals(List.of("left", Void.class), List.of(next(events), next(events)));
  }

  @Test
  void aCallbackThatThrowsDoesNotStopTheNext() throws Exception {
    MessageProducer producer = session.createProducer(queue);
    producer.send(
        session.createMessage(),
        Calls.completion(
            sent -> {
              throw new ArithmeticException("the test's listener fails on purpose");
            }));
    producer.send(session.createMessage(), Calls.completion(sent -> events.add("second")));
    assertEquals("second", next(events));
  }

  @Test
  void aRefusalReachesOnExceptionInItsTurn() throws Exception {
    broker.run("admin", "create", "queue", queue.getQueueName(), "maxmsgs=1");
    CompletionListener listener =
        Calls.completion(sent -> events.add("sent"), failure -> events.add(failure.getClass()));
    MessageProducer producer = session.createProducer(null);
    producer.send(queue, session.createMessage(), listener);
    producer.send(queue, session.createMessage(), listener);
    producer.send(topic, session.createMessage(), listener);
    producer.close();
    assertEquals(List.of("sent", ResourceAllocationException.class, "sent"), List.copyOf(events));
  }

  @Test
  void aContextsCallbackCannotEndItsContext() throws Exception {
    JMSContext context = own(factory.createContext(JMSContext.SESSION_TRANSACTED));
    List<Calls.Action> calls = List.of(context::commit, context::rollback, context::close);
    CompletionListener listener =
        Calls.completion(sent -> calls.forEach(call -> events.add(Calls.thrownBy(call))));
    context.createProducer().setAsync(listener).send(queue, "a");
    context.commit();
    assertEquals(Collections.nCopies(3, IllegalStateRuntimeException.class), List.copyOf(events));
    assertEquals(List.of("a"), drain(queue));
  }
}
