package io.ringcast.jms;

import jakarta.jms.Topic;
import java.util.Objects;

/**
 * A topic or a pattern, with what a subscriber wants besides its live messages. Give it to {@code
 * createConsumer} in place of the topic. It is immutable.
 *
 * <pre>{@code
 * session.createConsumer(TopicStream.of("quotes.>").withSnapshot().withListener(board));
 * }</pre>
 */
public final class TopicStream implements Topic {
  private final String topicName;
  private final boolean hasSnapshot;
  private final TopicStreamListener listener;

  private TopicStream(String topicName, boolean hasSnapshot, TopicStreamListener listener) {
    this.topicName = topicName;
    this.hasSnapshot = hasSnapshot;
    this.listener = listener;
  }

  /** The live messages of a topic, or of those that match a pattern. */
  public static TopicStream of(String topicName) {
    return new TopicStream(Objects.requireNonNull(topicName, "topicName"), false, null);
  }

  /** This stream, with the topics' last values first, and again after each gap. */
  public TopicStream withSnapshot() {
    return new TopicStream(topicName, true, listener);
  }

  /** This stream, telling {@code listener} of gaps, a snapshot's end and a move to TCP. */
  public TopicStream withListener(TopicStreamListener listener) {
    return new TopicStream(topicName, hasSnapshot, Objects.requireNonNull(listener, "listener"));
  }

  @Override
  public String getTopicName() {
    return topicName;
  }

  /** Whether it asks for last values. */
  public boolean hasSnapshot() {
    return hasSnapshot;
  }

  /** Its listener, or null. */
  public TopicStreamListener getListener() {
    return listener;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof TopicStream stream
        && topicName.equals(stream.topicName)
        && hasSnapshot == stream.hasSnapshot
        && listener == stream.listener;
  }

  @Override
  public int hashCode() {
    return Objects.hash(topicName, hasSnapshot, System.identityHashCode(listener));
  }

  @Override
  public String toString() {
    return "TopicStream[" + topicName + (hasSnapshot ? ", with a snapshot]" : "]");
  }
}
