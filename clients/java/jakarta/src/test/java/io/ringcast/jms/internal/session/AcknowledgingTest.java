package io.ringcast.jms.internal.session;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.ringcast.jms.Ringcast;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Acknowledge modes, recover and transactions. */
class AcknowledgingTest extends WithBroker {
  @Override
  Map<String, String> files() {
    return Map.of("queues.conf", ">\nsmall maxmsgs=1\n");
  }

  @Test
  void acknowledgingOneMessageCoversEveryConsumerOfTheSession() throws JMSException {
    send(queue, "a", "b");
    Queue other = session.createQueue("other");
    send(other, "c");
    Session client = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
    MessageConsumer consumer = client.createConsumer(queue);
    Message first = next(consumer);
    try (MessageConsumer closedEarly = client.createConsumer(other)) {
      next(closedEarly);
    }
    first.acknowledge();
    next(consumer);
    client.close();
    assertThrows(IllegalStateException.class, first::acknowledge);
    assertEquals("b#2", drain(queue));
    assertEquals("", drain(other));
  }

  @Test
  void aClosedConsumerKeepsOnlyWhatItRead() throws JMSException {
    send(queue, "a", "b", "c");
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    try (MessageConsumer consumer = transacted.createConsumer(queue)) {
      next(consumer);
    }
    assertEquals("b", drain(queue).substring(0, 1));
    transacted.rollback();
    assertEquals("a#2", drain(queue));
  }

  @Test
  void aDurableCanBeReopenedWhileItsClosedConsumerHasUnsettledMessages() throws JMSException {
    Session transacted = connect("desk").createSession(Session.SESSION_TRANSACTED);
    transacted.createDurableConsumer(topic, "reopened").close();
    send(topic, "a", "b");
    for (String expected : List.of("a", "b")) {
      try (MessageConsumer consumer = transacted.createDurableConsumer(topic, "reopened")) {
        assertEquals(expected, describe(next(consumer)));
      }
    }
    transacted.commit();
    transacted.unsubscribe("reopened");
  }

  @Test
  void recoverRepeatsWhatIsUnacknowledgedInOrder() throws JMSException {
    for (Destination from : List.of(queue, topic)) {
      Session client = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
      MessageConsumer consumer = client.createConsumer(from);
      send(from, "a", "b", "c", "d", "e", "f", "g", "h");
      next(consumer).acknowledge();
      next(consumer).clearBody();
      next(consumer);
      client.recover();
      assertEquals("b#2", describe(consumer.receiveNoWait()));
      client.recover();
      client.recover();
      assertEquals("b#3 c#2 d e f g h", drain(consumer));
    }
  }

  @Test
  void explicitModesAcknowledgeSingleMessagesInAnyOrder() throws JMSException {
    for (int mode :
        new int[] {
          Ringcast.EXPLICIT_CLIENT_ACKNOWLEDGE, Ringcast.EXPLICIT_CLIENT_DUPS_OK_ACKNOWLEDGE
        }) {
      for (Destination from : List.of(queue, topic)) {
        try (Session explicit = connection.createSession(mode)) {
          MessageConsumer consumer = explicit.createConsumer(from);
          send(from, "a", "b", "c", "d");
          List<Message> all =
              List.of(next(consumer), next(consumer), next(consumer), next(consumer));
          all.get(2).acknowledge();
          all.get(0).acknowledge();
          all.get(0).acknowledge();
          explicit.recover();
          assertEquals("b#2 d#2", drain(consumer));
        }
      }
      assertEquals("b#3 d#3", drain(queue));
    }
  }

  @Test
  void lazyAcknowledgementsAreSentByTheClose() throws JMSException {
    for (int mode : new int[] {Session.DUPS_OK_ACKNOWLEDGE, Ringcast.NO_ACKNOWLEDGE}) {
      send(queue, "a", "b");
      try (Connection lazy = connect(null)) {
        next(lazy.createSession(mode).createConsumer(queue));
      }
      assertEquals("b", drain(queue));
    }
  }

  @Test
  void onlyCommittedSendsArrive() throws JMSException {
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    send(transacted, queue, "dropped");
    transacted.rollback();
    send(transacted, queue, "a", "b");
    assertEquals("", drain(queue));
    transacted.commit();
    send(transacted, queue, "unfinished");
    transacted.close();
    assertEquals("a b", drain(queue));
  }

  @Test
  void eachPassAfterARollbackStartsAtTheFirstAndAscends() throws JMSException {
    Session transacted = connection.createSession(true, Session.AUTO_ACKNOWLEDGE);
    for (Destination from : List.of(queue, topic)) {
      MessageConsumer consumer = transacted.createConsumer(from);
      send(
          transacted,
          from,
          IntStream.range(0, 60).mapToObj(Integer::toString).toArray(String[]::new));
      transacted.commit();
      for (int pass = 1; pass <= 3; pass++) {
        transacted.rollback();
        for (int index = 0; index < 20; index++) {
          assertEquals(index + (pass == 1 ? "" : "#" + pass), describe(next(consumer)));
        }
      }
      transacted.commit();
      transacted.rollback();
      assertEquals("20", describe(next(consumer)));
      consumer.close();
      transacted.commit();
    }
  }

  @Test
  void aTransactionCoversConsumersThatClosedBeforeItsEnd() throws JMSException {
    send(queue, "a", "b", "c");
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    for (String expected : List.of("a", "b", "a#2", "b#2")) {
      try (MessageConsumer consumer = transacted.createConsumer(queue)) {
        assertEquals(expected, describe(consumer.receiveNoWait()));
      }
      if (expected.equals("b")) {
        transacted.rollback();
      }
    }
    transacted.commit();
    assertEquals("c", drain(queue));
  }

  @Test
  void aRefusedSendRollsTheCommitBack() throws JMSException {
    send(queue, "a");
    Queue small = session.createQueue("small");
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = transacted.createConsumer(queue);
    next(consumer);
    send(transacted, small, "fits", "does not");
    JMSException failure = assertThrows(TransactionRolledBackException.class, transacted::commit);
    assertInstanceOf(ResourceAllocationException.class, failure.getLinkedException());
    assertEquals("a#2", drain(consumer));
    assertEquals("", drain(small));
  }

  @Test
  void eachKindOfSessionRefusesTheOthersCalls() throws JMSException {
    assertThrows(IllegalStateException.class, session::commit);
    assertThrows(IllegalStateException.class, session::rollback);
    Session transacted = connection.createSession(true, Session.CLIENT_ACKNOWLEDGE);
    assertThrows(IllegalStateException.class, transacted::recover);
    assertEquals(Session.SESSION_TRANSACTED, transacted.getAcknowledgeMode());
    assertThrows(JMSException.class, () -> connection.createSession(7));
    assertThrows(
        JMSException.class, () -> connection.createSession(false, Session.SESSION_TRANSACTED));
  }
}
