package io.ringcast.jms.internal.link;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;

/**
 * TCP, on a channel that does not block. An application's thread can therefore write to it with no
 * risk of waiting for a frozen broker, or of closing it by being interrupted.
 */
final class PlainTransport implements Transport {
  /**
   * The JDK copies each write through a native buffer of that size, and keeps it for the thread.
   */
  private static final int MAX_WRITE_BYTES = 128 * 1024;

  private final SocketChannel channel;
  private final Selector readable;
  private final Selector writable;

  /** Whether the last read emptied the socket, so that another would be a wasted system call. */
  private boolean isDry;

  PlainTransport(InetSocketAddress address, int timeoutMs) throws IOException {
    channel = SocketChannel.open();
    Selector forReads = null;
    Selector forWrites = null;
    try {
      channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
      channel.socket().connect(address, timeoutMs);
      channel.configureBlocking(false);
      forReads = Selector.open();
      forWrites = Selector.open();
      channel.register(forReads, SelectionKey.OP_READ);
      channel.register(forWrites, SelectionKey.OP_WRITE);
    } catch (IOException failure) {
      Transport.closeAll(channel, forReads, forWrites);
      throw failure;
    }
    readable = forReads;
    writable = forWrites;
  }

  @Override
  public int read(byte[] into, int offset, int length) throws IOException {
    int count;
    do {
      if (isDry) {
        await(readable);
      }
      count = channel.read(ByteBuffer.wrap(into, offset, length));
      isDry = count < length;
    } while (count == 0);
    return count;
  }

  @Override
  public int offer(byte[] from, int offset, int length) throws IOException {
    return channel.write(ByteBuffer.wrap(from, offset, Math.min(length, MAX_WRITE_BYTES)));
  }

  @Override
  public void write(byte[] from, int offset, int length) throws IOException {
    for (int done = 0; done < length; ) {
      int count = offer(from, offset + done, length - done);
      if (count == 0) {
        await(writable);
      }
      done += count;
    }
  }

  private static void await(Selector selector) throws IOException {
    if (Thread.currentThread().isInterrupted()) {
      throw new IOException("the thread was interrupted");
    }
    try {
      selector.select(key -> {});
    } catch (ClosedSelectorException | CancelledKeyException closed) {
      throw new ClosedChannelException();
    }
  }

  @Override
  public InetAddress localAddress() {
    return channel.socket().getLocalAddress();
  }

  @Override
  public InetAddress brokerAddress() {
    return channel.socket().getInetAddress();
  }

  @Override
  public void close() {
    Transport.closeAll(channel, readable, writable);
  }
}
