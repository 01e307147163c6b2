/**
 * A Jakarta Messaging provider for Ringcast. Start with {@link
 * io.ringcast.jms.RingcastConnectionFactory}.
 *
 * <p>This package and {@code io.ringcast.jms.naming} are the whole API. Whatever is under {@code
 * io.ringcast.jms.internal} may change in any release.
 */
package io.ringcast.jms;
