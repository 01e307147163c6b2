/**
 * The native protocol's bytes, as docs/protocol.md has them: primitives, frames, records, error
 * codes and names. Nothing here does I/O.
 */
package io.ringcast.jms.internal.wire;
