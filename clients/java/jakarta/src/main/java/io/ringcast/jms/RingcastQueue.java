package io.ringcast.jms;

import jakarta.jms.Queue;

/** A queue, by name. Making one does not touch the broker. */
public class RingcastQueue extends RingcastDestination implements Queue {
  private static final long serialVersionUID = 1;

  public RingcastQueue(String name) {
    super(name);
  }

  @Override
  public final String getQueueName() {
    return getName();
  }

  @Override
  public final boolean isQueue() {
    return true;
  }
}
