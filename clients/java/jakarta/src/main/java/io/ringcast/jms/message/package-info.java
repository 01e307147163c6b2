/**
 * The six kinds of message, their encoding, and the conversions between their values. Internal: it
 * may change in any release.
 */
package io.ringcast.jms.message;
