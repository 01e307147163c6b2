package io.ringcast.jms.internal.session;

import io.ringcast.jms.MulticastMode;
import java.io.ObjectInputFilter;

/**
 * What a factory's settings ask of a connection's sessions.
 *
 * @param prefetch or 0 for each destination's own
 * @param objectFilter or null for the default
 * @param multicastInterface or null for the one that reaches the broker
 */
public record Preferences(
    int prefetch,
    boolean compresses,
    ObjectInputFilter objectFilter,
    MulticastMode multicastMode,
    String multicastInterface) {}
