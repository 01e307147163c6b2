package io.ringcast.jms.naming;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Hashtable;
import java.util.Iterator;
import java.util.List;
import javax.naming.Binding;
import javax.naming.CompositeName;
import javax.naming.Context;
import javax.naming.Name;
import javax.naming.NameClassPair;
import javax.naming.NameNotFoundException;
import javax.naming.NameParser;
import javax.naming.NamingEnumeration;
import javax.naming.NamingException;
import javax.naming.NotContextException;
import javax.naming.OperationNotSupportedException;

/** A flat, read-only context over the environment's names and the broker's. */
final class NamingContext implements Context {
  private final Hashtable<Object, Object> environment;

  NamingContext(Hashtable<Object, Object> environment) {
    this.environment = environment;
  }

  @Override
  public Object lookup(String name) throws NamingException {
    if (name.isEmpty()) {
      return new NamingContext(getEnvironment());
    }
    Environment settings = new Environment(environment);
    Object local = settings.find(name);
    if (local != null) {
      return local;
    } else if (settings.brokerUrl() == null) {
      throw new NameNotFoundException(
          name + " is not in the environment, which has no " + PROVIDER_URL + " to ask");
    }
    return new BrokerNames(settings).find(name);
  }

  /** Lists the environment's names. The broker's can only be looked up. */
  private List<Binding> bindings(String name) throws NamingException {
    if (!name.isEmpty()) {
      throw new NotContextException(name);
    }
    Environment settings = new Environment(environment);
    List<Binding> bindings = new ArrayList<>();
    for (String each : settings.names()) {
      bindings.add(new Binding(each, settings.find(each)));
    }
    return bindings;
  }

  private static String text(Name name) {
    return String.join("/", Collections.list(name.getAll()));
  }

  private static NamingException readOnly() {
    return new OperationNotSupportedException(
        "the context is read-only; define names in its environment or on the broker");
  }

  @Override
  public Object lookup(Name name) throws NamingException {
    return lookup(text(name));
  }

  @Override
  public Object lookupLink(String name) throws NamingException {
    return lookup(name);
  }

  @Override
  public NamingEnumeration<NameClassPair> list(String name) throws NamingException {
    return new Listing<>(bindings(name).iterator());
  }

  @Override
  public NamingEnumeration<Binding> listBindings(String name) throws NamingException {
    return new Listing<>(bindings(name).iterator());
  }

  @Override
  public NameParser getNameParser(String name) {
    return CompositeName::new;
  }

  @Override
  public Object lookupLink(Name name) throws NamingException {
    return lookup(name);
  }

  @Override
  public NamingEnumeration<NameClassPair> list(Name name) throws NamingException {
    return new Listing<>(bindings(text(name)).iterator());
  }

  @Override
  public NamingEnumeration<Binding> listBindings(Name name) throws NamingException {
    return new Listing<>(bindings(text(name)).iterator());
  }

  @Override
  public NameParser getNameParser(Name name) {
    return CompositeName::new;
  }

  @Override
  public Name composeName(Name name, Name prefix) throws NamingException {
    return ((Name) prefix.clone()).addAll(name);
  }

  @Override
  public String composeName(String name, String prefix) throws NamingException {
    return composeName(new CompositeName(name), new CompositeName(prefix)).toString();
  }

  @Override
  public Object addToEnvironment(String key, Object value) {
    return environment.put(key, value);
  }

  @Override
  public Object removeFromEnvironment(String key) {
    return environment.remove(key);
  }

  @Override
  public Hashtable<Object, Object> getEnvironment() {
    return new Hashtable<>(environment);
  }

  @Override
  public String getNameInNamespace() {
    return "";
  }

  @Override
  public void close() {
    // Nothing stays open between lookups.
  }

  @Override
  public void bind(String name, Object object) throws NamingException {
    throw readOnly();
  }

  @Override
  public void bind(Name name, Object object) throws NamingException {
    throw readOnly();
  }

  @Override
  public void rebind(String name, Object object) throws NamingException {
    throw readOnly();
  }

  @Override
  public void rebind(Name name, Object object) throws NamingException {
    throw readOnly();
  }

  @Override
  public void unbind(String name) throws NamingException {
    throw readOnly();
  }

  @Override
  public void unbind(Name name) throws NamingException {
    throw readOnly();
  }

  @Override
  public void rename(String name, String newName) throws NamingException {
    throw readOnly();
  }

  @Override
  public void rename(Name name, Name newName) throws NamingException {
    throw readOnly();
  }

  @Override
  public Context createSubcontext(String name) throws NamingException {
    throw readOnly();
  }

  @Override
  public Context createSubcontext(Name name) throws NamingException {
    throw readOnly();
  }

  @Override
  public void destroySubcontext(String name) throws NamingException {
    throw readOnly();
  }

  @Override
  public void destroySubcontext(Name name) throws NamingException {
    throw readOnly();
  }

  private record Listing<T>(Iterator<? extends T> items) implements NamingEnumeration<T> {
    @Override
    public boolean hasMore() {
      return items.hasNext();
    }

    @Override
    public boolean hasMoreElements() {
      return items.hasNext();
    }

    @Override
    public T next() {
      return items.next();
    }

    @Override
    public T nextElement() {
      return items.next();
    }

    @Override
    public void close() {
      // The items are in memory.
    }
  }
}
