package io.ringcast.jms.internal.message;

import static io.ringcast.jms.internal.message.Trips.decode;
import static io.ringcast.jms.internal.message.Trips.encode;
import static io.ringcast.jms.internal.message.Trips.received;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.RingcastQueue;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.Queue;
import jakarta.jms.TextMessage;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The rules for properties and for the headers that applications set. */
class PropertiesTest {
  private final Message message = Messages.text();

  @Test
  void aNameMustBeAnIdentifierThatSelectorsCanUse() throws Exception {
    assertThrows(IllegalArgumentException.class, () -> message.setIntProperty(null, 1));
    assertThrows(IllegalArgumentException.class, () -> message.setIntProperty("", 1));
    for (String bad :
        List.of("1a", "a-b", "a.b", "a\0", "Null", "escape", "JMSType", "a".repeat(256))) {
      assertThrows(MessageFormatException.class, () -> message.setIntProperty(bad, 1), bad);
    }
    for (String good :
        List.of("$a", "_1", "größe", "gr", "JMSXGroupSeq", "JMS_X", "a".repeat(255))) {
      message.setStringProperty(good, good);
      assertEquals(good, received(message).getStringProperty(good));
    }
  }

  @Test
  void aFlagMustBeTrueOrFalse() {
    assertThrows(
        MessageFormatException.class, () -> message.setStringProperty("JMS_TIBCO_COMPRESS", "yes"));
    assertThrows(
        MessageFormatException.class, () -> message.setIntProperty("JMS_TIBCO_DISABLE_SENDER", 1));
  }

  @Test
  void aNullPropertyExistsAndAnAbsentOneDoesNot() throws Exception {
    message.setStringProperty("nothing", null);
    for (Message each : List.of(message, received(message))) {
      assertTrue(each.propertyExists("nothing"));
      assertFalse(each.propertyExists("absent") || each.propertyExists(null));
      assertFalse(each.getBooleanProperty("absent"));
      assertThrows(NumberFormatException.class, () -> each.getIntProperty("absent"));
    }
  }

  @Test
  void receivedPropertiesAreReadOnlyUntilCleared() throws Exception {
    ((TextMessage) message).setText("body");
    message.setIntProperty("a", 1);
    message.setJMSType("type");
    TextMessage got = (TextMessage) received(message);
    assertEquals(List.of("a", "JMSXDeliveryCount"), names(got));
    assertThrows(MessageNotWriteableException.class, () -> got.setIntProperty("b", 2));
    got.clearProperties();
    assertEquals(List.of(), names(got));
    got.setIntProperty("b", 2);
    assertThrows(MessageNotWriteableException.class, () -> got.setText("other"));
    TextMessage again = received(got);
    assertEquals(List.of("b", "JMSXDeliveryCount"), names(again));
    assertEquals("type body", again.getJMSType() + " " + again.getText());
  }

  @Test
  void theBrokersOwnPropertiesCanBeCopiedButAreNotSent() throws Exception {
    message.setIntProperty("JMSXDeliveryCount", 5);
    message.setStringProperty("JMS_TIBCO_SENDER", "admin");
    assertArrayEquals(encode(Messages.text()), encode(message));
  }

  @Test
  void malformedPropertiesAreAFaultOnlyWhenRead() throws Exception {
    RingcastMessage got = decode("84 06 4004016109c8 6869");
    assertEquals("hi", got.getBody(String.class));
    assertNull(got.selectorProperty("a"));
    assertThrows(MessageFormatException.class, () -> got.getStringProperty("a"));
    assertThrows(MessageFormatException.class, got::getPropertyNames);
  }

  @Test
  void aCorrelationIdOfAnyBytesSurvivesBeingCopiedAsText() throws Exception {
    assertNull(message.getJMSCorrelationIDAsBytes());
    byte[] id = {0, -1, -61, 40};
    message.setJMSCorrelationIDAsBytes(id);
    Message reply = Messages.create();
    reply.setJMSCorrelationID(received(message).getJMSCorrelationID());
    assertArrayEquals(id, received(reply).getJMSCorrelationIDAsBytes());
  }

  @Test
  void aReceivedHeaderCanBeUnset() throws Exception {
    message.setJMSCorrelationID("id");
    message.setJMSReplyTo((Queue) () -> "foreign");
    Message got = received(message);
    got.setJMSCorrelationID(null);
    assertNull(received(got).getJMSCorrelationID());
    assertEquals(new RingcastQueue("foreign"), received(got).getJMSReplyTo());
  }

  private static List<String> names(Message message) throws JMSException {
    return Collections.list(((RingcastMessage) message).getPropertyNames());
  }
}
