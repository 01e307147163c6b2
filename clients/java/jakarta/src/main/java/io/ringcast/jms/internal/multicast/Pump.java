package io.ringcast.jms.internal.multicast;

import io.ringcast.jms.internal.wire.BrokerFrame.Join;
import io.ringcast.jms.internal.wire.ClientFrames;
import java.io.Closeable;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * The thread that reads a connection's multicast sockets, sends their NAKs and watches their
 * health. It runs only while there is a channel, and works under the monitor of {@link Channels}.
 */
final class Pump implements Channels.Network {
  /** How many datagrams of a socket make one hand-off: about 1,000 quotes, or 0.1 ms of work. */
  private static final int RUN_DATAGRAMS = 64;

  /** More full datagrams than a socket's buffer holds. */
  private static final int DRAIN_DATAGRAMS = 16_384;

  private static final long TICK_NS = 50_000_000;
  private static final AtomicBoolean HAS_WARNED_OF_BUFFER = new AtomicBoolean();

  private static final class Port {
    final Channel channel;
    final Sockets sockets;
    final String place;

    /** Where the stream's first datagram came from, and so where NAKs go. */
    SocketAddress sender;

    boolean isGroupReady;
    boolean isOwnReady;

    Port(Channel channel, Sockets sockets, String place) {
      this.channel = channel;
      this.sockets = sockets;
      this.place = place;
    }
  }

  private final Channels channels;
  private final Control control;

  private final List<Port> ports = new ArrayList<>();

  /** Null while no thread runs. */
  private Selector selector;

  private ByteBuffer buffer;
  private byte[] datagram;

  Pump(Channels channels, Control control) {
    this.channels = channels;
    this.control = control;
  }

  @Override
  public void open(Channel channel, Join join, String interfaceName) throws IOException {
    InetSocketAddress group = new InetSocketAddress(join.group(), join.port());
    String place = join.group().getHostAddress() + ":" + join.port();
    try {
      InetAddress local =
          interfaceName != null
              ? Sockets.named(interfaceName)
              : Sockets.toward(
                  group, join.brokerInterface(), control.localAddress(), control.brokerAddress());
      place += " on interface " + local.getHostAddress();
      Port port = new Port(channel, Sockets.open(group, local), place);
      ports.add(port);
      if (selector == null) {
        start();
      }
      port.sockets.group.register(selector, SelectionKey.OP_READ, port);
      port.sockets.own.register(selector, SelectionKey.OP_READ, port);
      selector.wakeup();
      warnOfSmallBuffer(port.sockets.bufferBytes());
    } catch (IOException failure) {
      throw new IOException("cannot join " + place + ": " + failure.getMessage(), failure);
    }
  }

  private void start() throws IOException {
    if (buffer == null) {
      // The extra byte shows a datagram that is too long.
      datagram = new byte[Datagram.MAX_BYTES + 1];
      buffer = ByteBuffer.allocateDirect(datagram.length);
    }
    Selector own = Selector.open();
    selector = own;
    Thread thread = new Thread(() -> run(own), "ringcast-multicast");
    thread.setDaemon(true);
    thread.start();
  }

  private static void warnOfSmallBuffer(int bytes) {
    if (bytes < Sockets.WANTED_BUFFER_BYTES && !HAS_WARNED_OF_BUFFER.getAndSet(true)) {
      Channels.LOG.log(
          Level.WARNING,
          ("The multicast receive buffer is capped at %d bytes, so bursts will need more repairs;"
                  + " on Linux, raise it with `sysctl -w net.core.rmem_max=%d`")
              .formatted(bytes, Sockets.WANTED_BUFFER_BYTES));
    }
  }

  @Override
  public void drain(Channel channel) {
    Port port = portOf(channel);
    try {
      read(port, port.sockets.group, DRAIN_DATAGRAMS);
      read(port, port.sockets.own, DRAIN_DATAGRAMS);
    } catch (IOException failure) {
      Channels.LOG.log(Level.DEBUG, "Cannot read the last of " + port.place, failure);
    }
  }

  @Override
  public void close(Channel channel) {
    Port port = portOf(channel);
    if (port != null) {
      Channels.LOG.log(Level.DEBUG, () -> "Left " + port.place + ": " + channel.receiver);
      ports.remove(port);
      release(port.sockets);
    }
    if (selector != null) {
      selector.wakeup();
    }
  }

  private Port portOf(Channel channel) {
    return ports.stream().filter(port -> port.channel == channel).findAny().orElse(null);
  }

  private static void release(Closeable resource) {
    try {
      resource.close();
    } catch (IOException failure) {
      Channels.LOG.log(Level.DEBUG, "Cannot close a multicast socket", failure);
    }
  }

  private void run(Selector own) {
    try {
      for (long waitNs = 0; waitNs >= 0; waitNs = turn()) {
        if (waitNs == 0) {
          own.selectNow(Pump::noteReady);
        } else {
          own.select(Pump::noteReady, (waitNs + 999_999) / 1_000_000);
        }
      }
    } catch (IOException | RuntimeException | OutOfMemoryError failure) {
      synchronized (channels) {
        selector = null;
        for (Port port : List.copyOf(ports)) {
          channels.giveUp(port.channel, "cannot receive " + port.place + ": " + failure);
        }
      }
    } finally {
      release(own);
    }
  }

  private static void noteReady(SelectionKey key) {
    Port port = (Port) key.attachment();
    port.isGroupReady |= key.channel() == port.sockets.group;
    port.isOwnReady |= key.channel() == port.sockets.own;
  }

  /** Returns how long to wait for datagrams, or -1 if the thread is to end. */
  private long turn() throws IOException {
    synchronized (channels) {
      channels.reap();
      long due = Holes.NEVER;
      for (int index = ports.size() - 1; index >= 0; index--) {
        due = Math.min(due, serve(ports.get(index)));
      }
      if (ports.isEmpty()) {
        selector = null;
        return -1;
      }
      return Math.max(0, Math.min(due - channels.now(), TICK_NS));
    }
  }

  /** Returns when the port's next NAK is due. */
  private long serve(Port port) throws IOException {
    Channel channel = port.channel;
    if (port.isOwnReady) {
      read(port, port.sockets.own, 4 * RUN_DATAGRAMS);
    }
    if (port.isGroupReady) {
      read(port, port.sockets.group, RUN_DATAGRAMS);
    }
    port.isOwnReady = false;
    port.isGroupReady = false;
    channel.flush();
    long now = channels.now();
    for (byte[] nak; (nak = channel.receiver.pollNak(now)) != null; ) {
      try {
        port.sockets.own.send(ByteBuffer.wrap(nak), port.sender);
      } catch (IOException failure) {
        // It is repeated like any lost NAK, until the channel is given up for lack of repairs.
        Channels.LOG.log(Level.DEBUG, "Cannot ask for a repair of " + port.place, failure);
      }
    }
    if (channel.receiver.takeNamesWanted()) {
      control.send(out -> ClientFrames.announceNames(out, channel.number));
    }
    String trouble = channel.diagnose(now, () -> control.ping(() -> noteBrokerAlive(channel)));
    if (trouble != null) {
      channels.giveUp(channel, trouble + " " + port.place);
    }
    return channel.receiver.deadline();
  }

  private void read(Port port, DatagramChannel socket, int mostDatagrams) throws IOException {
    long now = channels.now();
    for (int count = 0; count < mostDatagrams; count++) {
      SocketAddress source = socket.receive(buffer.clear());
      if (source == null) {
        return;
      }
      int length = buffer.position();
      buffer.get(0, datagram, 0, length);
      if (port.channel.handle(datagram, length, now) && port.sender == null) {
        port.sender = source;
        channels.notifyAll();
      }
    }
  }

  private void noteBrokerAlive(Channel channel) {
    synchronized (channels) {
      channel.noteBrokerAlive(channels.now());
    }
  }
}
