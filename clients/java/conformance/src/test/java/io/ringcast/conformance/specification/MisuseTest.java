package io.ringcast.conformance.specification;

import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.ringcast.conformance.WithBroker;
import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageProducer;
import jakarta.jms.QueueConnection;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Illegal arguments and calls at the wrong time get the exception that the API names. */
class MisuseTest extends WithBroker {
  private static void assertAllThrow(Class<? extends Throwable> expected, Executable... calls) {
    assertAll(
        IntStream.range(0, calls.length)
            .mapToObj(index -> () -> assertThrows(expected, calls[index], "call " + index)));
  }

  @Test
  void aNullDestinationIsInvalid() throws Exception {
    Message message = session.createMessage();
    assertAllThrow(
        InvalidDestinationException.class,
        () -> session.createConsumer(null),
        () -> session.createConsumer(null, "a = 1", true),
        () -> session.createBrowser(null),
        () -> session.createDurableSubscriber(null, "name"),
        () -> session.createDurableConsumer(null, "name"),
        () -> session.createSharedConsumer(null, "name"),
        () -> session.createSharedDurableConsumer(null, "name"),
        () -> session.createProducer(null).send(null, message),
        () -> session.createProducer(null).send(null, message, Calls.completion(sent -> {})),
        () -> session.unsubscribe("never made"),
        () -> session.unsubscribe(null));
  }

  @Test
  void aDestinationThatTheBrokerLacksIsInvalid() {
    assertAllThrow(
        InvalidDestinationException.class,
        () -> session.createProducer(session.createQueue("absent")).send(session.createMessage()),
        () -> session.createProducer(session.createTopic("absent")).send(session.createMessage()),
        () -> session.createConsumer(session.createQueue("absent")),
        () -> session.createBrowser(session.createQueue("absent")).getEnumeration(),
        () -> session.createConsumer(session.createQueue("open.*")),
        () -> session.createProducer(session.createTopic("open.>")).send(session.createMessage()));
  }

  @Test
  void aBadSelectorFailsAtOnce() {
    assertAllThrow(
        InvalidSelectorException.class,
        () -> session.createConsumer(queue, "=TEST 'test'"),
        () -> session.createConsumer(topic, "a =", true),
        () -> session.createBrowser(queue, "a ="),
        () -> session.createDurableConsumer(topic, "name", "a =", false),
        () -> session.createSharedConsumer(topic, "name", "a ="),
        () -> session.createSharedDurableConsumer(topic, "name", "a ="));
  }

  @Test
  void anEmptySelectorIsNone() throws Exception {
    assertNull(session.createConsumer(queue, "").getMessageSelector());
    assertNull(session.createConsumer(queue, null).getMessageSelector());
    assertNull(session.createBrowser(queue, "").getMessageSelector());
    assertEquals("a = 1", session.createBrowser(queue, "a = 1").getMessageSelector());
  }

  @Test
  void aDestinationIsGivenToTheProducerOrToTheSendButNotBoth() throws Exception {
    Message message = session.createMessage();
    CompletionListener listener = Calls.completion(sent -> {});
    MessageProducer bound = session.createProducer(queue);
    MessageProducer unbound = session.createProducer(null);
    assertNull(unbound.getDestination());
    assertAllThrow(
        UnsupportedOperationException.class,
        () -> bound.send(queue, message),
        () -> bound.send(queue, message, 1, 4, 0),
        () -> bound.send(queue, message, listener),
        () -> bound.send(queue, message, 1, 4, 0, listener),
        () -> unbound.send(message),
        () -> unbound.send(message, 1, 4, 0),
        () -> unbound.send(message, listener),
        () -> unbound.send(message, 1, 4, 0, listener));
  }

  @Test
  void badArgumentsOfASendAreRefusedAndSendNothing() throws Exception {
    Message message = session.createTextMessage("a");
    MessageProducer producer = session.createProducer(queue);
    assertAllThrow(
        JMSException.class,
        () -> producer.setPriority(-1),
        () -> producer.setPriority(10),
        () -> producer.setDeliveryMode(-1),
        () -> producer.send(message, -1, 4, 0),
        () -> producer.send(message, DeliveryMode.PERSISTENT, 10, 0),
        () -> producer.send(message, DeliveryMode.PERSISTENT, -1, 0, Calls.completion(sent -> {})));
    assertAllThrow(
        MessageFormatException.class,
        () -> producer.send(null),
        () -> producer.send(null, Calls.completion(sent -> {})));
    assertAllThrow(
        IllegalArgumentException.class,
        () -> producer.send(message, (CompletionListener) null),
        () -> producer.send(message, 1, 4, 0, null),
        () -> session.createProducer(null).send(queue, message, null));
    assertEquals(List.of(), drain(queue));
  }

  @Test
  void aSessionsModeIsCheckedAndDecidesWhatItAllows() throws Exception {
    assertAllThrow(
        JMSException.class,
        () -> connection.createSession(-1),
        () -> connection.createSession(false, 99),
        () -> connection.createSession(false, Session.SESSION_TRANSACTED));
    Session transacted = connection.createSession(true, 99);
    assertEquals(Session.SESSION_TRANSACTED, transacted.getAcknowledgeMode());
    assertAllThrow(
        IllegalStateException.class, session::commit, session::rollback, transacted::recover);
  }

  @Test
  void aQueueSessionRefusesTopicsAndATopicSessionQueues() throws Exception {
    QueueConnection queueConnection = own(factory.createQueueConnection());
    queueConnection.setClientID(newName());
    Session queues = queueConnection.createQueueSession(false, Session.AUTO_ACKNOWLEDGE);
    Session topics =
        own(factory.createTopicConnection()).createTopicSession(false, Session.AUTO_ACKNOWLEDGE);
    assertAllThrow(
        IllegalStateException.class,
        () -> queueConnection.createDurableConnectionConsumer(topic, "name", null, null, 1),
        () -> queueConnection.createSharedConnectionConsumer(topic, "name", null, null, 1),
        () -> queueConnection.createSharedDurableConnectionConsumer(topic, "name", null, null, 1),
        () -> queues.createDurableSubscriber(topic, "name"),
        () -> queues.createDurableConsumer(topic, "name"),
        () -> queues.createSharedConsumer(topic, "name"),
        () -> queues.createSharedDurableConsumer(topic, "name"),
        () -> queues.createTemporaryTopic(),
        () -> queues.createTopic("open.a"),
        () -> queues.unsubscribe("name"),
        () -> topics.createBrowser(queue),
        () -> topics.createQueue("open.a"),
        () -> topics.createTemporaryQueue());
  }

  @Test
  void aClientIdIsSetFirstAndOnce() throws Exception {
    Connection named = own(factory.createConnection());
    named.setClientID(newName());
    Connection used = own(factory.createConnection());
    used.createSession();
    Connection started = own(factory.createConnection());
    started.start();
    assertAllThrow(
        IllegalStateException.class,
        () -> named.setClientID(newName()),
        () -> used.setClientID(newName()),
        () -> started.setClientID(newName()));
  }

  @Test
  void aClientIdIsRefusedWhileTakenAndFreeOnceItsConnectionHasClosed() throws Exception {
    String id = connection.getClientID();
    Connection second = own(factory.createConnection());
    assertNull(second.getClientID());
    assertAllThrow(
        InvalidClientIDException.class,
        () -> second.setClientID(id),
        () -> second.setClientID(""),
        () -> second.setClientID(null));
    connection.close();
    second.setClientID(id);
    second.close();
    for (int round = 0; round < 20; round++) {
      try (Connection next = factory.createConnection()) {
        next.setClientID(id);
        assertEquals(id, next.getClientID());
      }
    }
  }

  @Test
  void aTemporaryDestinationIsItsConnectionsAndIsDeletedOnlyWhenUnused() throws Exception {
    TemporaryQueue temporaryQueue = session.createTemporaryQueue();
    TemporaryTopic temporaryTopic = session.createTemporaryTopic();
    Session other = otherSession(Session.AUTO_ACKNOWLEDGE);
    MessageConsumer receiver = session.createConsumer(temporaryQueue);
    MessageConsumer subscriber = session.createConsumer(temporaryTopic);
    assertAllThrow(
        JMSException.class,
        () -> other.createConsumer(temporaryQueue),
        () -> other.createConsumer(temporaryTopic),
        temporaryQueue::delete,
        temporaryTopic::delete);
    receiver.close();
    subscriber.close();
    temporaryQueue.delete();
    temporaryTopic.delete();
    assertAllThrow(
        InvalidDestinationException.class,
        () -> other.createProducer(temporaryQueue).send(other.createMessage()),
        () -> session.createConsumer(temporaryQueue),
        () -> session.createConsumer(temporaryTopic),
        () -> session.createDurableConsumer(session.createTemporaryTopic(), "name"));
  }
}
