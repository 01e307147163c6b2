package io.ringcast.conformance.frameworks;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.conformance.WithBroker;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.time.LocalDate;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.connection.JmsTransactionManager;
import org.springframework.jms.connection.SingleConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.AbstractMessageListenerContainer;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;
import org.springframework.jms.listener.SimpleMessageListenerContainer;
import org.springframework.transaction.support.TransactionTemplate;

/** Spring JMS over the plain factory, Spring's two caching factories, and pooled-jms. */
@ParameterizedClass
@ValueSource(strings = {"plain", "single", "caching", "pooled"})
class SpringTest extends WithBroker {
  private final BlockingQueue<String> events = new LinkedBlockingQueue<>();
  @Parameter String wrapper;
  private ConnectionFactory wrapped;
  private JmsTemplate template;

  @BeforeEach
  void wrap() {
    wrapped =
        switch (wrapper) {
          case "single" -> destroyedAfterwards(new SingleConnectionFactory(factory));
          case "caching" -> destroyedAfterwards(new CachingConnectionFactory(factory));
          case "pooled" -> {
            JmsPoolConnectionFactory pool = new JmsPoolConnectionFactory();
            pool.setConnectionFactory(factory);
            own(pool::stop);
            yield pool;
          }
          default -> factory;
        };
    template = new JmsTemplate(wrapped);
    template.setReceiveTimeout(PATIENCE_MS);
  }

  @Test
  void theTemplateConvertsEachKindOfBody() {
    for (Object body : List.of("é€", Map.of("size", 100L), LocalDate.of(2026, 1, 2))) {
      template.convertAndSend(queue, body);
      assertEquals(body, template.receiveAndConvert(queue));
    }
    template.convertAndSend(queue, new byte[] {0, -1});
    assertArrayEquals(new byte[] {0, -1}, (byte[]) template.receiveAndConvert(queue));
    template.setReceiveTimeout(JmsTemplate.RECEIVE_TIMEOUT_NO_WAIT);
    assertNull(template.receive(queue));
  }

  @Test
  void theTemplateBrowsesAndSelectsByPriority() throws Exception {
    template.setExplicitQosEnabled(true);
    for (int priority : new int[] {1, 9, 5}) {
      template.setPriority(priority);
      template.convertAndSend(queue.getQueueName(), "p" + priority);
    }
    Integer waiting =
        template.browse(
            queue,
            (ignored, browser) -> {
              Enumeration<?> messages = browser.getEnumeration();
              return Collections.list(messages).size();
            });
    assertEquals(3, waiting);
    assertEquals("p5", template.receiveSelectedAndConvert(queue, "JMSPriority = 5"));
    assertEquals(List.of("p9", "p1"), drain(queue));
  }

  @Test
  void sendAndReceiveGetsEachReplyOnItsTemporaryQueue() throws Exception {
    listen(
        new DefaultMessageListenerContainer(),
        queue,
        (request, own) ->
            own.createProducer(request.getJMSReplyTo())
                .send(own.createTextMessage("re: " + request.getText())));
    for (String text : List.of("a", "b", "c")) {
      Message reply = template.sendAndReceive(queue, own -> own.createTextMessage(text));
      assertEquals("re: " + text, reply.getBody(String.class));
    }
  }

  @Test
  void theTransactionManagerMovesAMessageOrLeavesIt() throws Exception {
    Queue target = session.createQueue(newName());
    send(queue, "a");
    TransactionTemplate transactions = new TransactionTemplate(new JmsTransactionManager(wrapped));
    transactions.executeWithoutResult(
        status -> {
          template.convertAndSend(target, template.receiveAndConvert(queue) + " rolled back");
          status.setRollbackOnly();
        });
    transactions.executeWithoutResult(
        status -> template.convertAndSend(target, template.receiveAndConvert(queue) + " moved"));
    assertEquals(List.of("a moved"), drain(target));
    assertEquals(List.of(), drain(queue));
  }

  @ParameterizedTest
  @ValueSource(strings = {"simple", "default", "managed"})
  void aTransactedContainerRollsBackTheWorkOfAListenerThatFails(String kind) throws Exception {
    AbstractMessageListenerContainer container =
        kind.equals("simple")
            ? new SimpleMessageListenerContainer()
            : new DefaultMessageListenerContainer();
    container.setSessionTransacted(true);
    container.setErrorHandler(failure -> events.add("failed"));
    if (kind.equals("managed")) {
      // With a transaction manager the container makes a new consumer for each message.
      ((DefaultMessageListenerContainer) container)
          .setTransactionManager(new JmsTransactionManager(wrapped));
    }
    Queue target = session.createQueue(newName());
    listen(
        container,
        queue,
        (message, own) -> {
          own.createProducer(target).send(own.createTextMessage(delivery(message)));
          if (!message.getJMSRedelivered()) {
            throw new ArithmeticException("the test's listener fails on purpose");
          }
        });
    send(queue, "a");
    assertEquals("failed", next(events));
    assertEquals("a#2", template.receiveAndConvert(target));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void concurrentListenersGetEachMessageOnce(boolean isSubscription) throws Exception {
    DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
    container.setConcurrency("3-3");
    container.setSessionAcknowledgeMode(Session.CLIENT_ACKNOWLEDGE);
    if (isSubscription) {
      String name = newName();
      otherSession(Session.AUTO_ACKNOWLEDGE).createSharedDurableConsumer(topic, name).close();
      container.setSubscriptionDurable(true);
      container.setSubscriptionShared(true);
      container.setSubscriptionName(name);
    }
    Destination destination = isSubscription ? topic : queue;
    listen(container, destination, (message, own) -> events.add(message.getText()));
    Set<String> expected = new HashSet<>();
    for (int index = 0; index < 30; index++) {
      expected.add("m" + index);
      template.convertAndSend(destination, "m" + index);
    }
    while (!expected.isEmpty()) {
      assertTrue(expected.remove(next(events)), "a message came twice");
    }
  }

  @Test
  void theBrokersRefusalBecomesSpringsException() {
    assertThrows(
        org.springframework.jms.InvalidDestinationException.class,
        () -> template.convertAndSend("absent", "a"));
    template.convertAndSend(queue, "b");
    assertEquals("b", template.receiveAndConvert(queue));
  }

  @Test
  void aContainerAndTheTemplateCarryOnAfterTheBrokerRestarts() throws Exception {
    DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
    container.setRecoveryInterval(20);
    listen(container, queue, (message, own) -> events.add(message.getText()));
    template.convertAndSend(queue, "before");
    assertEquals("before", next(events));
    broker.kill();
    broker.restart();
    broker.run("send", "--queue", queue.getQueueName(), "after");
    // The crash may have lost the first message's acknowledgement.
    String event = next(events);
    assertEquals("after", event.equals("before") ? next(events) : event);
    template.convertAndSend(queue, "again");
    assertEquals("again", next(events));
  }

  private ConnectionFactory destroyedAfterwards(SingleConnectionFactory single) {
    single.setReconnectOnException(true);
    own(single::destroy);
    return single;
  }

  private void listen(
      AbstractMessageListenerContainer container,
      Destination destination,
      SessionAwareMessageListener<TextMessage> listener) {
    if (container instanceof DefaultMessageListenerContainer polling) {
      polling.setReceiveTimeout(20);
    }
    container.setConnectionFactory(wrapped);
    container.setDestination(destination);
    container.setMessageListener(listener);
    container.afterPropertiesSet();
    container.start();
    own(container::destroy);
  }
}
