package io.ringcast.jms.naming;

import java.util.Hashtable;
import javax.naming.Context;
import javax.naming.NamingException;
import javax.naming.spi.InitialContextFactory;

/**
 * The value for {@code java.naming.factory.initial}. Its read-only context finds the names that the
 * environment defines, and then those of the broker at {@code java.naming.provider.url}.
 */
public final class RingcastInitialContextFactory implements InitialContextFactory {
  /** For JNDI to call. */
  public RingcastInitialContextFactory() {}

  @Override
  public Context getInitialContext(Hashtable<?, ?> environment) throws NamingException {
    return new NamingContext(
        environment == null ? new Hashtable<>() : new Hashtable<>(environment));
  }
}
