package io.ringcast.jms.naming;

import io.ringcast.jms.RingcastConnectionFactory;
import io.ringcast.jms.internal.link.Dialer;
import io.ringcast.jms.internal.link.Link;
import io.ringcast.jms.internal.link.Retries;
import io.ringcast.jms.internal.link.Tls;
import io.ringcast.jms.internal.message.Destinations;
import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.MalformedException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.naming.AuthenticationException;
import javax.naming.CommunicationException;
import javax.naming.InvalidNameException;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;

/**
 * Asks the broker what a name stands for. Each lookup has a connection of its own, so a context
 * that is never closed holds nothing, and one outlives a restart of the broker.
 */
final class BrokerNames {
  /** Longer than any name that a broker can have, and far below what a frame can hold. */
  private static final int MAX_NAME_CHARS = 4096;

  private static final int STRING_VALUE = 9;

  /**
   * The factories that EMS is installed with. They exist unless the broker gives the names away.
   */
  private static final Set<String> USUAL_FACTORIES =
      Set.of(
          "ConnectionFactory",
          "GenericConnectionFactory",
          "QueueConnectionFactory",
          "TopicConnectionFactory");

  private static final Map<String, String> PROPERTIES_BY_SETTING =
      Map.of(
          "clientid",
          "clientID",
          "connect_attempt_count",
          "connectAttempts",
          "connect_attempt_delay",
          "connectDelay",
          "connect_attempt_timeout",
          "connectTimeout",
          "reconnect_attempt_count",
          "reconnectAttempts",
          "reconnect_attempt_delay",
          "reconnectDelay",
          "reconnect_attempt_timeout",
          "reconnectTimeout");

  private static final Pattern PORT_ONLY = Pattern.compile("(\\w+://)?(\\d+)");
  private static final Pattern HOST = Pattern.compile("(?:\\w+://)?(\\[.*]|[^:/]*).*");

  private final Environment environment;
  private final String url;

  /** The environment must have a provider URL. */
  BrokerNames(Environment environment) {
    this.environment = environment;
    url = environment.brokerUrl();
  }

  Object find(String name) throws NamingException {
    if (name.length() > MAX_NAME_CHARS) {
      throw new InvalidNameException("a name has at most " + MAX_NAME_CHARS + " characters");
    }
    try {
      return build(decode(ask(name)));
    } catch (MalformedException e) {
      throw because(new CommunicationException("the broker's answer is malformed"), e);
    } catch (JMSException e) {
      NamingException failure = translate(e);
      if (failure instanceof NameNotFoundException && USUAL_FACTORIES.contains(name)) {
        return factory(Map.of());
      }
      throw because(failure, e);
    }
  }

  private byte[] ask(String name) throws JMSException, NamingException {
    RingcastConnectionFactory like = factory(Map.of());
    Tls tls =
        new Tls(
            like.getSslContext(), like.getCaFile(), like.getCertificateFile(), like.getKeyFile());
    Retries connect =
        new Retries(like.getConnectAttempts(), like.getConnectDelay(), like.getConnectTimeout());
    Dialer dialer = new Dialer(url, connect, Retries.NONE, tls);
    // A failure of the link reaches the request, so nobody else needs to hear of it.
    Link link = dialer.dial(environment.login(), failure -> {});
    try {
      return link.resolve(name);
    } finally {
      link.close();
    }
  }

  private static Map<String, String> decode(byte[] answer) {
    Map<String, String> fields = new HashMap<>();
    for (Input in = new Input(answer); in.remaining() > 0; ) {
      String key = in.text();
      if (in.u8() != STRING_VALUE) {
        throw new MalformedException("a value is not a string");
      }
      fields.put(key, in.text());
    }
    return fields;
  }

  private Object build(Map<String, String> fields) throws NamingException {
    String type = fields.getOrDefault("type", "");
    if (type.equals("factory")) {
      return factory(fields);
    } else if (!type.equals("queue") && !type.equals("topic") || !fields.containsKey("name")) {
      throw new MalformedException("it is not a factory, a queue or a topic");
    }
    return Destinations.of(type.equals("queue"), fields.get("name"));
  }

  /** The settings are factories.conf's. The application's environment has the last word. */
  private RingcastConnectionFactory factory(Map<String, String> settings) throws NamingException {
    String given = settings.getOrDefault("url", "");
    RingcastConnectionFactory factory =
        new RingcastConnectionFactory(given.isBlank() ? url : withHosts(given));
    for (Map.Entry<String, String> setting : settings.entrySet()) {
      String property = PROPERTIES_BY_SETTING.get(setting.getKey());
      if (property != null) {
        FactoryProperties.set(factory, property, setting.getValue());
      }
    }
    return environment.configure(factory);
  }

  /** In factories.conf, {@code tcp://7222} means the broker's own host, and not the client's. */
  private String withHosts(String urls) {
    Set<String> complete = new LinkedHashSet<>();
    for (String each : urls.split(",")) {
      Matcher bare = PORT_ONLY.matcher(each.strip());
      if (!bare.matches()) {
        complete.add(each.strip());
        continue;
      }
      for (String provider : url.split(",")) {
        String host =
            PORT_ONLY.matcher(provider).matches()
                ? "localhost"
                : HOST.matcher(provider).replaceFirst("$1");
        complete.add(
            (bare.group(1) == null ? "tcp://" : bare.group(1)) + host + ":" + bare.group(2));
      }
    }
    String joined = String.join(",", complete);
    // One broker that is listed twice asks for a connection that reconnects.
    return complete.size() == 1 && urls.contains(",") ? joined + "," + joined : joined;
  }

  private static NamingException translate(JMSException failure) {
    String reason = failure.getMessage();
    if (failure instanceof JMSSecurityException) {
      return new AuthenticationException(reason);
    } else if (ErrorCode.name(ErrorCode.INVALID_NAME).equals(failure.getErrorCode())) {
      return new InvalidNameException(reason);
    } else if (failure instanceof InvalidDestinationException
        || ErrorCode.name(ErrorCode.NOT_FOUND).equals(failure.getErrorCode())) {
      return new NameNotFoundException(reason);
    }
    return new CommunicationException(reason);
  }

  private static NamingException because(NamingException failure, Exception cause) {
    failure.setRootCause(cause);
    return failure;
  }
}
