package io.ringcast.jms.internal.message;

import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.MalformedException;
import io.ringcast.jms.internal.wire.Output;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.MessageFormatException;
import jakarta.jms.StreamMessage;
import java.lang.reflect.Array;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * A map or a list inside a body, kept encoded. Applications read it as a message, one level at a
 * time, so no input makes decoding recurse.
 */
record Nested(boolean isMap, byte[] array, int offset, int length) {
  private static final int MAX_DEPTH = 32;

  static boolean canHold(Object value) {
    return isMapLike(value)
        || value instanceof StreamMessage
        || value instanceof List
        || value.getClass().isArray();
  }

  private static boolean isMapLike(Object value) {
    return value instanceof MapMessage || value instanceof Map;
  }

  /** A copy of what {@code container} holds now. */
  static Nested of(Object container) throws JMSException {
    Output out = new Output();
    writeContents(out, container, 1);
    return new Nested(isMapLike(container), out.array(), 0, out.size());
  }

  /** A read-only MapMessage or StreamMessage with this for its body. */
  RingcastMessage open() {
    RingcastMessage message = isMap ? new RingcastMapMessage() : new RingcastStreamMessage();
    message.setBody(array, offset, offset + length);
    message.isBodyReadOnly = true;
    message.holdsNested = holdsMore();
    return message;
  }

  private boolean holdsMore() {
    Input in = new Input(array, offset, length);
    try {
      while (in.remaining() > 0) {
        if (isMap) {
          in.skip(in.varint32());
        }
        int start = in.position();
        Values.skip(in);
        if (array[start] >= Values.LIST) {
          return true;
        }
      }
    } catch (MalformedException e) {
      // Whoever reads that far is told.
    }
    return false;
  }

  private static void writeContents(Output out, Object container, int depth) throws JMSException {
    if (depth > MAX_DEPTH) {
      throw new MessageFormatException("lists and maps nest more than " + MAX_DEPTH + " deep");
    }
    if (isMapLike(container)) {
      Map<?, ?> entries =
          container instanceof MapMessage map ? Foreign.entries(map) : (Map<?, ?>) container;
      for (Map.Entry<?, ?> entry : entries.entrySet()) {
        if (!(entry.getKey() instanceof String name) || name.isEmpty()) {
          throw new MessageFormatException("a nested map's keys must be strings, and not empty");
        }
        writeValue(out.text(name), entry.getValue(), depth);
      }
    } else {
      for (Object value : elements(container)) {
        writeValue(out, value, depth);
      }
    }
  }

  private static List<?> elements(Object container) throws JMSException {
    if (container instanceof RingcastStreamMessage own) {
      return own.values();
    } else if (container instanceof StreamMessage stream) {
      return Foreign.values(stream);
    } else if (container instanceof List<?> list) {
      return list;
    }
    return IntStream.range(0, Array.getLength(container))
        .mapToObj(index -> Array.get(container, index))
        .toList();
  }

  private static void writeValue(Output out, Object value, int depth) throws JMSException {
    if (Values.isScalar(value) || value instanceof byte[]) {
      Values.write(out, value);
      return;
    }
    Object container = Values.expose(value);
    if (!canHold(container)) {
      throw new MessageFormatException("a body cannot hold a " + value.getClass().getName());
    }
    int start = out.u8(isMapLike(container) ? Values.MAP : Values.LIST).startBytes();
    writeContents(out, container, depth + 1);
    out.finishBytes(start);
  }
}
