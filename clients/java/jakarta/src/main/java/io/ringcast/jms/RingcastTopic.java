package io.ringcast.jms;

import jakarta.jms.Topic;

/**
 * A topic by name, or for a subscriber, a pattern of topics such as {@code quotes.>}. Making one
 * does not touch the broker.
 */
public class RingcastTopic extends RingcastDestination implements Topic {
  private static final long serialVersionUID = 1;

  public RingcastTopic(String name) {
    super(name);
  }

  @Override
  public final String getTopicName() {
    return getName();
  }

  @Override
  public final boolean isQueue() {
    return false;
  }
}
