/**
 * Not API: everything under this package may change in any release.
 *
 * <p>Each of these packages uses only those after it: {@code context}, {@code session}, {@code
 * link}, {@code multicast}, {@code selector}, {@code message}, {@code wire}. Of the API they use
 * the destinations, the constants and the listener, and never the factory.
 */
package io.ringcast.jms.internal;
