package io.ringcast.conformance.crossing;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** A message of each kind with awkward values in it, and a way to compare messages. */
final class Samples {
  static final String TEXT = "colon: back\\slash\r\nnul\0 é€😀 ";
  static final byte[] BYTES = {0, -1, '\n', 0, -61};

  static final Map<String, Object> PROPERTIES =
      Map.of(
          "yes",
          true,
          "tiny",
          Byte.MIN_VALUE,
          "small",
          Short.MIN_VALUE,
          "whole",
          Integer.MIN_VALUE,
          "large",
          Long.MAX_VALUE,
          "single",
          0.1f,
          "precise",
          -1.0842,
          "words",
          "colon: back\\slash\r\n é€😀 ");

  private static final List<Object> VALUES =
      Arrays.asList(
          true,
          (byte) -1,
          (short) -2,
          -3,
          Long.MIN_VALUE,
          0.1f,
          Double.NaN,
          '€',
          TEXT,
          BYTES,
          null);

  private Samples() {}

  /** The kinds are named as {@code ringcast receive --json} names them. */
  static Message of(String kind, Session session) throws JMSException {
    Message message = withBody(kind, session);
    for (Map.Entry<String, Object> property : PROPERTIES.entrySet()) {
      message.setObjectProperty(property.getKey(), property.getValue());
    }
    message.setJMSCorrelationID("c:1 é");
    message.setJMSType("order");
    return message;
  }

  private static Message withBody(String kind, Session session) throws JMSException {
    switch (kind) {
      case "text":
        return session.createTextMessage(TEXT);
      case "bytes":
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(BYTES);
        return bytes;
      case "map":
        MapMessage map = session.createMapMessage();
        for (int index = 0; index < VALUES.size(); index++) {
          map.setObject("k" + index, VALUES.get(index));
        }
        return map;
      case "stream":
        StreamMessage stream = session.createStreamMessage();
        for (Object value : VALUES) {
          stream.writeObject(value);
        }
        return stream;
      case "object":
        return session.createObjectMessage(new ArrayList<>(List.of(TEXT, 1L)));
      default:
        return session.createMessage();
    }
  }

  /** A message's kind and body, equal to another's only if each value's type is the same too. */
  static List<Object> body(Message message) throws JMSException {
    if (message instanceof TextMessage text) {
      return Arrays.asList("text", text.getText());
    } else if (message instanceof BytesMessage) {
      return Arrays.asList("bytes", comparable(message.getBody(byte[].class)));
    } else if (message instanceof ObjectMessage object) {
      return Arrays.asList("object", object.getObject());
    } else if (message instanceof MapMessage map) {
      Map<String, Object> entries = new TreeMap<>();
      for (String name : names(map.getMapNames())) {
        entries.put(name, comparable(map.getObject(name)));
      }
      return List.of("map", entries);
    } else if (message instanceof StreamMessage stream) {
      List<Object> values = new ArrayList<>();
      stream.reset();
      try {
        while (true) {
          values.add(comparable(stream.readObject()));
        }
      } catch (MessageEOFException end) {
        return List.of("stream", values);
      }
    }
    return List.of("none");
  }

  /** The application's properties, without the provider's. */
  static Map<String, Object> properties(Message message) throws JMSException {
    Map<String, Object> properties = new TreeMap<>();
    for (String name : names(message.getPropertyNames())) {
      if (!name.startsWith("JMS")) {
        properties.put(name, message.getObjectProperty(name));
      }
    }
    return properties;
  }

  private static List<String> names(Enumeration<?> names) {
    return Collections.list(names).stream().map(String.class::cast).toList();
  }

  private static Object comparable(Object value) {
    return value instanceof byte[] bytes ? ByteBuffer.wrap(bytes) : value;
  }
}
