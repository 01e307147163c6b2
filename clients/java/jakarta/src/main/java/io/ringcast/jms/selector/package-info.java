/**
 * Message selectors, with the grammar, the limits and the verdicts of the broker's, for what the
 * client must filter itself. Internal: it may change in any release.
 */
package io.ringcast.jms.selector;
