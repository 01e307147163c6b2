package io.ringcast.jms.internal.selector;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.internal.message.Messages;
import io.ringcast.jms.internal.message.RingcastMessage;
import io.ringcast.jms.internal.wire.Output;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import java.io.InputStream;
import java.util.Random;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Selectors, from text to a verdict on a received message. */
class SelectorTest {
  @Test
  void verdictsAndRefusalsAreTheBrokers() throws Exception {
    RingcastMessage message = null;
    try (InputStream cases = SelectorTest.class.getResourceAsStream("cases.txt")) {
      for (String line : new String(cases.readAllBytes(), UTF_8).split("\n")) {
        String word = line.split(" ")[0];
        String rest = line.substring(Math.min(line.length(), word.length() + 1));
        switch (word) {
          case "", "#" -> {}
          case "given" -> message = with(rest);
          case "refused" -> assertRefused(rest);
          default -> assertEquals(word, verdict(rest, message), rest);
        }
      }
    }
  }

  @Test
  void blankTextIsNoSelector() throws Exception {
    assertNull(Selector.parse(null));
    assertNull(Selector.parse(" \t\r\n\f"));
  }

  @Test
  void aRefusalHasTheCodeThePositionAndTheCause() {
    var refusal =
        assertThrows(InvalidSelectorException.class, () -> Selector.parse("size > 'big'"));
    assertEquals("invalid_selector", refusal.getErrorCode());
    assertEquals(
        "the selector is invalid at position 8: expected a number, but this is a string",
        refusal.getMessage());
  }

  @Test
  void headersAreReadAsTheConsumerSeesThem() throws Exception {
    RingcastMessage message = Messages.create();
    message.setJMSCorrelationID("order-7");
    message.stamp(Messages.RELIABLE, 9, 5, 7, 6, true, 0xab, 0x1f, null);
    String text =
        "JMSDeliveryMode = 'RELIABLE' AND JMSPriority = 9 AND JMSCorrelationID = 'order-7' AND"
            + " JMSMessageID = 'ID:00000000000000ab:1f' AND JMSTimestamp = 5 AND JMSDeliveryTime ="
            + " 6 AND JMSExpiration = 7 AND JMSRedelivered AND JMSXDeliveryCount = 2";
    assertEquals("true", verdict(text, received(message, 2)));
  }

  @Test
  void whatIsAtALimitWorksAndWhatIsPastItIsRefused() throws Exception {
    RingcastMessage message = with("a=string:xyz");
    String[] atLimits = {
      "a <> '" + "x".repeat(128 * 1024 - 7) + "'",
      "(a = 'xyz' AND ".repeat(100) + "TRUE" + ")".repeat(100),
      "0" + "+1".repeat(60_000) + "=60000",
      joined(256, index -> "p" + index + " IS NULL"),
      joined(256, index -> "a LIKE '%y%'"),
      "a NOT LIKE '%" + "_".repeat(128) + "%'"
    };
    for (String text : atLimits) {
      assertTrue(Selector.parse(text).matches(message));
    }
    assertRefused(atLimits[0] + "^ ");
    assertRefused("€".repeat(128 * 1024 / 3) + "^€");
    for (String opener : new String[] {"(", "NOT ", "-", "+"}) {
      assertRefused(opener.repeat(100) + "^" + opener.repeat(20_000) + "a");
    }
    assertRefused(atLimits[3] + " AND ^another");
    assertRefused(atLimits[4] + " AND a LIKE ^'%y%'");
    assertRefused("a LIKE ^'%" + "_".repeat(129) + "%'");
  }

  @Test
  void likeAgreesWithARegularExpression() throws Exception {
    Random random = new Random(1);
    for (int round = 0; round < 5000; round++) {
      String pattern = words(random, "a", "a", "b", "😀", "%", "%", "_");
      String value = words(random, "a", "a", "b", "😀");
      boolean expected = value.matches(pattern.replace("%", ".*").replace("_", "."));
      assertEquals(
          expected,
          Selector.parse("a LIKE '" + pattern + "'").matches(with("a=string:" + value)),
          value + " LIKE " + pattern);
    }
  }

  private static String words(Random random, String... choices) {
    return random
        .ints(random.nextInt(8), 0, choices.length)
        .mapToObj(index -> choices[index])
        .collect(joining());
  }

  private static String joined(int count, IntFunction<String> term) {
    return IntStream.range(0, count).mapToObj(term).collect(joining(" AND "));
  }

  private static String verdict(String text, RingcastMessage message) throws JMSException {
    boolean isFalse = Selector.parse("NOT (" + text + ")").matches(message);
    if (Selector.parse(text).matches(message)) {
      assertFalse(isFalse, text);
      return "true";
    }
    return isFalse ? "false" : "unknown";
  }

  private static void assertRefused(String marked) {
    int position = marked.codePointCount(0, marked.indexOf('^')) + 1;
    String reason =
        assertThrows(
                InvalidSelectorException.class,
                () -> Selector.parse(marked.replace("^", "")),
                marked)
            .getMessage();
    assertTrue(reason.contains("position " + position + ":"), marked + ": " + reason);
  }

  private static RingcastMessage with(String properties) throws JMSException {
    RingcastMessage message = Messages.create();
    for (String property : properties.isEmpty() ? new String[0] : properties.split(" ")) {
      String[] parts = property.split("[=:]", 3);
      message.setObjectProperty(parts[0], value(parts[1], parts[2]));
    }
    return received(message);
  }

  private static Object value(String type, String text) {
    return switch (type) {
      case "boolean" -> Boolean.valueOf(text);
      case "byte" -> Byte.valueOf(text);
      case "int" -> Integer.valueOf(text);
      case "long" -> Long.valueOf(text);
      case "float" -> Float.valueOf(text);
      case "double" -> Double.valueOf(text);
      default -> text;
    };
  }

  private static RingcastMessage received(RingcastMessage message) throws JMSException {
    return received(message, 1);
  }

  private static RingcastMessage received(RingcastMessage message, int deliveryCount)
      throws JMSException {
    Output out = new Output();
    message.encode(out);
    return Messages.decode(out.array(), 0, out.size(), null, deliveryCount, null, 0);
  }
}
