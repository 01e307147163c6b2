package io.ringcast.jms;

/**
 * Whether subscribers take a topic that has a channel by multicast. It concerns only those that
 * can: plain topic subscribers of a {@link Ringcast#NO_ACKNOWLEDGE} session.
 */
public enum MulticastMode {
  /** By multicast where it can be heard, and otherwise by TCP. */
  AUTO,

  /** The subscriber fails if none of its topics is on a channel, or a channel cannot be heard. */
  REQUIRE,

  /** Always by TCP. */
  OFF
}
