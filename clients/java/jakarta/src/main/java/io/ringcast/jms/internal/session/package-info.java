/**
 * The classic API over a link.
 *
 * <p>Each session has one lock, its {@code Dispatcher}'s, for all that concerns receiving. It is
 * taken before the link's, and is never held while application code runs.
 */
package io.ringcast.jms.internal.session;
