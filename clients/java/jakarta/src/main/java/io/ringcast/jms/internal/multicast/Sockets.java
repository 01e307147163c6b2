package io.ringcast.jms.internal.multicast;

import java.io.Closeable;
import java.io.IOException;
import java.net.BindException;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.net.StandardProtocolFamily;
import java.net.StandardSocketOptions;
import java.nio.channels.DatagramChannel;
import java.util.List;

/**
 * A channel's two sockets, and the choice of their interface. One is the group's. The other is for
 * NAKs and repairs, since a unicast to the group's port would reach only one receiver on a host.
 */
final class Sockets implements Closeable {
  /** Lets a receiver on a full gigabit link pause for some 30 ms without loss. */
  static final int WANTED_BUFFER_BYTES = 4 << 20;

  private static final int ASKED_BUFFER_BYTES = 16 << 20;

  final DatagramChannel group;
  final DatagramChannel own;

  private Sockets() throws IOException {
    group = DatagramChannel.open(StandardProtocolFamily.INET);
    try {
      own = DatagramChannel.open(StandardProtocolFamily.INET);
    } catch (IOException failure) {
      group.close();
      throw failure;
    }
  }

  static Sockets open(InetSocketAddress address, InetAddress local) throws IOException {
    if (!address.getAddress().isMulticastAddress() || address.getPort() == 0) {
      throw new SocketException("that is not a multicast group");
    }
    NetworkInterface card = NetworkInterface.getByInetAddress(local);
    if (card == null) {
      throw new SocketException("no interface of this host has that address");
    }
    Sockets sockets = new Sockets();
    try {
      for (DatagramChannel socket : List.of(sockets.group, sockets.own)) {
        socket.configureBlocking(false);
        enlarge(socket);
      }
      sockets.own.bind(new InetSocketAddress(local, 0));
      sockets.group.setOption(StandardSocketOptions.SO_REUSEADDR, true);
      try {
        sockets.group.bind(address);
      } catch (BindException refused) {
        // Windows binds only to the host's own addresses.
        sockets.group.bind(new InetSocketAddress(address.getPort()));
      }
      sockets.group.join(address.getAddress(), card);
      return sockets;
    } catch (IOException failure) {
      sockets.close();
      throw failure;
    }
  }

  /** Linux grants what it can of a request, where others refuse one that is too large. */
  private static void enlarge(DatagramChannel socket) throws IOException {
    for (int bytes = ASKED_BUFFER_BYTES; ; bytes /= 2) {
      try {
        socket.setOption(StandardSocketOptions.SO_RCVBUF, bytes);
        return;
      } catch (SocketException refused) {
        if (bytes <= Datagram.MAX_BYTES) {
          throw refused;
        }
      }
    }
  }

  /** The IPv4 address of the interface with this name or address. No name is looked up. */
  static InetAddress named(String name) throws SocketException {
    for (NetworkInterface card : NetworkInterface.networkInterfaces().toList()) {
      for (InetAddress address : card.inetAddresses().toList()) {
        if (address instanceof Inet4Address
            && (name.equals(card.getName()) || name.equals(address.getHostAddress()))) {
          return address;
        }
      }
    }
    throw new SocketException("this host has no IPv4 interface '" + name + "'");
  }

  /** The interface that reaches the broker, given the two ends of the TCP connection. */
  static InetAddress toward(
      InetSocketAddress group, InetAddress brokersChoice, InetAddress local, InetAddress broker)
      throws IOException {
    // On the broker's own host, datagrams come back on the interface that they leave by.
    InetAddress chosen = local.equals(broker) || local.isLoopbackAddress() ? brokersChoice : local;
    if (chosen instanceof Inet4Address && !chosen.isAnyLocalAddress()) {
      return chosen;
    }
    // Connecting sends nothing: it asks the routing table.
    try (DatagramChannel probe = DatagramChannel.open(StandardProtocolFamily.INET)) {
      InetAddress routed = probe.connect(group).socket().getLocalAddress();
      return routed.isAnyLocalAddress() ? named("127.0.0.1") : routed;
    }
  }

  int bufferBytes() throws IOException {
    return group.getOption(StandardSocketOptions.SO_RCVBUF);
  }

  @Override
  public void close() throws IOException {
    try {
      group.close();
    } finally {
      own.close();
    }
  }
}
