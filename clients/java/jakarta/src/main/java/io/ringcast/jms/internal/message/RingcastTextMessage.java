package io.ringcast.jms.internal.message;

import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.MalformedException;
import io.ringcast.jms.internal.wire.Output;
import jakarta.jms.JMSException;
import jakarta.jms.TextMessage;

/** A body of one string, which may be null. */
public final class RingcastTextMessage extends RingcastMessage implements TextMessage {
  /** For a received message, null until it is first read. */
  private String text;

  RingcastTextMessage() {}

  @Override
  int bodyKind() {
    return Envelope.TEXT;
  }

  /** Whether the text is null, which a header tells apart from empty. */
  boolean isNull() {
    return isBodyReadOnly
        ? bodyStart == bodyEnd && findHeader(Header.NULL_TEXT, new Input())
        : text == null;
  }

  @Override
  void writeBody(Output out) throws JMSException {
    if (isBodyReadOnly) {
      super.writeBody(out);
    } else if (text != null) {
      out.rawText(text);
    }
  }

  @Override
  public String getText() throws JMSException {
    if (text == null && !isNull()) {
      inflate();
      try {
        text = Input.utf8(body, bodyStart, bodyEnd - bodyStart);
      } catch (MalformedException e) {
        throw Faults.malformed(e);
      }
    }
    return text;
  }

  @Override
  public void setText(String text) throws JMSException {
    checkWritable();
    this.text = text;
  }

  @Override
  public void clearBody() {
    super.clearBody();
    text = null;
  }

  @Override
  Object wholeBody() throws JMSException {
    return getText();
  }
}
