package io.ringcast.conformance.specification;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.ringcast.conformance.WithBroker;
import jakarta.jms.Connection;
import jakarta.jms.IllegalStateException;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.QueueBrowser;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueReceiver;
import jakarta.jms.QueueSender;
import jakarta.jms.QueueSession;
import jakarta.jms.Session;
import jakarta.jms.TopicConnection;
import jakarta.jms.TopicPublisher;
import jakarta.jms.TopicSession;
import jakarta.jms.TopicSubscriber;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Every method of a closed object throws, whether it or its parent was closed. */
class ClosedObjectsTest extends WithBroker {
  private Message sample;

  @BeforeEach
  void makeSample() throws JMSException {
    sample = session.createTextMessage("a");
  }

  @Test
  void aConnectionRefusesEveryCall() throws Exception {
    connection.close();
    assertRefusesAll(Connection.class, connection, IllegalStateException.class);
  }

  @ParameterizedTest
  @ValueSource(strings = {"itself", "session", "connection"})
  void aSessionAndWhatItMadeRefuseEveryCall(String closed) throws Exception {
    MessageProducer producer = session.createProducer(queue);
    MessageConsumer consumer = session.createConsumer(queue);
    TopicSubscriber subscriber = session.createDurableSubscriber(topic, "kept");
    QueueBrowser browser = session.createBrowser(queue);
    switch (closed) {
      case "session" -> session.close();
      case "connection" -> connection.close();
      default -> {
        producer.close();
        consumer.close();
        subscriber.close();
        browser.close();
      }
    }
    assertRefusesAll(MessageProducer.class, producer, IllegalStateException.class);
    assertRefusesAll(MessageConsumer.class, consumer, IllegalStateException.class);
    assertRefusesAll(TopicSubscriber.class, subscriber, IllegalStateException.class);
    assertRefusesAll(QueueBrowser.class, browser, IllegalStateException.class);
    if (!closed.equals("itself")) {
      assertRefusesAll(Session.class, session, IllegalStateException.class);
    }
  }

  @Test
  void theQueueAndTopicInterfacesRefuseEveryCall() throws Exception {
    QueueConnection queues = factory.createQueueConnection();
    QueueSession queueSession = queues.createQueueSession(true, 0);
    QueueSender sender = queueSession.createSender(queue);
    QueueReceiver receiver = queueSession.createReceiver(queue);
    queues.close();
    assertRefusesAll(QueueConnection.class, queues, IllegalStateException.class);
    assertRefusesAll(QueueSession.class, queueSession, IllegalStateException.class);
    assertRefusesAll(QueueSender.class, sender, IllegalStateException.class);
    assertRefusesAll(QueueReceiver.class, receiver, IllegalStateException.class);

    TopicConnection topics = factory.createTopicConnection();
    TopicSession topicSession = topics.createTopicSession(true, 0);
    TopicPublisher publisher = topicSession.createPublisher(topic);
    topics.close();
    assertRefusesAll(TopicConnection.class, topics, IllegalStateException.class);
    assertRefusesAll(TopicSession.class, topicSession, IllegalStateException.class);
    assertRefusesAll(TopicPublisher.class, publisher, IllegalStateException.class);
  }

  @Test
  void aContextAndWhatItMadeRefuseEveryCall() throws Exception {
    JMSContext context = factory.createContext(JMSContext.CLIENT_ACKNOWLEDGE);
    JMSContext sibling = own(context.createContext(JMSContext.AUTO_ACKNOWLEDGE));
    JMSProducer producer = context.createProducer();
    JMSConsumer consumer = context.createConsumer(queue);
    context.close();
    assertRefusesAll(JMSContext.class, context, IllegalStateRuntimeException.class);
    assertRefusesAll(JMSConsumer.class, consumer, IllegalStateRuntimeException.class);
    assertThrows(IllegalStateRuntimeException.class, () -> producer.send(queue, "a"));
    assertThrows(IllegalStateRuntimeException.class, () -> producer.send(queue, sample));
    sibling.createProducer().send(queue, "b");
    assertEquals(List.of("b"), drain(queue));
  }

  @Test
  void aReceivedMessageOutlivesItsSessionButCannotBeAcknowledged() throws Exception {
    send(queue, "a");
    Session client = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
    Message message = next(client.createConsumer(queue));
    client.close();
    assertEquals("a#1", delivery(message));
    assertThrows(IllegalStateException.class, message::acknowledge);
    assertEquals("a#2", delivery(next(session.createConsumer(queue))));
  }

  @ParameterizedTest
  @ValueSource(strings = {"consumer", "session", "connection"})
  void closingEndsABlockedReceiveWithNull(String closed) throws Exception {
    MessageConsumer consumer = session.createConsumer(queue);
    Future<Message> receive = Calls.blocked(consumer::receive);
    Map.of("consumer", consumer, "session", session, "connection", connection).get(closed).close();
    assertNull(await(receive));
  }

  private <T extends AutoCloseable> void assertRefusesAll(
      Class<T> type, T closed, Class<?> expected) throws Exception {
    List<String> wrong = new ArrayList<>();
    for (Method method : type.getMethods()) {
      // Closing again is allowed, and `run` is for application servers.
      if (Set.of("close", "run").contains(method.getName())) {
        continue;
      }
      try {
        method.invoke(closed, Stream.of(method.getParameterTypes()).map(this::argument).toArray());
        wrong.add(method + " returned");
      } catch (InvocationTargetException thrown) {
        if (!expected.isInstance(thrown.getCause())) {
          wrong.add(method + " threw " + thrown.getCause());
        }
      }
    }
    assertEquals(List.of(), wrong);
    closed.close();
  }

  private Object argument(Class<?> type) {
    return switch (type.getSimpleName()) {
      case "boolean" -> false;
      case "int" -> 1;
      case "long" -> 1L;
      case "String", "Serializable" -> "a";
      case "Class" -> String.class;
      case "Destination", "Queue" -> queue;
      case "Topic" -> topic;
      case "Message" -> sample;
      case "CompletionListener" -> Calls.completion(message -> {});
      default -> null;
    };
  }
}
