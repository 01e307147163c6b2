package io.ringcast.jms.internal.message;

import static io.ringcast.jms.internal.message.Trips.received;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.StreamMessage;
import java.lang.reflect.InvocationTargetException;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Every cell of the specification's conversion tables, for properties, maps and streams. */
class ConversionTest {
  private static final List<String> TYPES =
      List.of("Boolean", "Byte", "Short", "Char", "Int", "Long", "Float", "Double", "String");
  private static final Object X = MessageFormatException.class;
  private static final Object NUMBER = NumberFormatException.class;
  private static final Object NULL = NullPointerException.class;

  /** A value, and what reading it as each of the types gives or throws. */
  static Stream<Arguments> table() {
    return Stream.of(
        row(true, true, X, X, X, X, X, X, X, "true"),
        row((byte) -1, X, (byte) -1, (short) -1, X, -1, -1L, X, X, "-1"),
        row((short) -2, X, X, (short) -2, X, -2, -2L, X, X, "-2"),
        row('c', X, X, X, 'c', X, X, X, X, "c"),
        row(3, X, X, X, X, 3, 3L, X, X, "3"),
        row(4L, X, X, X, X, X, 4L, X, X, "4"),
        row(1.5f, X, X, X, X, X, X, 1.5f, 1.5, "1.5"),
        row(2.5, X, X, X, X, X, X, X, 2.5, "2.5"),
        row("7", false, (byte) 7, (short) 7, X, 7, 7L, 7f, 7.0, "7"),
        row("True", true, NUMBER, NUMBER, X, NUMBER, NUMBER, NUMBER, NUMBER, "True"),
        row(new byte[] {1}, X, X, X, X, X, X, X, X, X),
        row(null, false, NUMBER, NUMBER, NULL, NUMBER, NUMBER, NULL, NULL, null));
  }

  private static Arguments row(Object value, Object... results) {
    return Arguments.of(value, results);
  }

  @ParameterizedTest
  @MethodSource("table")
  void aPropertyIsReadByTheTable(Object value, Object[] results) throws Exception {
    Message message = Messages.create();
    if (value instanceof Character || value instanceof byte[]) {
      assertThrows(MessageFormatException.class, () -> message.setObjectProperty("a", value));
      return;
    }
    message.setObjectProperty("a", value);
    for (Message each : List.of(message, received(message))) {
      assertEquals(value, each.getObjectProperty("a"));
      for (String type : TYPES) {
        if (!type.equals("Char")) {
          assertCall(results[TYPES.indexOf(type)], each, "get" + type + "Property", "a");
        }
      }
    }
  }

  @ParameterizedTest
  @MethodSource("table")
  void aMapEntryIsReadByTheTable(Object value, Object[] results) throws Exception {
    MapMessage map = Messages.map();
    map.setObject("a", value);
    for (MapMessage each : List.of(map, received(map))) {
      for (String type : TYPES) {
        assertCall(results[TYPES.indexOf(type)], each, "get" + type, "a");
      }
      assertCall(value == null || value instanceof byte[] ? value : X, each, "getBytes", "a");
    }
  }

  @ParameterizedTest
  @MethodSource("table")
  void aStreamIsReadByTheTableAndMovesOnlyOnSuccess(Object value, Object[] results)
      throws Exception {
    StreamMessage stream = Messages.stream();
    stream.writeObject(value);
    stream.writeString("next");
    for (String type : TYPES) {
      StreamMessage each = received(stream);
      Object result = results[TYPES.indexOf(type)];
      assertCall(result, each, "read" + type, null);
      assertCall(result instanceof Class ? value : "next", each, "readObject", null);
    }
  }

  private static void assertCall(Object expected, Message message, String method, String name)
      throws ReflectiveOperationException {
    try {
      Object result =
          name == null
              ? message.getClass().getMethod(method).invoke(message)
              : message.getClass().getMethod(method, String.class).invoke(message, name);
      assertTrue(Objects.deepEquals(expected, result), method + " gave " + result);
    } catch (InvocationTargetException e) {
      assertEquals(expected, e.getCause().getClass(), method);
    }
  }
}
