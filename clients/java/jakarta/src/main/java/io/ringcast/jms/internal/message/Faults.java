package io.ringcast.jms.internal.message;

import io.ringcast.jms.internal.wire.MalformedException;
import jakarta.jms.MessageFormatException;

/** Makes the exceptions that have a cause. */
final class Faults {
  private Faults() {}

  static MessageFormatException malformed(MalformedException cause) {
    return format("the message is malformed: " + cause.getMessage(), cause);
  }

  static MessageFormatException format(String reason, Throwable cause) {
    MessageFormatException fault = new MessageFormatException(reason);
    fault.initCause(cause);
    if (cause instanceof Exception linked) {
      fault.setLinkedException(linked);
    }
    return fault;
  }
}
