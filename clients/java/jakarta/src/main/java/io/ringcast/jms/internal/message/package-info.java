/** The six kinds of message, their encoding, and the conversions between their values. */
package io.ringcast.jms.internal.message;
