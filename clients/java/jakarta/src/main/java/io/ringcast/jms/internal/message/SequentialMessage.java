package io.ringcast.jms.internal.message;

import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.Output;
import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotReadableException;

/** A body that is write-only until {@link #reset}, and then read-only from its start. */
abstract class SequentialMessage extends RingcastMessage {
  private static final int MIN_CAPACITY = 32;

  /** What has been written. Null while that is nothing, and while the body is read-only. */
  private Output written;

  /** How many bytes of the body have been read. */
  int position;

  /** Where to write. The first write's {@code length} sizes it, as that is often the only one. */
  final Output sink(int length) throws JMSException {
    checkWritable();
    if (written == null) {
      written = new Output(Math.max(length, MIN_CAPACITY));
    }
    return written;
  }

  /** Readies the body for reading, and returns how many of its bytes are left. */
  final int unread() throws JMSException {
    if (!isBodyReadOnly) {
      throw new MessageNotReadableException("the body is write-only until reset");
    }
    inflate();
    return bodyEnd - bodyStart - position;
  }

  @Override
  final Input openBody() throws MessageFormatException {
    return written == null ? super.openBody() : new Input(written.array(), 0, written.size());
  }

  @Override
  final void writeBody(Output out) throws JMSException {
    if (written == null) {
      super.writeBody(out);
    } else {
      out.raw(written.array(), 0, written.size());
    }
  }

  public void reset() {
    if (written != null) {
      setBody(written.array(), 0, written.size());
      written = null;
    }
    isBodyReadOnly = true;
    position = 0;
  }

  @Override
  public void clearBody() {
    super.clearBody();
    written = null;
  }
}
