package io.ringcast.jms.naming;

import io.ringcast.jms.RingcastConnectionFactory;
import io.ringcast.jms.RingcastQueue;
import io.ringcast.jms.RingcastTopic;
import io.ringcast.jms.internal.message.Destinations;
import java.util.Collections;
import java.util.Hashtable;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.Name;
import javax.naming.NamingException;
import javax.naming.RefAddr;
import javax.naming.Reference;
import javax.naming.spi.ObjectFactory;

/**
 * Rebuilds a connection factory, a queue or a topic from its {@link Reference}. A factory's
 * addresses are its properties, and a destination's one address is {@code name}.
 */
public final class RingcastObjectFactory implements ObjectFactory {
  /** For JNDI to call. */
  public RingcastObjectFactory() {}

  /** Returns null for anything but a Reference to one of those three classes. */
  @Override
  public Object getObjectInstance(
      Object object, Name name, Context context, Hashtable<?, ?> environment)
      throws NamingException {
    if (!(object instanceof Reference reference)) {
      return null;
    }
    String type = reference.getClassName();
    if (RingcastConnectionFactory.class.getName().equals(type)) {
      return factory(reference);
    }
    boolean isQueue = RingcastQueue.class.getName().equals(type);
    if (!isQueue && !RingcastTopic.class.getName().equals(type)) {
      return null;
    }
    RefAddr address = reference.get("name");
    if (address == null || !(address.getContent() instanceof String destination)) {
      throw new ConfigurationException("a Reference to a " + type + " needs the address `name`");
    }
    return Destinations.of(isQueue, destination);
  }

  private static RingcastConnectionFactory factory(Reference reference) throws NamingException {
    RingcastConnectionFactory factory = new RingcastConnectionFactory();
    for (RefAddr address : Collections.list(reference.getAll())) {
      // Containers add addresses of their own, such as `auth` and `scope`.
      if (FactoryProperties.exists(address.getType()) && address.getContent() != null) {
        FactoryProperties.set(factory, address.getType(), address.getContent().toString());
      }
    }
    return factory;
  }
}
