package io.ringcast.jms;

import jakarta.jms.Destination;
import java.io.Serializable;
import java.util.Objects;
import javax.naming.Reference;
import javax.naming.Referenceable;
import javax.naming.StringRefAddr;

/**
 * A queue or a topic, known by its name. It is immutable, and equal to any other of the same kind
 * and name. The name is checked when the destination is used.
 */
public abstract class RingcastDestination implements Destination, Serializable, Referenceable {
  private static final long serialVersionUID = 1;

  /** By name, since the naming package depends on this one. */
  static final String OBJECT_FACTORY = "io.ringcast.jms.naming.RingcastObjectFactory";

  private final String name;

  RingcastDestination(String name) {
    this.name = Objects.requireNonNull(name, "a destination's name is null");
  }

  /** The name, which for a topic may be a pattern. */
  public final String getName() {
    return name;
  }

  /** True for a queue, and false for a topic. */
  public abstract boolean isQueue();

  @Override
  public Reference getReference() {
    return new Reference(
        (isQueue() ? RingcastQueue.class : RingcastTopic.class).getName(),
        new StringRefAddr("name", name),
        OBJECT_FACTORY,
        null);
  }

  @Override
  public final boolean equals(Object other) {
    return other instanceof RingcastDestination that
        && isQueue() == that.isQueue()
        && name.equals(that.name);
  }

  @Override
  public final int hashCode() {
    return isQueue() ? name.hashCode() : ~name.hashCode();
  }

  /** The name. */
  @Override
  public final String toString() {
    return name;
  }
}
