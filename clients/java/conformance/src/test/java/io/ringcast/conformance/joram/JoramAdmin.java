package io.ringcast.conformance.joram;

import io.ringcast.jms.testing.Broker;
import java.util.HashSet;
import java.util.Hashtable;
import java.util.Map;
import java.util.Set;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NamingException;
import org.objectweb.jtests.jms.admin.Admin;

/**
 * How the JORAM suite administers Ringcast: it makes its objects by {@code ringcast admin}, and
 * finds them in the broker by JNDI. provider.properties names this class.
 */
public final class JoramAdmin implements Admin {
  /** One broker serves the whole suite, which makes an instance of this class for each test. */
  static Broker broker;

  /**
   * Each object is made once. Making and deleting them for each test would take most of the run.
   */
  private static final Set<String> CREATED = new HashSet<>();

  public JoramAdmin() {}

  @Override
  public String getName() {
    return "Ringcast";
  }

  @Override
  public Context createContext() throws NamingException {
    return new InitialContext(
        new Hashtable<>(
            Map.of(
                Context.INITIAL_CONTEXT_FACTORY,
                "io.ringcast.jms.naming.RingcastInitialContextFactory",
                Context.PROVIDER_URL,
                broker.url())));
  }

  @Override
  public void createConnectionFactory(String name) {
    create("factory " + name + " generic url=" + broker.url());
  }

  @Override
  public void createQueueConnectionFactory(String name) {
    create("factory " + name + " queue url=" + broker.url());
  }

  @Override
  public void createTopicConnectionFactory(String name) {
    create("factory " + name + " topic url=" + broker.url());
  }

  @Override
  public void createQueue(String name) {
    create("queue " + name);
  }

  @Override
  public void createTopic(String name) {
    create("topic " + name);
  }

  private static void create(String definition) {
    if (CREATED.add(definition)) {
      broker.run(("admin create " + definition).split(" "));
    }
  }

  @Override
  public void deleteQueue(String name) {
    broker.run("admin", "purge", "queue", name);
  }

  // Topics and factories keep nothing of a test, and the broker runs throughout.

  @Override
  public void deleteTopic(String name) {}

  @Override
  public void deleteConnectionFactory(String name) {}

  @Override
  public void deleteQueueConnectionFactory(String name) {}

  @Override
  public void deleteTopicConnectionFactory(String name) {}

  @Override
  public void startServer() {}

  @Override
  public void stopServer() {}

  @Override
  public void start() {}

  @Override
  public void stop() {}
}
