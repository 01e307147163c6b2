package io.ringcast.jms.internal.link;

import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.FrameType;
import io.ringcast.jms.internal.wire.Output;

/** The acks and credit that one subscription owes the broker. Guarded by the outbox's lock. */
final class Receipts {
  private static final int MAX_ACK_FRAME_BYTES = 16 * 1024;

  private final Outbox outbox;
  private final int consumer;
  private boolean isOwed;

  /** The range of tags that may still grow. */
  private long first;

  private long end;

  /** Earlier ranges, encoded. Null while acks have come in order. */
  private Output ranges;

  private long messages;
  private long bytes;

  Receipts(Outbox outbox, int consumer) {
    this.outbox = outbox;
    this.consumer = consumer;
  }

  void acknowledge(long tag) {
    if (tag != end) {
      if (ranges != null && ranges.size() >= MAX_ACK_FRAME_BYTES) {
        outbox.output();
      } else if (first < end) {
        ranges = ranges == null ? new Output() : ranges;
        writeRange(ranges);
      }
      first = tag;
    }
    end = tag + 1;
    owe();
  }

  void grant(long moreMessages, long moreBytes) {
    messages += moreMessages;
    bytes += moreBytes;
    owe();
  }

  private void owe() {
    if (!isOwed) {
      isOwed = true;
      outbox.owe(this);
    }
  }

  void write(Output out) {
    if (first < end) {
      int start = out.startFrame(FrameType.ACK);
      out.varint(consumer);
      if (ranges != null) {
        out.raw(ranges.array(), 0, ranges.size());
        ranges = null;
      }
      writeRange(out);
      out.finishFrame(start);
    }
    if (messages > 0 || bytes > 0) {
      ClientFrames.credit(out, consumer, (int) messages, (int) bytes);
    }
    messages = 0;
    bytes = 0;
    isOwed = false;
  }

  private void writeRange(Output out) {
    out.varint(first);
    out.varint(end - first);
    first = end;
  }
}
