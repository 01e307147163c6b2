package io.ringcast.jms.internal.message;

import static io.ringcast.jms.internal.message.Trips.decode;
import static io.ringcast.jms.internal.message.Trips.encode;
import static io.ringcast.jms.internal.message.Trips.received;
import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.RingcastQueue;
import io.ringcast.jms.internal.wire.MalformedException;
import io.ringcast.jms.internal.wire.Output;
import io.ringcast.jms.testing.Vectors;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** Messages to and from bytes: the protocol page's vectors, compression, and damage. */
class EnvelopeTest {
  private static final Map<String, byte[]> VECTORS = Vectors.of("docs/protocol.md");
  private static final long TIME = 1_700_000_000_000L;

  private static RingcastMessage vector(String name) {
    return decode(VECTORS.get("message-" + name));
  }

  /** Checks that {@code built} encodes as the vector, and returns the vector decoded. */
  @SuppressWarnings("unchecked") // The same bytes make the same kind.
  private static <T extends RingcastMessage> T assertVector(String name, T built)
      throws JMSException {
    assertArrayEquals(VECTORS.get("message-" + name), encode(built));
    return (T) vector(name);
  }

  @Test
  void everyVectorButTheMarkedOneIsSentOnUnchanged() throws Exception {
    for (var vector : VECTORS.entrySet()) {
      if (vector.getKey().matches("message-(?!marked).*")) {
        assertArrayEquals(vector.getValue(), encode(decode(vector.getValue())), vector.getKey());
      }
    }
  }

  @Test
  void absentHeadersHaveTheirDefaults() throws Exception {
    RingcastMessage empty = assertVector("empty", Messages.create());
    assertEquals(RingcastMessage.class, empty.getClass());
    assertEquals(PERSISTENT, empty.getJMSDeliveryMode());
    assertEquals(4, empty.getJMSPriority());
    assertNull(empty.getJMSMessageID());
    assertNull(empty.getJMSCorrelationID());
    assertNull(empty.getJMSReplyTo());
    assertNull(empty.getJMSType());
  }

  @Test
  void aQuoteHasItsIdAndTimestampAndNoHeaderBlock() throws Exception {
    RingcastTextMessage quote = Messages.text();
    quote.setText("1.25");
    quote.stamp(Messages.RELIABLE, 4, TIME, 0, TIME, true, 0x0123456789abcdefL, 7, null);
    quote = assertVector("quote", quote);
    assertEquals("ID:0123456789abcdef:7", quote.getJMSMessageID());
    assertEquals(Messages.RELIABLE, quote.getJMSDeliveryMode());
    assertEquals(TIME, quote.getJMSTimestamp());
    assertEquals(TIME, quote.getJMSDeliveryTime());
    assertEquals("1.25", quote.getText());
  }

  @Test
  void everyHeaderIsCarried() throws Exception {
    RingcastBytesMessage message = Messages.bytes();
    message.writeBytes(new byte[] {1, 2});
    message.setJMSCorrelationID("c-1");
    message.setJMSReplyTo(new RingcastQueue("replies"));
    message.setJMSType("order");
    message.setIntProperty("size", 100);
    message.stamp(NON_PERSISTENT, 9, 0, TIME + 60_000, TIME, false, 0, 0, null);
    assertEquals(0, received(message).getJMSDeliveryTime());
    message.setJMSDeliveryTime(TIME + 1000);
    RingcastMessage vector = assertVector("headers", message);
    assertEquals(TIME + 1000, vector.getJMSDeliveryTime());
    assertEquals(9, vector.getJMSPriority());
    assertEquals(TIME + 60_000, vector.getJMSExpiration());
    assertEquals("c-1", vector.getJMSCorrelationID());
    assertEquals(new RingcastQueue("replies"), vector.getJMSReplyTo());
    assertEquals("order", vector.getJMSType());
    assertEquals(100, vector.getObjectProperty("size"));
    assertArrayEquals(new byte[] {1, 2}, vector.getBody(byte[].class));
  }

  @Test
  void aTimeTooLateForTheWireBecomesTheLatest() throws Exception {
    RingcastMessage message = Messages.create();
    message.stamp(PERSISTENT, 4, TIME, TIME + Long.MAX_VALUE, Long.MAX_VALUE, false, 0, 0, null);
    assertEquals(Envelope.LATEST_TIME, received(message).getJMSExpiration());
    assertEquals(Envelope.LATEST_TIME, received(message).getJMSDeliveryTime());
  }

  @Test
  void aMapAndAnObjectHaveTheirKinds() throws Exception {
    RingcastMapMessage map = Messages.map();
    map.setDouble("bid", 1.25);
    assertEquals(Map.of("bid", 1.25), assertVector("map", map).getBody(Map.class));
    assertThrows(
        MessageFormatException.class,
        assertInstanceOf(ObjectMessage.class, vector("object"))::getObject);
  }

  @Test
  void aStreamHoldsEveryTypeOfValue() throws Exception {
    List<Object> scalars =
        Arrays.asList(null, true, (byte) -1, (short) -2, 3, -4L, 1.5f, -0.25, '€', "é");
    RingcastStreamMessage stream = Messages.stream();
    stream.setBooleanProperty("JMS_TIBCO_MSG_EXT", true);
    for (Object value : scalars) {
      stream.writeObject(value);
    }
    stream.writeBytes(new byte[] {0, -1});
    stream.writeObject(List.of(false));
    stream.writeObject(Collections.singletonMap("k", null));
    stream = assertVector("stream", stream);
    for (Object value : scalars) {
      assertEquals(value, stream.readObject());
    }
    assertArrayEquals(new byte[] {0, -1}, (byte[]) stream.readObject());
    assertFalse(((StreamMessage) stream.readObject()).readBoolean());
    assertTrue(((MapMessage) stream.readObject()).itemExists("k"));
    assertThrows(MessageEOFException.class, stream::readObject);

    stream.clearProperties();
    assertVector("stream", stream);
  }

  @Test
  void whatTheBrokerAddsIsReadAndNotSentOn() throws Exception {
    RingcastMessage marked = vector("marked");
    assertEquals(0, marked.getJMSExpiration());
    assertEquals(TIME + 60_000, marked.expiresAt());
    assertEquals(OptionalLong.of(8), Messages.publisherMark(marked));
    assertEquals(OptionalLong.empty(), Messages.publisherMark(vector("headers")));
    assertVector("empty", marked);
    assertEquals("expired", vector("undelivered").getStringProperty("JMS_RINGCAST_REASON"));
  }

  @Test
  void unknownHeadersAreSentOnInOrder() throws Exception {
    RingcastMessage message = decode("80 06 200107 500108");
    message.clearProperties();
    message.setBooleanProperty("a", true);
    assertArrayEquals(encode(decode("80 0c 200107 400401610101 500108")), encode(message));
    assertEquals(14, encode(message).length);
  }

  @Test
  void aTemporaryReplyToKeepsItsInterface() throws Exception {
    RingcastMessage message = Messages.create();
    message.setJMSReplyTo(Destinations.of(false, "$TMP$.1.2"));
    assertThrows(
        JMSException.class,
        assertInstanceOf(TemporaryTopic.class, received(message).getJMSReplyTo())::delete);
  }

  @Test
  void aFailedEncodingWritesNothing() throws Exception {
    RingcastMessage message = Messages.create();
    message.setStringProperty("long", "x".repeat(1_000_000));
    Output out = new Output().u8(7);
    assertThrows(ResourceAllocationException.class, () -> message.encode(out));
    assertEquals(1, out.size());
  }

  @Test
  void aBodyIsCompressedOnlyWhereThatGains() throws Exception {
    byte[] repeated = "abc".repeat(20).getBytes(UTF_8);
    assertArrayEquals(repeated, vector("compressed").getBody(byte[].class));
    byte[] noise = new byte[200_000];
    new Random(1).nextBytes(noise);
    for (byte[] body : List.of(repeated, new byte[1], noise, Arrays.copyOf(noise, 1 << 20))) {
      RingcastBytesMessage message = Messages.bytes();
      message.writeBytes(body);
      message.setStringProperty("JMS_TIBCO_COMPRESS", "TRUE");
      boolean gains = body != noise && body.length > 1;
      assertEquals(gains, message.encode(new Output()) < body.length);
      assertEquals(body.length, received(message).getBodyLength());
      assertArrayEquals(body, received(message).getBody(byte[].class));
    }
  }

  @Test
  void badCompressionIsAFaultOfTheBodyAlone() throws Exception {
    String stream = "789c4b4c4a4e24170100bcbe16f9";
    assertEquals(60, ((TextMessage) decode("84 04 0802013c" + stream)).getText().length());
    for (String rest :
        List.of(
            "04 0802023c" + stream,
            "04 0802013b" + stream,
            "04 0802013d" + stream,
            "04 0802013c" + stream + "00",
            "04 0802013c" + stream.substring(0, 26),
            "04 0802013c ffff",
            "08 0806018180808002" + stream,
            "02 0800" + stream)) {
      TextMessage message = (TextMessage) decode("84" + rest);
      assertEquals(4, message.getJMSPriority());
      assertThrows(MessageFormatException.class, message::getText, rest);
    }
  }

  @Test
  void damagedMessagesFailOnlyInTheStatedWays() {
    Random random = new Random(1);
    int refused = 0;
    for (var vector : VECTORS.entrySet()) {
      for (int round = 0; round < 2000 && vector.getKey().startsWith("message-"); round++) {
        byte[] bytes = vector.getValue().clone();
        bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
        RingcastMessage message;
        try {
          message = decode(Arrays.copyOf(bytes, bytes.length - random.nextInt(2)));
        } catch (MalformedException e) {
          continue;
        }
        try {
          readAll(message);
        } catch (JMSException e) {
          refused++;
        }
      }
    }
    assertTrue(refused > 1000);
  }

  private static void readAll(RingcastMessage message) throws JMSException {
    message.selectorProperty("size");
    encode(message);
    for (String name : Collections.list(message.getPropertyNames())) {
      message.getObjectProperty(name);
    }
    if (message instanceof RingcastStreamMessage stream) {
      Nested.of(stream);
    } else {
      message.getBody(Object.class);
    }
  }
}
