package io.ringcast.jms.internal.multicast;

import io.ringcast.jms.MulticastMode;
import io.ringcast.jms.TopicStreamListener;

/**
 * What a plain topic subscriber asks of the client, and not of the broker.
 *
 * @param interfaceName a name or an address, or null for the interface that reaches the broker
 * @param listener or null
 */
public record Reception(MulticastMode mode, String interfaceName, TopicStreamListener listener) {}
