package io.ringcast.conformance.crossing;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.conformance.WithBroker;
import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSContext;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.TemporaryQueue;
import java.io.ByteArrayInputStream;
import java.io.ObjectInputStream;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Messages cross unchanged between the Java provider and the Rust client, in the commands. */
class RustTest extends WithBroker {
  private static final String TEXT_JSON = "\"colon: back\\\\slash\\r\\nnul\\u0000 é€😀 \"";

  @ParameterizedTest
  @ValueSource(strings = {"none", "text", "bytes", "map", "stream", "object"})
  void rustReadsEachKindThatJavaSends(String kind) throws Exception {
    Message message = Samples.of(kind, session);
    message.setJMSReplyTo(topic);
    session.createProducer(queue).send(message, DeliveryMode.PERSISTENT, 7, 600_000);
    JsonNode seen = parse(command("receive", "--count", "1", "--json"));

    assertEquals(kind, seen.get("body_kind").asString());
    assertBody(kind, seen.get("body"));
    assertEquals(
        parse(JsonMapper.shared().writeValueAsString(Samples.PROPERTIES)), seen.get("properties"));
    assertEquals(message.getJMSMessageID(), seen.get("message_id").asString());
    assertEquals(message.getJMSTimestamp(), seen.get("timestamp").asLong());
    assertEquals(message.getJMSExpiration(), seen.get("expiration").asLong());
    assertEquals(message.getJMSCorrelationID(), seen.get("correlation_id").asString());
    assertEquals("order", seen.get("type").asString());
    assertEquals(7, seen.get("priority").asInt());
    assertEquals("persistent", seen.get("delivery_mode").asString());
    assertEquals(topic.getTopicName(), seen.get("reply_to").asString());
    assertEquals("topic", seen.get("reply_to_kind").asString());
  }

  private static void assertBody(String kind, JsonNode body) throws Exception {
    JsonNode values =
        parse(
            "[true, -1, -2, -3, -9223372036854775808, 0.1, \"NaN\", \"€\", %s, \"AP8KAMM=\", null]"
                .formatted(TEXT_JSON));
    switch (kind) {
      case "none" -> assertTrue(body.isNull());
      case "text" -> assertEquals(Samples.TEXT, body.asString());
      case "bytes" -> assertArrayEquals(Samples.BYTES, body.binaryValue());
      case "stream" -> assertEquals(values, body);
      case "map" -> {
        assertEquals(values.size(), body.size());
        for (int index = 0; index < values.size(); index++) {
          assertEquals(values.get(index), body.get("k" + index));
        }
      }
      default ->
          assertEquals(
              List.of(Samples.TEXT, 1L),
              new ObjectInputStream(new ByteArrayInputStream(body.binaryValue())).readObject());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"none", "text", "bytes", "map", "stream", "object"})
  void eachKindReturnsFromRustsEchoWithItsTypes(String kind) throws Exception {
    TemporaryQueue replies = session.createTemporaryQueue();
    MessageConsumer consumer = session.createConsumer(replies);
    for (boolean isCompressed : new boolean[] {false, true}) {
      Message request = Samples.of(kind, session);
      request.setJMSReplyTo(replies);
      request.setBooleanProperty("JMS_TIBCO_COMPRESS", isCompressed);
      session.createProducer(queue).send(request);
      command("reply", "--count", "1");
      Message reply = next(consumer);
      assertEquals(Samples.body(request), Samples.body(reply));
      assertEquals(Samples.PROPERTIES, Samples.properties(reply));
      assertEquals(request.getJMSCorrelationID(), reply.getJMSCorrelationID());
    }
  }

  @ParameterizedTest
  @CsvSource({"persistent, 2", "non-persistent, 1", "reliable, 22"})
  void javaReadsTheHeadersAndPropertiesThatRustSets(String mode, int number) throws Exception {
    // Arguments are ASCII, because the JVM encodes them by the locale.
    String flags =
        "--priority 9 --ttl 10min --delay 1ms --correlation-id c-1 --type order --reply-to topic:open.r"
            + " --property b:bool=true --property y:byte=-1 --property s:short=-2"
            + " --property i:int=-3 --property l:long=-4 --property f:float=0.1"
            + " --property d:double=0.1 --property t=7 --mode "
            + mode
            + " text";
    command("send", flags.split(" "));
    Message message = next(session.createConsumer(queue));
    assertEquals(List.of("text", "text"), Samples.body(message));
    assertEquals(
        Map.of(
            "b",
            true,
            "y",
            (byte) -1,
            "s",
            (short) -2,
            "i",
            -3,
            "l",
            -4L,
            "f",
            0.1f,
            "d",
            0.1,
            "t",
            "7"),
        Samples.properties(message));
    assertEquals(number, message.getJMSDeliveryMode());
    assertEquals(9, message.getJMSPriority());
    assertEquals(message.getJMSTimestamp() + 600_000, message.getJMSExpiration());
    assertEquals(message.getJMSTimestamp() + 1, message.getJMSDeliveryTime());
    assertEquals("c-1", message.getJMSCorrelationID());
    assertEquals("order", message.getJMSType());
    assertEquals(session.createTopic("open.r"), message.getJMSReplyTo());
    assertEquals(queue, message.getJMSDestination());
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aBodyOfManyFramesCrossesBothWays(boolean isCompressed) throws Exception {
    // Half is noise and half zeros: compression gains, and still leaves several frames.
    byte[] noise = new byte[1_500_000];
    new Random(1).nextBytes(noise);
    byte[] body = Arrays.copyOf(noise, 2 * noise.length);
    Files.write(broker.folder().resolve("in"), body);
    command("send", (isCompressed ? "--compress --file in" : "--file in").split(" "));
    Message message;
    try (MessageConsumer consumer = session.createConsumer(queue)) {
      message = next(consumer);
    }
    assertArrayEquals(body, message.getBody(byte[].class));

    BytesMessage back = session.createBytesMessage();
    back.writeBytes(body);
    back.setBooleanProperty("JMS_TIBCO_COMPRESS", isCompressed);
    session.createProducer(queue).send(back);
    command("receive", "--output", "out");
    assertArrayEquals(body, Files.readAllBytes(broker.folder().resolve("out")));
  }

  @Test
  void javaAnswersARequestOnRustsTemporaryQueue() throws Exception {
    try (JMSContext context = factory.createContext()) {
      Future<String> answer =
          CompletableFuture.supplyAsync(() -> command("request", "--timeout", "1min", "EURUSD"));
      Message request = context.createConsumer(queue).receive(PATIENCE_MS);
      assertInstanceOf(TemporaryQueue.class, request.getJMSReplyTo());
      context
          .createProducer()
          .setJMSCorrelationID(request.getJMSMessageID())
          .send(request.getJMSReplyTo(), request.getBody(String.class) + " 1.0842 €");
      assertEquals("EURUSD 1.0842 €\n", await(answer));
    }
  }

  /** Runs a command on the test's queue. */
  private String command(String name, String... flags) {
    List<String> arguments =
        new ArrayList<>(List.of(name, "--queue", assertDoesNotThrow(queue::getQueueName)));
    arguments.addAll(List.of(flags));
    return broker.run(arguments.toArray(String[]::new));
  }

  private static JsonNode parse(String json) {
    return JsonMapper.shared().readTree(json);
  }
}
