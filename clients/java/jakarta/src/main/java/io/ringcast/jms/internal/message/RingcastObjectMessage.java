package io.ringcast.jms.internal.message;

import jakarta.jms.JMSException;
import jakarta.jms.ObjectMessage;
import java.io.ObjectInputFilter;
import java.io.Serializable;

/** A body of one object, serialized when it is set and deserialized anew each time it is read. */
public final class RingcastObjectMessage extends RingcastMessage implements ObjectMessage {
  /** The user's filter, or null. */
  private final ObjectInputFilter filter;

  RingcastObjectMessage(ObjectInputFilter filter) {
    this.filter = filter;
  }

  @Override
  int bodyKind() {
    return Envelope.OBJECT;
  }

  @Override
  public void setObject(Serializable object) throws JMSException {
    checkWritable();
    if (object == null) {
      clearBody();
    } else {
      byte[] bytes = Serialization.write(object);
      setBody(bytes, 0, bytes.length);
    }
  }

  @Override
  public Serializable getObject() throws JMSException {
    inflate();
    return bodyStart == bodyEnd
        ? null
        : Serialization.read(body, bodyStart, bodyEnd - bodyStart, filter);
  }

  @Override
  Object wholeBody() throws JMSException {
    return getObject();
  }
}
