/**
 * Multicast reception, snapshots and the move to TCP, as docs/multicast-protocol.md and
 * docs/protocol.md describe them.
 *
 * <p>Only {@code Sockets} and {@code Pump} do I/O. The rest takes events and the time.
 */
package io.ringcast.jms.internal.multicast;
