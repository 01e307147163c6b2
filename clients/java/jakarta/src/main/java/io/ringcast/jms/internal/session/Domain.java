package io.ringcast.jms.internal.session;

import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.Queue;
import jakarta.jms.Topic;

/** Which interface a session was made by, and so which destinations it may not deal in. */
enum Domain {
  ANY,
  QUEUES,
  TOPICS;

  void checkQueues() throws IllegalStateException {
    if (this == TOPICS) {
      throw new IllegalStateException("a TopicSession has no operations on queues");
    }
  }

  void checkTopics() throws IllegalStateException {
    if (this == QUEUES) {
      throw new IllegalStateException(
          "a QueueSession or QueueConnection has no operations on topics");
    }
  }

  /** Null stays null. */
  static Queue asQueue(Destination destination) throws InvalidDestinationException {
    if (destination != null && !(destination instanceof Queue)) {
      throw new InvalidDestinationException(destination + " is not a queue");
    }
    return (Queue) destination;
  }

  /** Null stays null. */
  static Topic asTopic(Destination destination) throws InvalidDestinationException {
    if (destination != null && !(destination instanceof Topic)) {
      throw new InvalidDestinationException(destination + " is not a topic");
    }
    return (Topic) destination;
  }
}
