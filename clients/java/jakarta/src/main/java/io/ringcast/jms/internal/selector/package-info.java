/**
 * Message selectors, with the grammar, the limits and the verdicts of the broker's, for what the
 * client must filter itself.
 */
package io.ringcast.jms.internal.selector;
