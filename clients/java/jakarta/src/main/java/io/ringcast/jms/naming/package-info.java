/** JNDI: looks up connection factories and destinations, and rebuilds them from References. */
package io.ringcast.jms.naming;
