package io.ringcast.jms.internal.wire;

import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.ResourceAllocationException;

/** The protocol's {@code error}: an {@link ErrorCode}, and a reason for people. */
public record Refusal(int code, String reason) {
  static Refusal read(Input in) {
    return new Refusal(in.u16(), in.text());
  }

  /** A new exception of the subclass that fits the code, whose error code is the code's name. */
  public JMSException toException() {
    String name = ErrorCode.name(code);
    return switch (code) {
      case ErrorCode.BAD_LOGIN, ErrorCode.TOO_MANY_LOGINS, ErrorCode.NOT_AUTHORIZED ->
          new JMSSecurityException(reason, name);
      case ErrorCode.CLIENT_ID_IN_USE -> new InvalidClientIDException(reason, name);
      case ErrorCode.INVALID_NAME,
          ErrorCode.NO_SUCH_DESTINATION,
          ErrorCode.NO_SUCH_DURABLE,
          ErrorCode.NOT_PERMITTED ->
          new InvalidDestinationException(reason, name);
      case ErrorCode.INVALID_SELECTOR -> new InvalidSelectorException(reason, name);
      case ErrorCode.TOO_MANY_CONNECTIONS,
          ErrorCode.MESSAGE_TOO_LARGE,
          ErrorCode.STORE_FULL,
          ErrorCode.OUT_OF_MEMORY,
          ErrorCode.LIMIT_EXCEEDED,
          ErrorCode.DESTINATION_FULL ->
          new ResourceAllocationException(reason, name);
      case ErrorCode.CLOSED, ErrorCode.DURABLE_IN_USE, ErrorCode.DESTINATION_IN_USE ->
          new IllegalStateException(reason, name);
      default -> new JMSException(reason, name);
    };
  }
}
