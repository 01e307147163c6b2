/**
 * One connection to a broker or a pair, in the terms of the native protocol. No method here blocks
 * its caller on the socket, and nothing here runs application code.
 */
package io.ringcast.jms.internal.link;
