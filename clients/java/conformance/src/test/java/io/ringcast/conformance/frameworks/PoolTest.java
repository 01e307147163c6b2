package io.ringcast.conformance.frameworks;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.ringcast.conformance.WithBroker;
import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;

/** pooled-jms, which lends one connection and its sessions to one borrower after another. */
class PoolTest extends WithBroker {
  private final JmsPoolConnectionFactory pool = new JmsPoolConnectionFactory();

  @BeforeEach
  void fill() {
    pool.setConnectionFactory(factory);
    own(pool::stop);
  }

  @Test
  void aReturnedSessionKeepsNothingOfItsTransaction() throws Exception {
    send(queue, "a");
    try (Connection borrowed = pool.createConnection()) {
      borrowed.start();
      Session lent = borrowed.createSession(Session.SESSION_TRANSACTED);
      next(lent.createConsumer(queue));
      lent.createProducer(queue).send(lent.createTextMessage("abandoned"));
    }
    try (Connection borrowed = pool.createConnection()) {
      borrowed.createSession(Session.SESSION_TRANSACTED).commit();
    }
    assertEquals(List.of("a"), drain(queue));
  }

  @Test
  void returningAConnectionDeletesItsTemporaryQueues() throws Exception {
    TemporaryQueue temporary;
    try (Connection borrowed = pool.createConnection()) {
      Session lent = borrowed.createSession();
      temporary = lent.createTemporaryQueue();
      lent.createConsumer(temporary).close();
      send(temporary, "a");
    }
    assertThrows(InvalidDestinationException.class, () -> send(temporary, "b"));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void contextsComeFromThePoolOrFromTheProvider(boolean isProviders) throws JMSException {
    pool.setUseProviderJMSContext(isProviders);
    for (String text : List.of("a", "b")) {
      try (JMSContext context = pool.createContext()) {
        context.createProducer().setProperty("name", text).send(queue, text);
        JMSConsumer consumer = context.createConsumer(queue, "name = '" + text + "'");
        assertEquals(text, consumer.receive(PATIENCE_MS).getBody(String.class));
      }
    }
  }

  @Test
  void threadsShareOneConnectionAndEachKeepsItsOrder() throws Exception {
    List<String> texts = IntStream.range(0, 25).mapToObj(String::valueOf).toList();
    Callable<List<String>> borrower =
        () -> {
          Queue own = session.createQueue(newName());
          for (String text : texts) {
            try (JMSContext context = pool.createContext()) {
              context.createProducer().send(own, text);
            }
          }
          return drain(own);
        };
    ExecutorService threads = Executors.newFixedThreadPool(4);
    own(threads::shutdown);
    for (Future<List<String>> result : threads.invokeAll(Collections.nCopies(4, borrower))) {
      assertEquals(texts, result.get());
    }
    assertEquals(1, pool.getNumConnections());
  }
}
