package io.ringcast.conformance.specification;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.ringcast.conformance.WithBroker;
import jakarta.jms.BytesMessage;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Acknowledgement, recovery and transactions belong to the session, not to its consumers. */
class RedeliveryTest extends WithBroker {
  private static void undo(Session session) throws JMSException {
    if (session.getTransacted()) {
      session.rollback();
    } else {
      session.recover();
    }
  }

  private static void settle(Session session, Message message) throws JMSException {
    if (session.getTransacted()) {
      session.commit();
    } else {
      message.acknowledge();
    }
  }

  @ParameterizedTest
  @CsvSource({"0, queue", "2, queue", "0, topic", "2, topic", "0, durable", "2, durable"})
  void undoingRepeatsWhatWasReadAndCountsEachDelivery(int mode, String kind) throws Exception {
    Session receiving = connection.createSession(mode);
    Destination destination = kind.equals("queue") ? queue : topic;
    MessageConsumer consumer =
        kind.equals("durable")
            ? receiving.createDurableConsumer(topic, "name")
            : receiving.createConsumer(destination);
    send(destination, "a", "b", "c", "d");
    settle(receiving, next(consumer));
    for (int count = 1; count <= 3; count++) {
      assertEquals("b#" + count, delivery(next(consumer)));
      assertEquals("c#" + count, delivery(next(consumer)));
      undo(receiving);
    }
    assertEquals("b#4", delivery(next(consumer)));
    assertEquals("c#4", delivery(next(consumer)));
    assertEquals("d#1", delivery(next(consumer)));
  }

  @ParameterizedTest
  @ValueSource(ints = {Session.SESSION_TRANSACTED, Session.CLIENT_ACKNOWLEDGE})
  void whatAClosedConsumerReadIsStillTheSessionsToSettle(int mode) throws Exception {
    send(queue, "a", "b");
    Session receiving = connection.createSession(mode);
    MessageConsumer consumer = receiving.createConsumer(queue);
    Message message = next(consumer);
    consumer.close();
    assertEquals(List.of("b"), drain(queue), "what was only prefetched goes back at once");
    settle(receiving, message);
    receiving.close();
    assertEquals(List.of(), drain(queue));
  }

  @ParameterizedTest
  @ValueSource(ints = {Session.SESSION_TRANSACTED, Session.CLIENT_ACKNOWLEDGE})
  void whatAClosedConsumerReadReturnsWhenTheSessionUndoes(int mode) throws Exception {
    send(queue, "a");
    Session receiving = connection.createSession(mode);
    try (MessageConsumer consumer = receiving.createConsumer(queue)) {
      next(consumer);
    }
    undo(receiving);
    assertEquals("a#2", delivery(next(receiving.createConsumer(queue))));
  }

  @Test
  void acknowledgingAnEarlierMessageCoversTheLaterOnesThatWereRead() throws Exception {
    send(queue, "a", "b", "c");
    Session client = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
    MessageConsumer consumer = client.createConsumer(queue);
    Message first = next(consumer);
    next(consumer);
    first.acknowledge();
    client.close();
    assertEquals(List.of("c"), drain(queue));
  }

  @Test
  void inAutoModeRecoverRepeatsNothingAndInATransactionAcknowledgeDoesNothing() throws Exception {
    send(queue, "a", "b");
    try (MessageConsumer consumer = session.createConsumer(queue)) {
      next(consumer).acknowledge();
      session.recover();
    }
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    next(transacted.createConsumer(queue)).acknowledge();
    transacted.close();
    assertEquals(List.of("b"), drain(queue));
  }

  @Test
  void aRedeliveredMessageShowsNoneOfTheApplicationsChanges() throws Exception {
    BytesMessage sent = session.createBytesMessage();
    sent.writeInt(7);
    sent.setIntProperty("n", 1);
    session.createProducer(queue).send(sent);
    Session client = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
    MessageConsumer consumer = client.createConsumer(queue);
    BytesMessage first = (BytesMessage) next(consumer);
    first.clearBody();
    first.writeInt(8);
    first.clearProperties();
    client.recover();
    BytesMessage again = (BytesMessage) next(consumer);
    assertEquals(7, again.readInt());
    assertEquals(1, again.getIntProperty("n"));
  }

  @Test
  void aTransactionsSendsOutliveTheirProducerAndNotTheirSession() throws Exception {
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    transacted.commit();
    transacted.rollback();
    try (MessageProducer producer = transacted.createProducer(queue)) {
      producer.send(transacted.createTextMessage("committed"));
    }
    assertEquals(List.of(), drain(queue));
    transacted.commit();
    transacted.createProducer(queue).send(transacted.createTextMessage("abandoned"));
    transacted.close();
    assertEquals(List.of("committed"), drain(queue));
  }

  @Test
  void aForwardedMessageIsNotRedeliveredAtItsNewDestination() throws Exception {
    send(queue, "a");
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = transacted.createConsumer(queue);
    next(consumer);
    transacted.rollback();
    Queue onward = session.createQueue(newName());
    transacted.createProducer(onward).send(next(consumer));
    transacted.commit();
    assertEquals("a#1", delivery(next(session.createConsumer(onward))));
  }
}
