package io.ringcast.jms.internal.session;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.Ringcast;
import io.ringcast.jms.RingcastQueue;
import io.ringcast.jms.RingcastTopic;
import jakarta.jms.CompletionListener;
import jakarta.jms.DeliveryMode;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.Test;

/** What a send sets, what it refuses, and asynchronous sends. */
class SendingTest extends WithBroker {
  @Override
  Map<String, String> files() {
    return Map.of(
        "ringcast.conf",
        "flow_control = enabled\nmax_client_msg_size = 100KB\n",
        "queues.conf",
        "*\nsmall maxmsgs=1\npaused flowControl=1KB\n");
  }

  /** Hands each outcome to a function: the message, and the exception or null. */
  private static CompletionListener listener(BiConsumer<Message, Exception> onOutcome) {
    return new CompletionListener() {
      @Override
      public void onCompletion(Message message) {
        onOutcome.accept(message, null);
      }

      @Override
      public void onException(Message message, Exception exception) {
        onOutcome.accept(message, exception);
      }
    };
  }

  @Test
  void aSendSetsTheHeadersOnItsMessageEvenAForeignOne() throws JMSException {
    MessageConsumer consumer = session.createConsumer(queue);
    MessageProducer producer = session.createProducer(queue);
    TextMessage hidden = session.createTextMessage("a");
    Message foreign =
        (Message)
            Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {TextMessage.class},
                (proxy, method, arguments) -> method.invoke(hidden, arguments));
    for (Message sent : List.of(session.createTextMessage("a"), foreign)) {
      producer.send(sent, Ringcast.RELIABLE_DELIVERY, 7, 60_000);
      Message received = next(consumer);
      assertTrue(sent.getJMSMessageID().startsWith("ID:"));
      for (Message each : List.of(sent, received)) {
        assertEquals(queue, each.getJMSDestination());
        assertEquals(Ringcast.RELIABLE_DELIVERY, each.getJMSDeliveryMode());
        assertEquals(7, each.getJMSPriority());
        assertEquals(sent.getJMSMessageID(), each.getJMSMessageID());
        assertEquals(sent.getJMSTimestamp() + 60_000, each.getJMSExpiration());
        assertEquals(sent.getJMSTimestamp(), each.getJMSDeliveryTime());
      }
    }
    producer.setDisableMessageID(true);
    producer.setDisableMessageTimestamp(true);
    producer.setTimeToLive(Long.MAX_VALUE);
    producer.send(session.createMessage());
    Message bare = next(consumer);
    assertNull(bare.getJMSMessageID());
    assertEquals(0, bare.getJMSTimestamp());
  }

  @Test
  void badArgumentsGetTheSpecifiedExceptions() throws JMSException {
    MessageProducer bound = session.createProducer(queue);
    MessageProducer unbound = session.createProducer(null);
    Message message = session.createMessage();
    assertThrows(UnsupportedOperationException.class, () -> bound.send(queue, message));
    assertThrows(UnsupportedOperationException.class, () -> unbound.send(message));
    assertThrows(InvalidDestinationException.class, () -> unbound.send(null, message));
    assertThrows(
        InvalidDestinationException.class, () -> unbound.send(new RingcastTopic("a.*"), message));
    assertThrows(
        InvalidDestinationException.class,
        () -> unbound.send(new RingcastQueue("not.allowed"), message));
    assertThrows(
        InvalidDestinationException.class,
        () -> session.createProducer(new RingcastQueue("not.allowed")));
    assertThrows(InvalidDestinationException.class, () -> session.createConsumer(null));
    assertThrows(InvalidDestinationException.class, () -> session.createQueue("a..b"));
    assertThrows(MessageFormatException.class, () -> bound.send(null));
    assertThrows(
        IllegalArgumentException.class, () -> bound.send(message, (CompletionListener) null));
    assertThrows(JMSException.class, () -> bound.send(message, 3, 4, 0));
    assertThrows(JMSException.class, () -> bound.setPriority(10));
    assertThrows(JMSException.class, () -> bound.setDeliveryDelay(-1));
    send(queue, "still works");
    assertEquals("still works", drain(queue));
  }

  @Test
  void aBodyOverTheLimitIsRefusedUnlessCompressionMakesItFit() throws JMSException {
    String text = "x".repeat(200_000);
    MessageProducer producer = session.createProducer(queue);
    producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
    assertThrows(
        ResourceAllocationException.class, () -> producer.send(session.createTextMessage(text)));
    factory.setCompression(true);
    Session compressing = connect(null).createSession();
    send(compressing, queue, text);
    assertEquals(text, drain(queue));
    Message plain = compressing.createTextMessage(text);
    plain.setBooleanProperty("JMS_TIBCO_COMPRESS", false);
    assertThrows(
        ResourceAllocationException.class, () -> compressing.createProducer(queue).send(plain));
  }

  @Test
  void completionsComeInOrderOnAnotherThreadBeforeTheCloseReturns() throws JMSException {
    List<String> outcomes = new ArrayList<>();
    Thread caller = Thread.currentThread();
    CompletionListener record =
        listener(
            (message, failure) ->
                outcomes.add(
                    Thread.currentThread() == caller
                        ? "the caller's thread"
                        : failure == null
                            ? describe(message)
                            : failure.getClass().getSimpleName()));
    Queue small = session.createQueue("small");
    send(small, "fills it");
    MessageProducer producer = session.createProducer(null);
    int[] modes = {
      DeliveryMode.PERSISTENT, Ringcast.RELIABLE_DELIVERY, DeliveryMode.NON_PERSISTENT
    };
    List<String> expected = new ArrayList<>();
    for (int index = 0; index < 600; index++) {
      boolean isRefused = index % 100 == 0 && index % 3 != 1;
      producer.send(
          isRefused ? small : queue,
          session.createTextMessage("" + index),
          modes[index % 3],
          4,
          0,
          record);
      expected.add(isRefused ? "ResourceAllocationException" : "" + index);
    }
    producer.close();
    assertEquals(expected, outcomes);
  }

  @Test
  void aCommitWaitsForACompletionListenerWhichMayNotCommitOrClose() throws Exception {
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageProducer producer = transacted.createProducer(queue);
    List<Unchecked.Action> actions =
        List.of(
            transacted::commit,
            transacted::rollback,
            producer::close,
            transacted::close,
            connection::close);
    CompletableFuture<Void> released = new CompletableFuture<>();
    List<Object> outcomes = new ArrayList<>();
    producer.send(
        transacted.createTextMessage("a"),
        listener(
            (message, failure) -> {
              released.join();
              actions.forEach(action -> outcomes.add(outcome(action).getClass()));
            }));
    Future<Object> committed = blockedIn(() -> outcome(transacted::commit));
    assertEquals("", drain(queue));
    released.complete(null);
    assertEquals("it returned", committed.get());
    assertEquals(Collections.nCopies(5, IllegalStateException.class), outcomes);
    assertEquals("a", drain(queue));
  }

  @Test
  void aPausedProducerResumesAsItsOwnConnectionConsumes() throws Exception {
    Queue paused = session.createQueue("paused");
    Session sending = connection.createSession();
    MessageProducer producer = sending.createProducer(paused);
    producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
    Callable<Object> flood =
        () -> {
          for (int index = 0; index < 80; index++) {
            producer.send(sending.createTextMessage(index + " ".repeat(50_000)));
          }
          return "sent";
        };
    Future<Object> first = blockedIn(flood);
    try (MessageConsumer consumer = session.createConsumer(paused)) {
      for (int index = 0; index < 80; index++) {
        assertEquals("" + index, describe(next(consumer)).strip());
      }
    }
    assertEquals("sent", first.get());
    Future<Object> second = blockedIn(flood);
    sending.close();
    failureOf(IllegalStateException.class, second);
  }

  @Test
  void oneSessionSendsToMoreTopicsThanItHasAliases() throws JMSException {
    MessageConsumer first = session.createConsumer(session.createTopic("many.1"));
    MessageConsumer last = session.createConsumer(session.createTopic("many.65540"));
    MessageProducer producer = session.createProducer(null);
    producer.setDeliveryMode(Ringcast.RELIABLE_DELIVERY);
    for (int index = 0; index <= 65_540; index++) {
      producer.send(new RingcastTopic("many." + index), session.createTextMessage("" + index));
    }
    producer.send(new RingcastTopic("many.1"), session.createTextMessage("again"));
    assertEquals("1 again", describe(next(first)) + " " + describe(next(first)));
    assertEquals("65540", drain(last));
  }
}
