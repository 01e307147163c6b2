package io.ringcast.jms.message;

import io.ringcast.jms.wire.MalformedException;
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
