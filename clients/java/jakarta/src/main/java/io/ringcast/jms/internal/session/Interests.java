package io.ringcast.jms.internal.session;

import io.ringcast.jms.MulticastMode;
import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.TopicStream;
import io.ringcast.jms.internal.link.Interest;
import io.ringcast.jms.internal.link.Link;
import io.ringcast.jms.internal.message.Destinations;
import io.ringcast.jms.internal.multicast.Reception;
import io.ringcast.jms.internal.selector.Selector;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.Names;
import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.nio.charset.StandardCharsets;

/**
 * Turns the arguments of a session's consumer methods into what to ask of the broker. It refuses
 * here whatever the broker would take for a breach of the protocol.
 */
final class Interests {
  private static final int MAX_NAME_BYTES = 255;

  /** Of temporary topics too. */
  private static final String SYSTEM_PREFIX = "$";

  private final Link link;
  private final AcknowledgeMode mode;
  private final Preferences preferences;
  private final int prefetch;
  private final boolean hasClientId;

  Interests(Link link, AcknowledgeMode mode, Preferences preferences, boolean hasClientId) {
    this.link = link;
    this.mode = mode;
    this.preferences = preferences;
    prefetch = preferences.prefetch();
    this.hasClientId = hasClientId;
  }

  Interest plain(Destination destination, String selector, boolean noLocal) throws JMSException {
    RingcastDestination from = Destinations.from(destination);
    int flags = mode == AcknowledgeMode.NONE ? ClientFrames.NO_ACKNOWLEDGE : 0;
    flags |= noLocal && !from.isQueue() ? ClientFrames.NO_LOCAL : 0;
    TopicStream stream =
        destination instanceof TopicStream it ? it : TopicStream.of(from.getName());
    boolean mayMulticast =
        mode == AcknowledgeMode.NONE && !from.isQueue() && !Names.isTemporary(from.getName());
    MulticastMode multicast = mayMulticast ? preferences.multicastMode() : MulticastMode.OFF;
    flags |= multicast == MulticastMode.OFF ? 0 : ClientFrames.ACCEPTS_MULTICAST;
    flags |= stream.hasSnapshot() ? ClientFrames.SNAPSHOT : 0;
    Reception reception =
        multicast == MulticastMode.OFF && isBare(stream)
            ? null
            : new Reception(multicast, preferences.multicastInterface(), stream.getListener());
    if (isLeased(from, stream)) {
      String name = "lease-" + link.newNumber();
      return checked(from, flags | ClientFrames.LEASED, prefetch, name, selector, reception);
    }
    return checked(from, flags, prefetch, "", selector, reception);
  }

  /** Whether the broker is to keep a plain subscriber's messages while the client reconnects. */
  private boolean isLeased(RingcastDestination from, TopicStream stream) {
    return link.isFaultTolerant()
        && mode != AcknowledgeMode.NONE
        && !from.isQueue()
        && !stream.hasSnapshot()
        && !from.getName().startsWith(SYSTEM_PREFIX);
  }

  private static boolean isBare(TopicStream stream) {
    return !stream.hasSnapshot() && stream.getListener() == null;
  }

  Interest browsing(Queue queue, String selector) throws JMSException {
    return checked(
        Destinations.from(queue),
        ClientFrames.NO_ACKNOWLEDGE | ClientFrames.BROWSE,
        0,
        "",
        selector,
        null);
  }

  Interest durable(Topic topic, String name, String selector, boolean noLocal) throws JMSException {
    Interest interest = named(topic, name, selector, noLocal ? ClientFrames.NO_LOCAL : 0);
    if (!hasClientId) {
      throw new IllegalStateException(
          "a durable subscription that is not shared needs a client id");
    }
    return interest;
  }

  Interest sharedDurable(Topic topic, String name, String selector) throws JMSException {
    return named(topic, name, selector, ClientFrames.SHARED);
  }

  Interest shared(Topic topic, String name, String selector) throws JMSException {
    return named(topic, name, selector, ClientFrames.SHARED | ClientFrames.TRANSIENT);
  }

  private Interest named(Topic topic, String name, String selector, int flags) throws JMSException {
    RingcastDestination from = Destinations.from(topic);
    if (from.isQueue()) {
      throw new InvalidDestinationException(from + " is not a topic");
    } else if (topic instanceof TopicStream stream && !isBare(stream)) {
      throw new InvalidDestinationException(
          "a durable or shared subscription has no snapshot or TopicStreamListener");
    }
    checkSubscriptionName(name);
    if (mode == AcknowledgeMode.NONE && (flags & ClientFrames.TRANSIENT) == 0) {
      throw new IllegalStateException(
          "a NO_ACKNOWLEDGE session cannot have a durable subscription");
    }
    return checked(from, flags, prefetch, name, selector, null);
  }

  static void checkSubscriptionName(String name) throws InvalidDestinationException {
    if (!isName(name)) {
      throw new InvalidDestinationException(
          "a subscription's name has 1 to 255 bytes, and no control character");
    }
  }

  /** Whether it may be a subscription's name or a client id. */
  static boolean isName(String name) {
    return name != null
        && !name.isEmpty()
        && name.getBytes(StandardCharsets.UTF_8).length <= MAX_NAME_BYTES
        && name.chars().noneMatch(Character::isISOControl);
  }

  private static Interest checked(
      RingcastDestination from,
      int flags,
      int prefetch,
      String name,
      String selector,
      Reception reception)
      throws JMSException {
    if (from.isQueue()) {
      Names.checkName(from.getName());
    } else {
      Names.checkPattern(from.getName());
    }
    Selector filter = selector == null ? null : Selector.parse(selector);
    return new Interest(
        from, flags, prefetch, name, filter == null ? "" : selector, filter, reception);
  }
}
