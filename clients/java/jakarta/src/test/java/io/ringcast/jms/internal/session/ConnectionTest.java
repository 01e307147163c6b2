package io.ringcast.jms.internal.session;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.RingcastConnectionFactory;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.IllegalStateException;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.ObjectMessage;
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
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.NotSerializableException;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import javax.naming.NamingException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** The factory, client ids, and the rules of closed objects and of each domain. */
class ConnectionTest extends WithBroker {
  @Test
  void aClientIdIsSetOnceBeforeUseAndBelongsToOneConnection() throws JMSException {
    assertThrows(IllegalStateException.class, () -> connection.setClientID("late"));
    Connection first = connect("desk");
    try (Connection second = factory.createConnection()) {
      second.setExceptionListener(failure -> {});
      assertThrows(InvalidClientIDException.class, () -> second.setClientID("desk"));
      assertThrows(InvalidClientIDException.class, () -> second.setClientID(""));
      assertNull(second.getClientID());
      first.close();
      second.setClientID("desk");
      assertEquals("desk", second.getClientID());
      assertThrows(IllegalStateException.class, () -> second.setClientID("other"));
    }
    factory.setClientID("desk");
    try (Connection configured = factory.createConnection()) {
      assertThrows(IllegalStateException.class, () -> configured.setClientID("other"));
      assertThrows(InvalidClientIDException.class, factory::createConnection);
    }
  }

  @Test
  void everyMethodOfAClosedObjectThrowsButClose() throws Exception {
    Map<Class<?>, Object> objects =
        Map.of(
            QueueConnection.class,
            connection,
            TopicSession.class,
            session,
            QueueSession.class,
            session,
            QueueSender.class,
            session.createProducer(queue),
            TopicPublisher.class,
            session.createProducer(topic),
            QueueReceiver.class,
            session.createConsumer(queue),
            TopicSubscriber.class,
            session.createConsumer(topic),
            QueueBrowser.class,
            session.createBrowser(queue),
            JMSContext.class,
            factory.createContext());
    connection.close();
    ((JMSContext) objects.get(JMSContext.class)).close();
    for (var entry : objects.entrySet()) {
      for (Method method : entry.getKey().getMethods()) {
        Object[] zeros =
            Stream.of(method.getParameterTypes())
                .map(type -> Array.get(Array.newInstance(type, 1), 0))
                .toArray();
        if (method.getName().equals("close")) {
          method.invoke(entry.getValue());
          continue;
        }
        Throwable thrown =
            assertThrows(
                InvocationTargetException.class,
                () -> method.invoke(entry.getValue(), zeros),
                method.toString());
        boolean isChecked = List.of(method.getExceptionTypes()).contains(JMSException.class);
        assertEquals(
            isChecked ? IllegalStateException.class : IllegalStateRuntimeException.class,
            thrown.getCause().getClass(),
            method.toString());
      }
    }
  }

  @Test
  void queueAndTopicSessionsRefuseEachOthersMethods() throws JMSException {
    try (QueueConnection forQueues = factory.createQueueConnection();
        TopicConnection forTopics = factory.createTopicConnection()) {
      Session queues = forQueues.createQueueSession(false, Session.AUTO_ACKNOWLEDGE);
      Session topics = forTopics.createTopicSession(false, Session.AUTO_ACKNOWLEDGE);
      List<Executable> refused =
          List.of(
              () -> forQueues.createDurableConnectionConsumer(topic, "d", null, null, 1),
              () -> queues.createDurableSubscriber(topic, "d"),
              () -> queues.createSharedConsumer(topic, "d"),
              () -> queues.createSharedDurableConsumer(topic, "d"),
              () -> queues.createTopic("t"),
              () -> queues.unsubscribe("d"),
              queues::createTemporaryTopic,
              () -> topics.createBrowser(queue),
              () -> topics.createQueue("q"),
              topics::createTemporaryQueue);
      refused.forEach(call -> assertThrows(IllegalStateException.class, call));
    }
  }

  @Test
  void whatIsUnsupportedSaysSo() {
    assertTrue(
        assertThrows(JMSException.class, factory::createXAConnection)
            .getMessage()
            .contains("not support XA"));
    Executable consume = () -> connection.createConnectionConsumer(queue, null, null, 1);
    assertTrue(
        assertThrows(JMSException.class, consume)
            .getMessage()
            .contains("not support ConnectionConsumer"));
  }

  @Test
  void metaDataNamesTheApiThatWasBuiltFor() throws JMSException {
    ConnectionMetaData data = connection.getMetaData();
    assertEquals(
        Connection.class.getName().startsWith("javax") ? "2.0" : "3.1", data.getJMSVersion());
    assertEquals("JMSXDeliveryCount", data.getJMSXPropertyNames().nextElement());
  }

  @Test
  void aFactorySurvivesSerializationButNeverWithoutItsFilter() throws Exception {
    factory.setClientID("copied");
    factory.setPassword("s3cret");
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    new ObjectOutputStream(bytes).writeObject(factory);
    Object copy = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    try (Connection copied = ((ConnectionFactory) copy).createConnection()) {
      assertEquals("copied", copied.getClientID());
    }
    assertEquals("s3cret", factory.getReference().get("password").getContent());
    assertFalse(factory.getReference().toString().contains("s3cret"));
    factory.setObjectFilter(ObjectInputFilter.Config.createFilter("!*"));
    assertThrows(
        NotSerializableException.class, () -> new ObjectOutputStream(bytes).writeObject(factory));
    assertThrows(NamingException.class, factory::getReference);
  }

  @Test
  void theFactorysFilterJudgesObjectBodies() throws JMSException {
    session.createProducer(queue).send(session.createObjectMessage(new ArrayList<>(List.of(1))));
    factory.setObjectFilterPattern("!java.util.ArrayList");
    ObjectMessage received =
        (ObjectMessage) next(connect(null).createSession().createConsumer(queue));
    assertThrows(JMSException.class, received::getObject);
  }

  @Test
  void aBadUrlIsRefusedWithItsFaultAndNoPassword() {
    Map.of(
            "",
            "no host",
            "http://127.0.0.1",
            "tcp://",
            "127.0.0.1:70000",
            "port",
            "tcp://u:s3cret@127.0.0.1",
            "no login")
        .forEach(
            (url, fault) -> {
              String text =
                  assertThrows(
                          JMSException.class, new RingcastConnectionFactory(url)::createConnection)
                      .getMessage();
              assertTrue(text.contains(fault) && !text.contains("s3cret"), text);
            });
  }

  @Test
  void anInterruptEndsAReceiveAndLeavesTheConnectionWorking() throws JMSException {
    MessageConsumer consumer = session.createConsumer(queue);
    Thread.currentThread().interrupt();
    assertThrows(JMSException.class, consumer::receive);
    send(queue, "a");
    consumer.close();
    assertTrue(Thread.interrupted());
    assertEquals("a", drain(queue));
  }
}
