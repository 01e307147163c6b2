package io.ringcast.jms.link;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.multicast.Reception;
import io.ringcast.jms.wire.ClientFrames;

/**
 * What a consumer asks for: all that a SUBSCRIBE frame says but its numbers.
 *
 * @param prefetch the client's wish, or 0 for the destination's
 * @param name of a durable or shared subscription, or empty
 * @param selector or empty
 * @param reception null unless it may take multicast, or has a snapshot or a listener
 */
public record Interest(
    RingcastDestination destination,
    int flags,
    int prefetch,
    String name,
    String selector,
    Reception reception) {

  /** Whether the broker keeps each message until it is acknowledged. */
  public boolean isHeld() {
    return destination.isQueue() ? (flags & ClientFrames.BROWSE) == 0 : !name.isEmpty();
  }
}
