package io.ringcast.jms.internal.session;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.ringcast.jms.Ringcast;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.MessageNotWriteableRuntimeException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** The simplified API. */
class ContextTest extends WithBroker {
  @Test
  void aMillionProducersHoldNothingOnTheBroker() throws JMSException {
    // The broker disconnects a client that has 65,536 producers, and announces each one.
    MessageConsumer made =
        session.createConsumer(session.createTopic("$sys.monitor.producer.create"));
    try (JMSContext context = factory.createContext()) {
      Message message = context.createMessage();
      for (int index = 0; index < 1_000_000; index++) {
        context.createProducer().setDeliveryMode(Ringcast.RELIABLE_DELIVERY).send(topic, message);
      }
      context.createProducer().send(topic, "confirmed");
    }
    next(made);
    assertNull(made.receiveNoWait());
  }

  @Test
  void aProducersPropertyLetsAMapBodyNest() throws JMSException {
    try (JMSContext context = factory.createContext()) {
      context
          .createProducer()
          .setProperty("JMS_TIBCO_MSG_EXT", true)
          .send(queue, Map.<String, Object>of("best", Map.of("bid", 1.25)));
      MapMessage book = (MapMessage) next(session.createConsumer(queue));
      assertEquals(1.25, ((MapMessage) book.getObject("best")).getDouble("bid"));
    }
  }

  @Test
  void aProducerPutsItsHeadersAndPropertiesOnEachBody() throws JMSException {
    try (JMSContext context = factory.createContext()) {
      JMSProducer producer = context.createProducer();
      Set<String> names = producer.getPropertyNames();
      producer
          .setProperty("size", 7)
          .setJMSType("order")
          .setJMSReplyTo(topic)
          .setJMSCorrelationID("c");
      assertEquals(Set.of("size"), names);
      assertEquals("7", producer.getStringProperty("size"));
      assertThrows(MessageFormatRuntimeException.class, () -> producer.getByteProperty("size"));
      assertThrows(
          MessageFormatRuntimeException.class, () -> producer.setProperty("list", List.of()));
      assertThrows(IllegalArgumentException.class, () -> producer.setProperty("", 1));
      producer
          .send(queue, "text")
          .send(queue, new byte[] {1})
          .send(queue, Map.<String, Object>of("k", 2))
          .send(queue, 3L);

      JMSConsumer consumer = context.createConsumer(queue);
      Message first = consumer.receiveNoWait();
      assertEquals(
          List.of(7, "order", topic, "c"),
          List.of(
              first.getObjectProperty("size"),
              first.getJMSType(),
              first.getJMSReplyTo(),
              first.getJMSCorrelationID()));
      assertArrayEquals(new byte[] {1}, consumer.receiveBody(byte[].class));
      assertEquals(Map.of("k", 2), consumer.receiveBody(Map.class, PATIENCE_MS));
      assertEquals(3L, consumer.receiveBodyNoWait(Long.class));
      assertThrows(MessageNotWriteableRuntimeException.class, () -> producer.send(queue, first));
      assertThrows(MessageFormatRuntimeException.class, () -> producer.send(queue, (Message) null));
      assertThrows(InvalidDestinationRuntimeException.class, () -> producer.send(null, "text"));
    }
  }

  @Test
  void aBodyOfTheWrongTypeStaysNextUnlessTheApplicationAcknowledges() throws JMSException {
    send(queue, "a", "b", "c");
    try (JMSContext context = factory.createContext()) {
      JMSConsumer consumer = context.createConsumer(queue);
      assertThrows(MessageFormatRuntimeException.class, () -> consumer.receiveBody(Long.class));
      assertEquals("a", describe(consumer.receiveNoWait()));
      assertThrows(MessageFormatRuntimeException.class, () -> consumer.receiveBody(Long.class));
    }
    try (JMSContext context = factory.createContext(JMSContext.CLIENT_ACKNOWLEDGE)) {
      JMSConsumer consumer = context.createConsumer(queue);
      assertThrows(MessageFormatRuntimeException.class, () -> consumer.receiveBody(Long.class));
      assertEquals("c", consumer.receiveBody(String.class));
      context.recover();
      assertEquals("b#2", describe(consumer.receiveNoWait()));
      context.acknowledge();
    }
    assertEquals("c#2", drain(queue));
  }

  @Test
  void contextsShareAConnectionUntilTheLastCloses() throws JMSException {
    send(queue, "a");
    JMSContext first = factory.createContext();
    first.setClientID("shared");
    try (JMSContext second = first.createContext(JMSContext.SESSION_TRANSACTED)) {
      assertThrows(JMSRuntimeException.class, () -> first.createContext(9));
      first.close();
      second.setAutoStart(false);
      JMSConsumer consumer = second.createConsumer(queue);
      assertNull(consumer.receiveNoWait());
      second.start();
      assertEquals("a", consumer.receiveBodyNoWait(String.class));
      assertThrows(InvalidClientIDException.class, () -> connect("shared"));
    }
    assertEquals("shared", connect("shared").getClientID());
  }
}
