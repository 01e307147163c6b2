package io.ringcast.jms.internal.message;

/** The tags of the header block. */
final class Header {
  static final int PRIORITY = 0x01;
  static final int EXPIRATION = 0x02;
  static final int DELIVERY_TIME = 0x03;
  static final int CORRELATION_ID = 0x04;
  static final int REPLY_TO = 0x05;
  static final int TYPE = 0x06;
  static final int PUBLISHER = 0x07;
  static final int COMPRESSION = 0x08;
  static final int NULL_TEXT = 0x09;
  static final int PROVIDER_PROPERTIES = 0x3f;
  static final int PROPERTIES = 0x40;
  static final int LAST = 0xff;

  static final int MAX_BLOCK_BYTES = 1_000_000;

  private Header() {}
}
