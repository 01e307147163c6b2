package io.ringcast.conformance.specification;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.conformance.WithBroker;
import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageListener;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueRequestor;
import jakarta.jms.QueueSession;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import jakarta.jms.TopicConnection;
import jakarta.jms.TopicRequestor;
import jakarta.jms.TopicSession;
import java.lang.reflect.Proxy;
import java.util.Enumeration;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** What a send does to a message, and what its headers then mean for delivery and browsing. */
class SendingTest extends WithBroker {
  @Test
  void aSendOverwritesTheHeadersThatItOwns() throws Exception {
    Message message = session.createMessage();
    message.setJMSMessageID("ID:mine");
    message.setJMSDestination(topic);
    message.setJMSDeliveryMode(DeliveryMode.NON_PERSISTENT);
    message.setJMSPriority(9);
    message.setJMSExpiration(1);
    message.setJMSTimestamp(1);
    message.setJMSDeliveryTime(Long.MAX_VALUE);
    message.setJMSRedelivered(true);
    long before = System.currentTimeMillis();
    session.createProducer(queue).send(message);
    Message received = next(session.createConsumer(queue));
    assertFalse(received.getJMSRedelivered());
    assertNotEquals("ID:mine", message.getJMSMessageID());
    for (Message side : List.of(message, received)) {
      assertEquals(message.getJMSMessageID(), side.getJMSMessageID());
      assertEquals(queue, side.getJMSDestination());
      assertEquals(DeliveryMode.PERSISTENT, side.getJMSDeliveryMode());
      assertEquals(4, side.getJMSPriority());
      assertEquals(0, side.getJMSExpiration());
      assertTrue(side.getJMSTimestamp() >= before);
      assertEquals(message.getJMSTimestamp(), side.getJMSDeliveryTime());
    }
  }

  @Test
  void aMessageMayBeChangedAndSentAgain() throws Exception {
    MessageProducer producer = session.createProducer(queue);
    producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
    BytesMessage message = session.createBytesMessage();
    for (byte value = 1; value <= 2; value++) {
      message.writeByte(value);
      producer.send(message);
    }
    MessageConsumer consumer = session.createConsumer(queue);
    Message first = next(consumer);
    Message second = next(consumer);
    assertArrayEquals(new byte[] {1}, first.getBody(byte[].class));
    assertArrayEquals(new byte[] {1, 2}, second.getBody(byte[].class));
    assertNotEquals(first.getJMSMessageID(), second.getJMSMessageID());
  }

  @Test
  void aHalfReadMessageIsForwardedWhole() throws Exception {
    StreamMessage message = session.createStreamMessage();
    message.writeInt(1);
    message.writeInt(2);
    MessageProducer producer = session.createProducer(queue);
    MessageConsumer consumer = session.createConsumer(queue);
    producer.send(message);
    StreamMessage received = (StreamMessage) next(consumer);
    assertEquals(1, received.readInt());
    producer.send(received);
    assertEquals(1, ((StreamMessage) next(consumer)).readInt());
  }

  @Test
  void anotherProvidersMessageIsSentAndGetsItsHeaders() throws Exception {
    send(queue, "a");
    MessageConsumer consumer = session.createConsumer(queue);
    Message behind = next(consumer);
    String oldId = behind.getJMSMessageID();
    behind.setJMSCorrelationID("c");
    behind.setJMSReplyTo((Topic) () -> "open.foreign");
    Message foreign =
        (Message)
            Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {TextMessage.class},
                (proxy, method, arguments) -> method.invoke(behind, arguments));
    session.createProducer(queue).send(foreign, DeliveryMode.NON_PERSISTENT, 6, 600_000);
    Message received = next(consumer);
    assertEquals("a#1", delivery(received));
    assertEquals("c", received.getJMSCorrelationID());
    assertEquals(session.createTopic("open.foreign"), received.getJMSReplyTo());
    assertNotEquals(oldId, foreign.getJMSMessageID());
    assertEquals(received.getJMSMessageID(), foreign.getJMSMessageID());
    assertEquals(received.getJMSExpiration(), foreign.getJMSExpiration());
    assertEquals(6, foreign.getJMSPriority());
    assertEquals(DeliveryMode.NON_PERSISTENT, foreign.getJMSDeliveryMode());
  }

  @Test
  void withoutIdAndTimestampAMessageStillHasADeliveryTime() throws Exception {
    MessageProducer producer = session.createProducer(queue);
    producer.setDisableMessageID(true);
    producer.setDisableMessageTimestamp(true);
    Message message = session.createMessage();
    long before = System.currentTimeMillis();
    producer.send(message);
    Message received = next(session.createConsumer(queue));
    assertNull(received.getJMSMessageID());
    assertEquals(0, received.getJMSTimestamp());
    assertTrue(message.getJMSDeliveryTime() >= before);
  }

  @Test
  void theLongestTimeToLiveAndDelayDoNotWrapAround() throws Exception {
    MessageProducer producer = session.createProducer(queue);
    producer.send(session.createTextMessage("lasts"), 2, 4, Long.MAX_VALUE);
    producer.setDeliveryDelay(Long.MAX_VALUE);
    producer.send(session.createTextMessage("never due"));
    assertEquals(List.of("lasts"), drain(queue));
  }

  @Test
  void aDelayedMessageComesWhenDueAndOneThatExpiresFirstNever() throws Exception {
    MessageConsumer consumer = session.createConsumer(queue);
    MessageProducer producer = session.createProducer(queue);
    producer.setDeliveryDelay(200);
    producer.send(session.createTextMessage("expired"), 2, 4, 1);
    producer.send(session.createTextMessage("delayed"));
    Message message = next(consumer);
    assertEquals("delayed#1", delivery(message));
    assertEquals(message.getJMSTimestamp() + 200, message.getJMSDeliveryTime());
    assertTrue(System.currentTimeMillis() >= message.getJMSDeliveryTime());
  }

  @Test
  void aMessageThatExpiresWhileAConsumerHoldsItUnreadIsNotDelivered() throws Exception {
    MessageConsumer consumer = session.createConsumer(queue);
    assertNull(consumer.receiveNoWait());
    MessageProducer producer = session.createProducer(queue);
    producer.send(session.createTextMessage("expired"), 2, 4, 100);
    producer.setDeliveryDelay(101);
    producer.send(session.createTextMessage("kept"));
    // A delayed message on another queue tells when the first has expired.
    Queue clock = session.createQueue(newName());
    MessageProducer ticker = session.createProducer(clock);
    ticker.setDeliveryDelay(102);
    ticker.send(session.createMessage());
    next(session.createConsumer(clock));
    assertEquals("kept#1", delivery(next(consumer)));
  }

  @Test
  void aBrowserEnumeratesAfreshEachTimeAndTakesNothing() throws Exception {
    QueueBrowser browser = session.createBrowser(queue);
    assertFalse(browser.getEnumeration().hasMoreElements());
    String[] texts = IntStream.range(0, 30).mapToObj(String::valueOf).toArray(String[]::new);
    send(queue, texts);
    Enumeration<?> first = browser.getEnumeration();
    Enumeration<?> second = browser.getEnumeration();
    for (String text : texts) {
      assertEquals(text, ((TextMessage) first.nextElement()).getText());
      assertEquals(text, ((TextMessage) second.nextElement()).getText());
    }
    assertThrows(NoSuchElementException.class, first::nextElement);
    assertEquals(List.of(texts), drain(queue));
  }

  @Test
  void aBrowserWorksOnAConnectionThatWasNeverStarted() throws Exception {
    send(queue, "a");
    QueueBrowser browser = own(factory.createConnection()).createSession().createBrowser(queue);
    assertEquals("a", ((TextMessage) browser.getEnumeration().nextElement()).getText());
  }

  @Test
  void theApisRequestorsGetTheirReplies() throws Exception {
    MessageListener echo =
        Calls.listener(request -> session.createProducer(request.getJMSReplyTo()).send(request));
    session.createConsumer(queue).setMessageListener(echo);
    session.createConsumer(topic).setMessageListener(echo);
    QueueConnection queues = own(factory.createQueueConnection());
    TopicConnection topics = own(factory.createTopicConnection());
    queues.start();
    topics.start();
    QueueSession queueSession = queues.createQueueSession(false, Session.AUTO_ACKNOWLEDGE);
    TopicSession topicSession = topics.createTopicSession(false, Session.AUTO_ACKNOWLEDGE);
    QueueRequestor byQueue = new QueueRequestor(queueSession, queue);
    TopicRequestor byTopic = new TopicRequestor(topicSession, topic);
    assertEquals("a#1", delivery(byQueue.request(queueSession.createTextMessage("a"))));
    assertEquals("b#1", delivery(byTopic.request(topicSession.createTextMessage("b"))));
    byQueue.close();
    byTopic.close();
  }
}
