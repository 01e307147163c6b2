package io.ringcast.jms.internal.message;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Copies another provider's message, through the standard interfaces alone. */
final class Foreign {
  private static final int CHUNK_BYTES = 8192;

  private Foreign() {}

  /** Copies the body, the properties, and the headers that a send does not set. */
  static RingcastMessage copy(Message foreign) throws JMSException {
    RingcastMessage own = blankLike(foreign);
    own.setJMSCorrelationID(foreign.getJMSCorrelationID());
    own.setJMSReplyTo(foreign.getJMSReplyTo());
    own.setJMSType(foreign.getJMSType());
    for (Enumeration<?> names = foreign.getPropertyNames();
        names != null && names.hasMoreElements(); ) {
      String name = (String) names.nextElement();
      own.setObjectProperty(name, foreign.getObjectProperty(name));
    }
    copyBody(foreign, own);
    return own;
  }

  private static RingcastMessage blankLike(Message foreign) {
    if (foreign instanceof TextMessage) {
      return Messages.text();
    } else if (foreign instanceof BytesMessage) {
      return Messages.bytes();
    } else if (foreign instanceof MapMessage) {
      return Messages.map();
    } else if (foreign instanceof StreamMessage) {
      return Messages.stream();
    }
    return foreign instanceof ObjectMessage ? Messages.object(null) : Messages.create();
  }

  private static void copyBody(Message foreign, RingcastMessage own) throws JMSException {
    if (own instanceof TextMessage text) {
      text.setText(((TextMessage) foreign).getText());
    } else if (own instanceof BytesMessage bytes) {
      copyBytes((BytesMessage) foreign, bytes);
    } else if (own instanceof MapMessage map) {
      for (Map.Entry<String, Object> entry : entries((MapMessage) foreign).entrySet()) {
        map.setObject(entry.getKey(), allowingNesting(own, entry.getValue()));
      }
    } else if (own instanceof StreamMessage stream) {
      for (Object value : values((StreamMessage) foreign)) {
        stream.writeObject(allowingNesting(own, value));
      }
    } else if (own instanceof ObjectMessage object) {
      object.setObject(((ObjectMessage) foreign).getObject());
    }
  }

  /** The other provider has accepted the value, so its application need not have set our flag. */
  private static Object allowingNesting(RingcastMessage own, Object value) {
    if (!Values.isScalar(value) && !(value instanceof byte[])) {
      own.flagNesting();
    }
    return value;
  }

  private static void copyBytes(BytesMessage from, BytesMessage to) throws JMSException {
    from.reset();
    byte[] chunk = new byte[CHUNK_BYTES];
    for (int count; (count = from.readBytes(chunk)) > 0; ) {
      to.writeBytes(chunk, 0, count);
    }
    from.reset();
  }

  static Map<String, Object> entries(MapMessage map) throws JMSException {
    Map<String, Object> entries = new LinkedHashMap<>();
    for (Enumeration<?> names = map.getMapNames(); names.hasMoreElements(); ) {
      String name = (String) names.nextElement();
      entries.put(name, map.getObject(name));
    }
    return entries;
  }

  /** Leaves the stream read-only, and at its start. */
  static List<Object> values(StreamMessage stream) throws JMSException {
    List<Object> values = new ArrayList<>();
    stream.reset();
    try {
      while (true) {
        values.add(stream.readObject());
      }
    } catch (MessageEOFException end) {
      stream.reset();
      return values;
    }
  }
}
