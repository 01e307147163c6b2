package io.ringcast.conformance.specification;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.conformance.WithBroker;
import jakarta.jms.BytesMessage;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.DeliveryMode;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.InvalidClientIDRuntimeException;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.InvalidSelectorRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSProducer;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.MessageNotWriteableRuntimeException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TextMessage;
import java.io.Serializable;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The simplified API: JMSContext, JMSProducer and JMSConsumer. */
class ContextTest extends WithBroker {
  private JMSContext context;

  @BeforeEach
  void open() {
    context = own(factory.createContext());
  }

  @Test
  void aConsumerStartsTheConnectionUnlessAutoStartIsOff() throws Exception {
    send(queue, "a");
    assertTrue(context.getAutoStart());
    context.setAutoStart(false);
    JMSConsumer consumer = context.createConsumer(queue);
    assertNull(consumer.receiveNoWait());
    context.start();
    assertEquals("a", consumer.receiveBody(String.class, PATIENCE_MS));
  }

  @Test
  void misuseGetsTheUncheckedTwinOfEachException() throws Exception {
    JMSProducer producer = context.createProducer();
    assertThrows(JMSRuntimeException.class, () -> factory.createContext(99));
    assertThrows(JMSRuntimeException.class, () -> context.createContext(-1));
    assertThrows(JMSRuntimeException.class, () -> producer.setPriority(10));
    assertThrows(JMSRuntimeException.class, () -> producer.setDeliveryMode(-1));
    assertThrows(IllegalStateRuntimeException.class, context::commit);
    assertThrows(IllegalStateRuntimeException.class, context::rollback);
    assertThrows(IllegalStateRuntimeException.class, () -> context.setClientID("late"));
    assertThrows(InvalidDestinationRuntimeException.class, () -> context.createConsumer(null));
    assertThrows(InvalidDestinationRuntimeException.class, () -> context.createBrowser(null));
    assertThrows(InvalidDestinationRuntimeException.class, () -> context.unsubscribe("absent"));
    assertThrows(InvalidDestinationRuntimeException.class, () -> producer.send(null, "a"));
    assertThrows(InvalidSelectorRuntimeException.class, () -> context.createConsumer(queue, "="));
    assertThrows(MessageFormatRuntimeException.class, () -> producer.send(queue, (Message) null));
    assertThrows(
        MessageFormatRuntimeException.class, () -> producer.send(queue, Map.of("a", List.class)));
    String taken = connection.getClientID();
    assertThrows(
        InvalidClientIDRuntimeException.class,
        () -> own(factory.createContext()).setClientID(taken));
  }

  @Test
  void aProducerStartsWithTheDefaults() {
    JMSProducer producer = context.createProducer();
    assertEquals(DeliveryMode.PERSISTENT, producer.getDeliveryMode());
    assertEquals(4, producer.getPriority());
    assertEquals(0, producer.getTimeToLive());
    assertEquals(0, producer.getDeliveryDelay());
    assertFalse(producer.getDisableMessageID() || producer.getDisableMessageTimestamp());
    assertNull(producer.getAsync());
    assertNull(producer.getJMSCorrelationID());
    assertNull(producer.getJMSCorrelationIDAsBytes());
    assertEquals(Set.of(), producer.getPropertyNames());
  }

  @Test
  void aProducersPropertiesConvertAsAMessagesDo() {
    JMSProducer producer = context.createProducer().setProperty("n", (short) 7);
    assertEquals(7L, producer.getLongProperty("n"));
    assertEquals("7", producer.getStringProperty("n"));
    assertThrows(MessageFormatRuntimeException.class, () -> producer.getByteProperty("n"));
    assertThrows(MessageFormatRuntimeException.class, () -> producer.getBooleanProperty("n"));
    assertThrows(MessageFormatRuntimeException.class, () -> producer.setProperty("a", List.of()));
    assertThrows(IllegalArgumentException.class, () -> producer.setProperty("", 1));
    assertThrows(IllegalArgumentException.class, () -> producer.setProperty(null, "a"));
    assertThrows(NumberFormatException.class, () -> producer.getIntProperty("absent"));
    assertThrows(NullPointerException.class, () -> producer.getDoubleProperty("absent"));
    assertFalse(producer.getBooleanProperty("absent"));
    Set<String> names = producer.getPropertyNames();
    assertEquals(Set.of("n"), names);
    assertThrows(UnsupportedOperationException.class, () -> names.remove("n"));
    assertFalse(producer.clearProperties().propertyExists("n"));
  }

  @Test
  void aProducersHeadersAndPropertiesOverrideTheMessages() throws Exception {
    Message message = context.createTextMessage("a");
    message.setJMSType("the message's");
    message.setJMSCorrelationID("kept");
    message.setIntProperty("both", 1);
    message.setIntProperty("own", 1);
    JMSProducer producer = context.createProducer().setJMSType("the producer's");
    producer.setJMSReplyTo(topic).setProperty("both", 2).setPriority(8).send(queue, message);
    Message received = context.createConsumer(queue).receive(PATIENCE_MS);
    assertEquals("the producer's", received.getJMSType());
    assertEquals("kept", received.getJMSCorrelationID());
    assertEquals(topic, received.getJMSReplyTo());
    assertEquals(2, received.getIntProperty("both"));
    assertEquals(1, received.getIntProperty("own"));
    assertEquals(8, received.getJMSPriority());
    assertThrows(MessageNotWriteableRuntimeException.class, () -> producer.send(queue, received));
  }

  @Test
  void aNullBodyGoesAsAMessageOfItsKindWithNone() throws Exception {
    context
        .createProducer()
        .send(queue, (String) null)
        .send(queue, (byte[]) null)
        .send(queue, (Map<String, Object>) null)
        .send(queue, (Serializable) null);
    JMSConsumer consumer = context.createConsumer(queue);
    for (Class<? extends Message> kind :
        List.of(TextMessage.class, BytesMessage.class, MapMessage.class, ObjectMessage.class)) {
      assertNull(assertInstanceOf(kind, consumer.receive(PATIENCE_MS)).getBody(Boolean.class));
    }
  }

  @Test
  void receiveBodyGivesEachKindOfBody() {
    context
        .createProducer()
        .send(queue, "a")
        .send(queue, new byte[] {1})
        .send(queue, Map.of("k", (Object) 2L))
        .send(queue, new StringBuffer("b"));
    JMSConsumer consumer = context.createConsumer(queue);
    assertEquals("a", consumer.receiveBody(CharSequence.class));
    assertArrayEquals(new byte[] {1}, consumer.receiveBodyNoWait(byte[].class));
    assertEquals(Map.of("k", 2L), consumer.receiveBody(Map.class, PATIENCE_MS));
    assertEquals("b", consumer.receiveBody(StringBuffer.class).toString());
    assertNull(consumer.receiveBodyNoWait(String.class));
  }

  @ParameterizedTest
  @CsvSource({"0, b#1", "1, a#1", "2, b#1", "3, a#1"})
  void aBodyOfTheWrongTypeStaysFirstUnlessTheApplicationAcknowledges(int mode, String expected)
      throws Exception {
    send(queue, "a", "b");
    JMSConsumer consumer = own(context.createContext(mode)).createConsumer(queue);
    assertThrows(MessageFormatRuntimeException.class, () -> consumer.receiveBody(Map.class));
    assertEquals(expected, delivery(consumer.receive(PATIENCE_MS)));
  }

  @Test
  void receiveBodyRefusesAStreamAndAPlainMessage() throws Exception {
    StreamMessage stream = context.createStreamMessage();
    stream.writeInt(1);
    JMSConsumer consumer = context.createConsumer(queue);
    for (Message message : List.of(stream, context.createMessage())) {
      context.createProducer().send(queue, message);
      assertThrows(MessageFormatRuntimeException.class, () -> consumer.receiveBody(Object.class));
      assertEquals(message.getJMSMessageID(), consumer.receiveNoWait().getJMSMessageID());
    }
  }

  @Test
  void acknowledgeCoversEveryConsumerOfTheContext() throws Exception {
    Queue second = context.createQueue(newName());
    send(queue, "a", "b");
    send(second, "c");
    try (JMSContext client = context.createContext(JMSContext.CLIENT_ACKNOWLEDGE)) {
      assertEquals("a", client.createConsumer(queue).receiveBody(String.class));
      assertEquals("c", client.createConsumer(second).receiveBody(String.class));
      client.acknowledge();
    }
    assertEquals(List.of("b"), drain(queue));
    assertEquals(List.of(), drain(second));
  }

  @Test
  void contextsShareAConnectionUntilTheLastCloses() throws Exception {
    String id = newName();
    context.setClientID(id);
    TemporaryQueue temporary = context.createTemporaryQueue();
    JMSContext child = context.createContext(JMSContext.AUTO_ACKNOWLEDGE);
    context.close();
    context.close();
    assertEquals(id, child.getClientID());
    child.createProducer().send(temporary, "a");
    assertEquals("a", child.createConsumer(temporary).receiveBody(String.class, PATIENCE_MS));
    child.close();
    own(factory.createContext()).setClientID(id);
  }

  @Test
  void aListenerCannotStopOrCloseItsContextWhichGoesOn() throws Exception {
    BlockingQueue<Object> events = new LinkedBlockingQueue<>();
    context
        .createConsumer(queue)
        .setMessageListener(
            message ->
                events.add(List.of(Calls.thrownBy(context::stop), Calls.thrownBy(context::close))));
    send(queue, "a", "b");
    assertEquals(Collections.nCopies(2, IllegalStateRuntimeException.class), next(events));
    assertEquals(Collections.nCopies(2, IllegalStateRuntimeException.class), next(events));
  }

  @Test
  void theMetadataNamesTheVersionAndTheMandatoryProperties() throws Exception {
    ConnectionMetaData data = context.getMetaData();
    assertEquals("3.1", data.getJMSVersion());
    assertEquals("3.1", data.getJMSMajorVersion() + "." + data.getJMSMinorVersion());
    Enumeration<?> names = data.getJMSXPropertyNames();
    assertTrue(
        Collections.list(names)
            .containsAll(List.of("JMSXGroupID", "JMSXGroupSeq", "JMSXDeliveryCount")));
  }
}
