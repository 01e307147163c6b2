package io.ringcast.jms.session;

import java.io.ObjectInputFilter;

/**
 * What a factory's settings ask of a connection's sessions.
 *
 * @param prefetch or 0 for each destination's own
 * @param objectFilter or null for the default
 */
public record Preferences(int prefetch, boolean compresses, ObjectInputFilter objectFilter) {}
