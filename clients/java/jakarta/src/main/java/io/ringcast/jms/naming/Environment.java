package io.ringcast.jms.naming;

import io.ringcast.jms.RingcastConnectionFactory;
import io.ringcast.jms.RingcastQueue;
import io.ringcast.jms.RingcastTopic;
import io.ringcast.jms.internal.link.Login;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Map;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.NamingException;

/** What a JNDI environment says: where the broker is, the login, and the names that it defines. */
final class Environment {
  private static final String QUEUE = "queue.";
  private static final String TOPIC = "topic.";
  private static final String FACTORY = "connectionFactory.";
  private static final String EVERY_FACTORY = "ringcast.";
  private static final String DYNAMIC_QUEUES = "dynamicQueues/";
  private static final String DYNAMIC_TOPICS = "dynamicTopics/";
  private static final String EMS_SECURITY_PROTOCOL = "com.tibco.tibjms.naming.security_protocol";

  private final Map<String, Object> entries = new TreeMap<>();

  Environment(Map<?, ?> environment) {
    environment.forEach((key, value) -> entries.put(key.toString(), value));
  }

  /** The provider URL as a connection factory takes it, or null if there is none. */
  String brokerUrl() {
    String urls = text(Context.PROVIDER_URL);
    if (urls == null || urls.isEmpty()) {
      return null;
    }
    boolean isTls =
        "ssl".equalsIgnoreCase(text(Context.SECURITY_PROTOCOL))
            || "ssl".equalsIgnoreCase(text(EMS_SECURITY_PROTOCOL));
    String replaced = isTls ? "(?i)^(tibjmsnaming://|tcp://|(?!.*://))" : "(?i)^tibjmsnaming://";
    return Arrays.stream(urls.split(","))
        .map(url -> url.strip().replaceFirst(replaced, isTls ? "ssl://" : "tcp://"))
        .collect(Collectors.joining(","));
  }

  /** The login for lookups. As in EMS, the factories that are found do not inherit it. */
  Login login() {
    Object credentials = entries.get(Context.SECURITY_CREDENTIALS);
    String password;
    if (credentials instanceof char[] characters) {
      password = new String(characters);
    } else if (credentials instanceof byte[] bytes) {
      password = new String(bytes, StandardCharsets.UTF_8);
    } else {
      password = credentials == null ? null : credentials.toString();
    }
    return new Login(text(Context.SECURITY_PRINCIPAL), password, null);
  }

  /** Gives {@code factory} the properties that the environment has for every factory. */
  RingcastConnectionFactory configure(RingcastConnectionFactory factory) throws NamingException {
    for (Map.Entry<String, Object> entry : entries.entrySet()) {
      if (entry.getKey().startsWith(EVERY_FACTORY)) {
        FactoryProperties.set(
            factory, entry.getKey().substring(EVERY_FACTORY.length()), entry.getValue());
      }
    }
    return factory;
  }

  /** The names that {@link #find} finds, but for the dynamic ones. */
  SortedSet<String> names() {
    SortedSet<String> names = new TreeSet<>();
    for (String key : entries.keySet()) {
      if (key.startsWith(QUEUE)
          || key.startsWith(TOPIC)
          || key.startsWith(FACTORY) && ownerOf(key) == null) {
        names.add(key.substring(key.indexOf('.') + 1));
      }
    }
    return names;
  }

  /** A new object for a name that needs no broker, or null. */
  Object find(String name) throws NamingException {
    if (entries.containsKey(FACTORY + name) && ownerOf(FACTORY + name) == null) {
      return factory(FACTORY + name);
    } else if (entries.containsKey(QUEUE + name)) {
      return new RingcastQueue(textOr(QUEUE + name, name));
    } else if (entries.containsKey(TOPIC + name)) {
      return new RingcastTopic(textOr(TOPIC + name, name));
    } else if (name.startsWith(DYNAMIC_QUEUES)) {
      return new RingcastQueue(name.substring(DYNAMIC_QUEUES.length()));
    }
    return name.startsWith(DYNAMIC_TOPICS)
        ? new RingcastTopic(name.substring(DYNAMIC_TOPICS.length()))
        : null;
  }

  private RingcastConnectionFactory factory(String key) throws NamingException {
    String url = textOr(key, brokerUrl());
    if (url == null) {
      throw new ConfigurationException(key + " needs a URL, or " + Context.PROVIDER_URL);
    }
    RingcastConnectionFactory factory = configure(new RingcastConnectionFactory(url));
    for (Map.Entry<String, Object> entry : entries.entrySet()) {
      if (key.equals(ownerOf(entry.getKey()))) {
        FactoryProperties.set(
            factory, entry.getKey().substring(key.length() + 1), entry.getValue());
      }
    }
    return factory;
  }

  /** For {@code connectionFactory.NAME.PROPERTY}, the key that defines that factory. Else null. */
  private String ownerOf(String key) {
    String owner = key.substring(0, Math.max(0, key.lastIndexOf('.')));
    return owner.startsWith(FACTORY) && entries.containsKey(owner) ? owner : null;
  }

  private String text(String key) {
    Object value = entries.get(key);
    return value == null ? null : value.toString().strip();
  }

  private String textOr(String key, String ifEmpty) {
    return text(key).isEmpty() ? ifEmpty : text(key);
  }
}
