package io.ringcast.jms.internal.message;

import io.ringcast.jms.RingcastQueue;
import io.ringcast.jms.internal.wire.Output;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.util.HexFormat;

/** Takes messages to bytes and back, as a send and a receive would. */
final class Trips {
  private Trips() {}

  static byte[] encode(Message message) throws JMSException {
    Output out = new Output(0);
    Messages.adopt(message).encode(out);
    return out.toByteArray();
  }

  /** Decodes from the middle of an array, where a frame would have it. */
  static RingcastMessage decode(byte[] bytes) {
    byte[] frame = new Output().u32(-1).raw(bytes, 0, bytes.length).u32(-1).toByteArray();
    return Messages.decode(frame, 4, bytes.length, new RingcastQueue("q"), 1, null, 0);
  }

  static RingcastMessage decode(String hex) {
    return decode(HexFormat.of().parseHex(hex.replace(" ", "")));
  }

  @SuppressWarnings("unchecked") // A message keeps its kind.
  static <T extends Message> T received(T message) throws JMSException {
    return (T) decode(encode(message));
  }
}
