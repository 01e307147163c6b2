package io.ringcast.jms.internal.link;

import io.ringcast.jms.internal.wire.BrokerFrame;
import io.ringcast.jms.internal.wire.FrameType;
import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.MalformedException;
import java.io.EOFException;
import java.io.IOException;

/** Cuts what a transport brings into the broker's frames. */
final class FrameReader {
  private static final int MAX_BUFFER_BYTES = 2 * FrameType.MAX_PAYLOAD_BYTES;

  private final Transport transport;

  /** Doubles whenever a read fills it, so that an idle connection stays small. */
  private byte[] buffer = new byte[8 * 1024];

  private int start;
  private int end;
  private int maxPayloadBytes = FrameType.MAX_FIRST_PAYLOAD_BYTES;
  private volatile long bytesRead;

  FrameReader(Transport transport) {
    this.transport = transport;
  }

  /** Any thread may ask, to see signs of life. */
  long bytesRead() {
    return bytesRead;
  }

  /** The frame may point into the buffer, and is good until the next call. */
  BrokerFrame next() throws IOException {
    fill(FrameType.HEADER_BYTES);
    int length =
        buffer[start] & 0xff | (buffer[start + 1] & 0xff) << 8 | (buffer[start + 2] & 0xff) << 16;
    int type = buffer[start + 3] & 0xff;
    if (length > maxPayloadBytes) {
      throw new MalformedException("a frame of " + length + " bytes is over the limit");
    }
    maxPayloadBytes = FrameType.MAX_PAYLOAD_BYTES;
    fill(FrameType.HEADER_BYTES + length);
    start += FrameType.HEADER_BYTES + length;
    return BrokerFrame.read(type, new Input(buffer, start - length, length));
  }

  private void fill(int wanted) throws IOException {
    while (end - start < wanted) {
      if (start > 0 || end == buffer.length) {
        boolean grows = end == buffer.length && buffer.length < MAX_BUFFER_BYTES;
        byte[] next = grows ? new byte[2 * buffer.length] : buffer;
        System.arraycopy(buffer, start, next, 0, end - start);
        buffer = next;
        end -= start;
        start = 0;
      }
      int count = transport.read(buffer, end, buffer.length - end);
      if (count < 0) {
        throw new EOFException("the broker ended the connection without saying why");
      }
      end += count;
      bytesRead += count;
    }
  }
}
