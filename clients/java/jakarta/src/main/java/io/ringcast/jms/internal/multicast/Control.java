package io.ringcast.jms.internal.multicast;

import io.ringcast.jms.internal.wire.Output;
import java.net.InetAddress;
import java.util.function.Consumer;

/** What multicast needs of the TCP connection. No call waits, or fails if it has ended. */
public interface Control {
  void send(Consumer<Output> frame);

  /** Makes any request, and runs {@code answered} once the broker has answered it. */
  void ping(Runnable answered);

  InetAddress localAddress();

  InetAddress brokerAddress();
}
