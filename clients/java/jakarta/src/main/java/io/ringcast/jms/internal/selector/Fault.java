package io.ringcast.jms.internal.selector;

/** Why a token is refused, thrown by code that does not know where in the selector it stands. */
final class Fault extends Exception {
  private static final long serialVersionUID = 1;

  Fault(String cause) {
    super(cause, null, false, false);
  }
}
