package io.ringcast.jms.internal.link;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.multicast.Batch;

/** One thing that has come for a consumer. It takes effect when the application reads up to it. */
public sealed interface Arrival {
  /**
   * An encoded message, in an array that nobody changes.
   *
   * @param tag its number among the consumer's deliveries by TCP, on all lines, or -1 if it came
   *     otherwise
   * @param cost the byte credit that reading it earns
   */
  record Delivery(
      byte[] array,
      int offset,
      int length,
      RingcastDestination destination,
      int count,
      long tag,
      int cost,
      boolean isLastValue)
      implements Arrival {
    /** The same message, for the client to deliver once more. */
    public Delivery again() {
      return new Delivery(array, offset, length, destination, count + 1, tag, 0, isLastValue);
    }
  }

  /**
   * Records that end no message, such as the parts of a long one, and the credit that they earn.
   */
  record Progress(int cost) implements Arrival {}

  /** Messages that came by multicast. Each becomes a delivery when it is next to be read. */
  record Run(Batch batch) implements Arrival {
    public Delivery take() {
      return batch.take(
          (bytes, topic) -> new Delivery(bytes, 0, bytes.length, topic, 1, -1, 0, false));
    }
  }

  /** News for the application, which its reader runs without the session's lock. */
  record Event(Runnable action) implements Arrival {}

  /** This many messages were dropped here. */
  record Gap(long messages) implements Arrival {}

  /** The broker has taken back all that came before. */
  record Restart() implements Arrival {}

  /** The answer to DRAIN, and how many messages had used credit by then. */
  record Drained(long messages) implements Arrival {}

  /** The end of a browser's listing. */
  record End() implements Arrival {}
}
