package io.ringcast.jms.internal.wire;

/** Bytes that the protocol does not allow. */
public final class MalformedException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public MalformedException(String fault) {
    super(fault);
  }
}
