package io.ringcast.jms.internal.link;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.Output;
import java.io.ByteArrayOutputStream;
import java.net.InetAddress;
import java.util.concurrent.locks.ReentrantLock;
import org.junit.jupiter.api.Test;

/** When the outbox writes, and what gathers while the socket is busy. */
class OutboxTest {
  private final ByteArrayOutputStream written = new ByteArrayOutputStream();
  private final ReentrantLock lock = new ReentrantLock();
  private boolean isBusy;

  private final Outbox outbox =
      new Outbox(
          new Transport() {
            @Override
            public int offer(byte[] from, int offset, int length) {
              int taken = isBusy ? 0 : length;
              written.write(from, offset, taken);
              return taken;
            }

            @Override
            public int read(byte[] into, int offset, int length) {
              throw new AssertionError("an outbox does not read");
            }

            @Override
            public void write(byte[] from, int offset, int length) {
              throw new AssertionError("only the writer thread may wait");
            }

            @Override
            public InetAddress brokerAddress() {
              return InetAddress.getLoopbackAddress();
            }

            @Override
            public InetAddress localAddress() {
              return brokerAddress();
            }

            @Override
            public void close() {}
          },
          0,
          lock,
          lock.newCondition());

  private final Receipts receipts = new Receipts(outbox, 3);

  private void acknowledge(long... tags) {
    outbox.lock.lock();
    for (long tag : tags) {
      receipts.acknowledge(tag);
      outbox.flushOrGather();
    }
    outbox.lock.unlock();
  }

  @Test
  void aLoneAckIsWrittenAtOnceAndThoseBehindABusySocketBecomeRanges() {
    Output expected = new Output();
    acknowledge(0);
    ClientFrames.ack(expected, 3, 0, 1);
    assertArrayEquals(expected.toByteArray(), written.toByteArray());

    isBusy = true;
    acknowledge(1, 2, 3, 4, 9, 10);
    isBusy = false;
    outbox.sendReceipts();
    outbox.sendReceipts();
    ClientFrames.ack(expected, 3, 1, 1);
    ClientFrames.ack(expected, 3, 2, 3, 9, 2);
    assertArrayEquals(expected.toByteArray(), written.toByteArray());
  }
}
