package io.ringcast.jms.internal.session;

import jakarta.jms.IllegalStateException;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidClientIDRuntimeException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.InvalidSelectorRuntimeException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.JMSSecurityRuntimeException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.MessageNotWriteableRuntimeException;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.ResourceAllocationRuntimeException;
import jakarta.jms.TransactionRolledBackException;
import jakarta.jms.TransactionRolledBackRuntimeException;

/** Turns the classic API's exceptions into the simplified API's. */
public final class Unchecked {
  /** A call of the classic API that has a result. */
  @FunctionalInterface
  public interface Call<T> {
    T call() throws JMSException;
  }

  /** A call of the classic API that has none. */
  @FunctionalInterface
  public interface Action {
    void run() throws JMSException;
  }

  private Unchecked() {}

  public static <T> T get(Call<T> call) {
    try {
      return call.call();
    } catch (JMSException failure) {
      throw of(failure);
    }
  }

  public static void run(Action action) {
    try {
      action.run();
    } catch (JMSException failure) {
      throw of(failure);
    }
  }

  public static JMSRuntimeException of(JMSException failure) {
    String text = failure.getMessage();
    String code = failure.getErrorCode();
    if (failure instanceof IllegalStateException) {
      return new IllegalStateRuntimeException(text, code, failure);
    } else if (failure instanceof InvalidClientIDException) {
      return new InvalidClientIDRuntimeException(text, code, failure);
    } else if (failure instanceof InvalidDestinationException) {
      return new InvalidDestinationRuntimeException(text, code, failure);
    } else if (failure instanceof InvalidSelectorException) {
      return new InvalidSelectorRuntimeException(text, code, failure);
    } else if (failure instanceof JMSSecurityException) {
      return new JMSSecurityRuntimeException(text, code, failure);
    } else if (failure instanceof MessageFormatException) {
      return new MessageFormatRuntimeException(text, code, failure);
    } else if (failure instanceof MessageNotWriteableException) {
      return new MessageNotWriteableRuntimeException(text, code, failure);
    } else if (failure instanceof ResourceAllocationException) {
      return new ResourceAllocationRuntimeException(text, code, failure);
    } else if (failure instanceof TransactionRolledBackException) {
      return new TransactionRolledBackRuntimeException(text, code, failure);
    }
    return new JMSRuntimeException(text, code, failure);
  }
}
