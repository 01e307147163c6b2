package io.ringcast.jms;

/**
 * Hears what happens to a {@link TopicStream} besides its messages.
 *
 * <p>Each call has its place among the messages, and is made by the thread that would have got a
 * message there: within {@code receive}, or by the one that calls the message listener.
 */
public interface TopicStreamListener {
  /**
   * Messages were lost here. A stream with a snapshot is stale until the next one ends.
   *
   * @param messages how many; a multicast loss counts those of all the channel's topics. It is 0
   *     for a lost connection, which leaves the number unknown
   */
  default void onGap(long messages) {}

  /** The last values are complete, and the live messages follow. */
  default void onSnapshotEnd() {}

  /**
   * A channel cannot be heard, so its messages come by TCP from here on.
   *
   * @param channel its name in channels.conf
   * @param reason for people
   */
  default void onMoveToTcp(String channel, String reason) {}
}
