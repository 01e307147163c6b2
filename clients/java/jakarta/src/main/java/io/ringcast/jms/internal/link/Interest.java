package io.ringcast.jms.internal.link;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.multicast.Reception;
import io.ringcast.jms.internal.selector.Selector;
import io.ringcast.jms.internal.wire.ClientFrames;

/**
 * What a consumer asks for: all that a SUBSCRIBE frame says but its numbers.
 *
 * @param prefetch the client's wish, or 0 for the destination's
 * @param name of a durable, shared or leased subscription, or empty
 * @param selector or empty
 * @param filter that selector, parsed, or null
 * @param reception null unless it may take multicast, or has a snapshot or a listener
 */
public record Interest(
    RingcastDestination destination,
    int flags,
    int prefetch,
    String name,
    String selector,
    Selector filter,
    Reception reception) {

  /** Whether the broker keeps each message until it is acknowledged. */
  public boolean isHeld() {
    return destination.isQueue() ? (flags & ClientFrames.BROWSE) == 0 : !name.isEmpty();
  }

  /** Whether it is a plain topic subscriber's, which the broker keeps across a failover. */
  public boolean isLeased() {
    return (flags & ClientFrames.LEASED) != 0;
  }
}
