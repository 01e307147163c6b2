package io.ringcast.jms.internal.multicast;

import io.ringcast.jms.internal.wire.Refusal;

/** The way into a consumer's inbox, behind what it has already got. No call may wait. */
public interface Outlet {
  void addBatch(Batch batch);

  /** Adds something that the reader runs when it gets there, holding no lock of the inbox. */
  void addEvent(Runnable event);

  /** Ends the consumer, once it has read what it has. */
  void fail(Refusal reason);
}
