package io.ringcast.jms.naming;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.ringcast.jms.RingcastConnectionFactory;
import io.ringcast.jms.RingcastQueue;
import io.ringcast.jms.RingcastTopic;
import io.ringcast.jms.testing.Broker;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSContext;
import jakarta.jms.Queue;
import java.util.Collections;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import javax.naming.AuthenticationException;
import javax.naming.CommunicationException;
import javax.naming.CompositeName;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.InvalidNameException;
import javax.naming.NameClassPair;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;
import javax.naming.OperationNotSupportedException;
import javax.naming.Reference;
import javax.naming.StringRefAddr;
import javax.naming.spi.NamingManager;
import org.junit.jupiter.api.Test;

/** JNDI, through {@link InitialContext}, with and without a broker. */
class NamingTest {
  private static Context context(String... keysAndValues) throws NamingException {
    Hashtable<String, String> environment = new Hashtable<>();
    environment.put(Context.INITIAL_CONTEXT_FACTORY, RingcastInitialContextFactory.class.getName());
    for (int index = 0; index < keysAndValues.length; index += 2) {
      environment.put(keysAndValues[index], keysAndValues[index + 1]);
    }
    return new InitialContext(environment);
  }

  @Test
  void theEnvironmentsNamesNeedNoBroker() throws Exception {
    Context context =
        context(
            "queue.jms/in",
            "orders.in",
            "topic.prices",
            "",
            "connectionFactory.cf",
            "tcp://127.0.0.1:1",
            "connectionFactory.cf.clientID",
            "app",
            "ringcast.prefetch",
            "7");
    assertEquals(new RingcastQueue("orders.in"), context.lookup(new CompositeName("jms/in")));
    assertEquals(new RingcastTopic("prices"), context.lookup("prices"));
    assertEquals(new RingcastQueue("a.b"), context.lookup("dynamicQueues/a.b"));
    assertEquals(new RingcastTopic("a.>"), context.lookup("dynamicTopics/a.>"));
    RingcastConnectionFactory factory = (RingcastConnectionFactory) context.lookup("cf");
    assertEquals(
        List.of("tcp://127.0.0.1:1", "app", 7),
        List.of(factory.getUrl(), factory.getClientID(), factory.getPrefetch()));
    assertEquals(
        List.of("cf", "jms/in", "prices"),
        Collections.list(context.list("")).stream().map(NameClassPair::getName).toList());
    assertThrows(NameNotFoundException.class, () -> context.lookup("other"));
    assertThrows(OperationNotSupportedException.class, () -> context.bind("other", factory));
  }

  @Test
  void aBadFactoryPropertyIsRefused() {
    Map.of("prefech", "1", "prefetch", "-1", "connectDelay", "soon", "compression", "yes")
        .forEach(
            (property, value) ->
                assertThrows(
                    ConfigurationException.class,
                    () ->
                        context(
                                "connectionFactory.cf",
                                "tcp://127.0.0.1:1",
                                "ringcast." + property,
                                value)
                            .lookup("cf"),
                    property));
  }

  @Test
  void askingForTlsTurnsEveryProviderUrlToIt() throws Exception {
    Context context =
        context(
            Context.PROVIDER_URL,
            "tibjmsnaming://127.0.0.1:1, tcp://127.0.0.1:2,127.0.0.1:3,ssl://127.0.0.1:4",
            Context.SECURITY_PROTOCOL,
            "ssl",
            "connectionFactory.cf",
            "");
    assertEquals(
        "ssl://127.0.0.1:1,ssl://127.0.0.1:2,ssl://127.0.0.1:3,ssl://127.0.0.1:4",
        ((RingcastConnectionFactory) context.lookup("cf")).getUrl());
  }

  @Test
  void theBrokersNamesAreFound() throws Exception {
    Map<String, String> files =
        Map.of(
            "queues.conf", "orders\nboth\nwork.>\n",
            "topics.conf", "prices\nboth\n",
            "jndinames.conf", "jms/in queue=orders\n",
            "factories.conf",
                "[cf]\n"
                    + "type = generic\n"
                    + "url = tcp://1234\n"
                    + "clientID = app\n"
                    + "connect_attempt_count = 5\n"
                    + "[ft]\ntype = generic\nurl = tcp://1234,tcp://1234\n"
                    + "reconnect_attempt_count = 6\nreconnect_attempt_delay = 7\nreconnect_attempt_timeout = 8\n");
    try (Broker broker = Broker.start(files)) {
      Context context =
          context(Context.PROVIDER_URL, broker.url().replace("tcp:", "tibjmsnaming:"));
      assertEquals(new RingcastTopic("prices"), context.lookup("prices"));
      assertEquals(new RingcastTopic("both"), context.lookup("$topics:both"));
      assertEquals(new RingcastQueue("work.1"), context.lookup("$queues:work.1"));
      assertThrows(InvalidNameException.class, () -> context.lookup("both"));
      for (String absent : List.of("absent", "$queues:absent", "java:comp/env/orders")) {
        assertThrows(NameNotFoundException.class, () -> context.lookup(absent), absent);
      }
      RingcastConnectionFactory factory = (RingcastConnectionFactory) context.lookup("cf");
      assertEquals(
          List.of("tcp://127.0.0.1:1234", "app", 5),
          List.of(factory.getUrl(), factory.getClientID(), factory.getConnectAttempts()));
      factory = (RingcastConnectionFactory) context.lookup("ft");
      assertEquals(
          List.of("tcp://127.0.0.1:1234,tcp://127.0.0.1:1234", 6, 7, 8),
          List.of(
              factory.getUrl(),
              factory.getReconnectAttempts(),
              factory.getReconnectDelay(),
              factory.getReconnectTimeout()));

      broker.restart();
      try (JMSContext jms =
          ((ConnectionFactory) context.lookup("ConnectionFactory")).createContext()) {
        jms.createProducer().send((Queue) context.lookup("jms/in"), "hello");
        assertEquals(
            "hello", jms.createConsumer(new RingcastQueue("orders")).receiveBody(String.class));
      }
      broker.kill();
      context.addToEnvironment("ringcast.connectAttempts", "1");
      assertThrows(CommunicationException.class, () -> context.lookup("prices"));
    }
  }

  @Test
  void aLookupLogsInAsThePrincipal() throws Exception {
    Map<String, String> files =
        Map.of(
            "ringcast.conf",
            "authorization = enabled\n",
            "users.conf",
            "ann:secret:\"\"\n",
            "acl.conf",
            "",
            "queues.conf",
            "orders\n");
    try (Broker broker = Broker.start(files)) {
      Context context =
          context(Context.PROVIDER_URL, broker.url(), Context.SECURITY_PRINCIPAL, "ann");
      context.addToEnvironment(Context.SECURITY_CREDENTIALS, "secret".toCharArray());
      assertEquals(new RingcastQueue("orders"), context.lookup("orders"));
      context.addToEnvironment(Context.SECURITY_CREDENTIALS, "mistaken");
      assertFalse(
          assertThrows(AuthenticationException.class, () -> context.lookup("orders"))
              .toString()
              .contains("mistaken"));
    }
  }

  @Test
  void referencesAreRebuilt() throws Exception {
    for (var destination : List.of(new RingcastQueue("a"), new RingcastTopic("a"))) {
      assertEquals(
          destination,
          NamingManager.getObjectInstance(destination.getReference(), null, null, null));
    }
    RingcastConnectionFactory factory =
        new RingcastConnectionFactory("ssl://127.0.0.1:1", "ann", "secret");
    factory.setCompression(true);
    factory.setObjectFilterPattern("!*");
    Reference reference = factory.getReference();
    reference.add(new StringRefAddr("auth", "Container"));
    Object rebuilt = NamingManager.getObjectInstance(reference, null, null, null);
    assertEquals(factory.getReference(), ((RingcastConnectionFactory) rebuilt).getReference());
    assertNull(
        new RingcastObjectFactory().getObjectInstance(new Reference("other"), null, null, null));
  }
}
