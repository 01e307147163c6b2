package io.ringcast.conformance.crossing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.conformance.WithBroker;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.TemporaryQueue;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Messages cross unchanged between STOMP and the Java provider, and on to the Rust client. */
class StompTest extends WithBroker {
  private StompClient stomp;
  private String address;

  @BeforeEach
  void connectStomp() throws Exception {
    Matcher port = Pattern.compile("stomp://127\\.0\\.0\\.1:(\\d+)").matcher(broker.log());
    assertTrue(port.find(), broker.log());
    stomp = own(new StompClient(Integer.parseInt(port.group(1))));
    address = "/queue/" + queue.getQueueName();
  }

  @ParameterizedTest
  @ValueSource(strings = {"none", "text", "bytes", "map", "stream", "object"})
  void eachKindGoesFromJavaThroughStompAndRustAndReturnsWithItsTypes(String kind) throws Exception {
    TemporaryQueue replies = session.createTemporaryQueue();
    MessageConsumer consumer = session.createConsumer(replies);
    String onward = newName();
    subscribe(address);
    for (boolean isCompressed : new boolean[] {false, true}) {
      Message sent = Samples.of(kind, session);
      sent.setJMSReplyTo(replies);
      sent.setBooleanProperty("JMS_TIBCO_COMPRESS", isCompressed);
      session.createProducer(queue).send(sent);

      StompClient.Frame frame = stomp.read("MESSAGE");
      assertEquals(kind, frame.headers().get("body-type"));
      Map<String, String> headers = new HashMap<>(frame.headers());
      headers.keySet().removeAll(Set.of("subscription", "message-id", "ack", "content-length"));
      headers.put("destination", "/queue/" + onward);
      headers.put("receipt", "sent");
      stomp.write("SEND", headers, frame.body());
      stomp.read("RECEIPT");
      broker.run("reply", "--queue", onward, "--count", "1");

      Message returned = next(consumer);
      assertEquals(Samples.body(sent), Samples.body(returned));
      assertEquals(Samples.PROPERTIES, Samples.properties(returned));
      assertEquals(sent.getJMSCorrelationID(), returned.getJMSCorrelationID());
    }
  }

  @Test
  void stompSeesJavasHeadersAndBodies() throws Exception {
    subscribe(address);
    MessageProducer producer = session.createProducer(queue);
    Message text = Samples.of("text", session);
    text.setJMSReplyTo(topic);
    producer.send(text, DeliveryMode.PERSISTENT, 7, 600_000);
    StompClient.Frame frame = stomp.read("MESSAGE");
    assertEquals(Samples.TEXT, new String(frame.body(), UTF_8));
    Map<String, Object> expected = new HashMap<>(Samples.PROPERTIES);
    expected.putAll(
        Map.of(
            "destination",
            address,
            "timestamp",
            text.getJMSTimestamp(),
            "expires",
            text.getJMSExpiration(),
            "priority",
            7,
            "persistent",
            true,
            "correlation-id",
            text.getJMSCorrelationID(),
            "type",
            "order",
            "reply-to",
            "/topic/" + topic.getTopicName()));
    expected.forEach((name, value) -> assertEquals("" + value, frame.headers().get(name), name));

    producer.send(Samples.of("bytes", session));
    assertArrayEquals(Samples.BYTES, stomp.read("MESSAGE").body());
  }

  @Test
  void javaSeesStompsHeadersAndBodies() throws Exception {
    MessageConsumer consumer = session.createConsumer(queue, "size > 99");
    stomp.write(
        "SEND",
        Map.of(
            "destination", address,
            "content-type", "text/plain",
            "persistent", "true",
            "priority", "9",
            "correlation-id", "c:1",
            "type", "order",
            "reply-to", "/topic/" + topic.getTopicName(),
            "words", "a:b\\c\nd",
            "size", "100",
            "property-types", "size=int"),
        Samples.TEXT.getBytes(UTF_8));
    Message message = next(consumer);
    assertEquals(List.of("text", Samples.TEXT), Samples.body(message));
    assertEquals("a:b\\c\nd", message.getObjectProperty("words"));
    assertEquals(100, message.getObjectProperty("size"));
    assertEquals(DeliveryMode.PERSISTENT, message.getJMSDeliveryMode());
    assertEquals(9, message.getJMSPriority());
    assertEquals("c:1", message.getJMSCorrelationID());
    assertEquals("order", message.getJMSType());
    assertEquals(topic, message.getJMSReplyTo());
    consumer.close();

    stomp.write("SEND", Map.of("destination", address), Samples.BYTES);
    assertArrayEquals(Samples.BYTES, next(session.createConsumer(queue)).getBody(byte[].class));
  }

  @Test
  void javaForwardsAMessageWhoseHeadersAreNoJavaIdentifiers() throws Exception {
    String onward = newName();
    subscribe("/queue/" + onward);
    stomp.write("SEND", Map.of("destination", address, "x-trace.id", "7"), "a".getBytes(UTF_8));
    Message message = next(session.createConsumer(queue));
    assertEquals("7", message.getStringProperty("x-trace.id"));
    session.createProducer(session.createQueue(onward)).send(message);
    assertEquals("7", stomp.read("MESSAGE").headers().get("x-trace.id"));
  }

  @Test
  void javaAnswersOnStompsTemporaryQueue() throws Exception {
    subscribe("/temp-queue/replies");
    stomp.write(
        "SEND", Map.of("destination", address, "reply-to", "/temp-queue/replies"), new byte[0]);
    Destination replyTo = next(session.createConsumer(queue)).getJMSReplyTo();
    send(assertInstanceOf(TemporaryQueue.class, replyTo), "answer");
    assertEquals("answer", new String(stomp.read("MESSAGE").body(), UTF_8));
  }

  private void subscribe(String destination) throws IOException {
    stomp.write(
        "SUBSCRIBE", Map.of("id", "0", "destination", destination, "receipt", "0"), new byte[0]);
    stomp.read("RECEIPT");
  }
}
