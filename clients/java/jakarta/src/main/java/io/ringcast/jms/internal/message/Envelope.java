package io.ringcast.jms.internal.message;

/**
 * The layout of an encoded message.
 *
 * <pre>
 * u8 flags | u64 producer id, u48 sequence | u48 timestamp | bytes header block | body
 *            if HAS_ID                       if HAS_TIMESTAMP  if HAS_HEADERS
 * </pre>
 */
final class Envelope {
  // The delivery mode, in bits 0 and 1 of the flags.
  static final int MODE_MASK = 3;
  static final int PERSISTENT = 0;
  static final int NON_PERSISTENT = 1;
  static final int RELIABLE = 2;

  // The kind of body, in bits 2 to 4.
  static final int KIND_SHIFT = 2;
  static final int KIND_MASK = 7;
  static final int NONE = 0;
  static final int TEXT = 1;
  static final int BYTES = 2;
  static final int MAP = 3;
  static final int STREAM = 4;
  static final int OBJECT = 5;

  static final int HAS_ID = 1 << 5;
  static final int HAS_TIMESTAMP = 1 << 6;
  static final int HAS_HEADERS = 1 << 7;

  static final int TIME_BYTES = 6;
  static final long LATEST_TIME = (1L << 48) - 1;

  private Envelope() {}
}
