package io.ringcast.jms.internal.session;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.Ringcast;
import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueRequestor;
import jakarta.jms.QueueSession;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.Topic;
import jakarta.jms.TopicConnection;
import jakarta.jms.TopicRequestor;
import jakarta.jms.TopicSession;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Random;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Sending and receiving, by each kind of consumer. */
class ReceivingTest extends WithBroker {
  @Override
  Map<String, String> files() {
    return Map.of(
        "ringcast.conf",
        "cores = 2\n",
        "queues.conf",
        ">\nfetched prefetch=none\nkept preserveUndelivered\n");
  }

  @Test
  void receiveNoWaitGetsAMessageRightAfterItsConfirmedSend() throws JMSException {
    Session other = connect("no-wait").createSession();
    Queue fetched = session.createQueue("fetched");
    Topic stored = session.createTopic("stored");
    Map<Destination, MessageConsumer> consumers =
        Map.of(
            queue,
            other.createConsumer(queue),
            fetched,
            other.createConsumer(fetched),
            topic,
            other.createConsumer(topic),
            stored,
            other.createDurableConsumer(stored, "d"));
    for (int round = 0; round < 50; round++) {
      for (var entry : consumers.entrySet()) {
        send(entry.getKey(), "m" + round);
        assertEquals("m" + round, drain(entry.getValue()), entry.getKey().toString());
      }
    }
  }

  @Test
  void aBurstLargerThanEveryWindowArrivesInOrderInEachMode() throws Exception {
    factory.setPrefetch(500);
    for (int mode : new int[] {Session.AUTO_ACKNOWLEDGE, Ringcast.NO_ACKNOWLEDGE}) {
      for (Destination to : List.of(queue, topic)) {
        try (Session reading = connect(null).createSession(mode)) {
          MessageConsumer consumer = reading.createConsumer(to);
          MessageProducer producer = session.createProducer(to);
          producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
          String padding = " ".repeat(500);
          for (int index = 0; index < 6_000; index++) {
            producer.send(session.createTextMessage(index + padding));
          }
          for (int index = 0; index < 6_000; index++) {
            assertEquals(index + padding, next(consumer).getBody(String.class));
          }
        }
      }
      assertEquals("", drain(queue));
    }
  }

  @Test
  void longMessagesCrossWholeAtEachBoundary() throws JMSException {
    MessageConsumer consumer = session.createConsumer(queue);
    MessageProducer producer = session.createProducer(queue);
    // The envelope adds 21 bytes, so these straddle one record and two parts.
    for (int length : new int[] {65_515, 65_516, 131_051, 131_052, 5 << 20}) {
      byte[] body = new byte[length];
      new Random(length).nextBytes(body);
      BytesMessage message = session.createBytesMessage();
      message.writeBytes(body);
      producer.send(message);
      assertArrayEquals(body, consumer.receiveNoWait().getBody(byte[].class));
    }
  }

  @Test
  void aStoppedConnectionDeliversNothingAndKeepsNothingFromOthers() throws Exception {
    try (Connection stopped = factory.createConnection()) {
      MessageConsumer consumer = stopped.createSession().createConsumer(queue);
      send(queue, "a");
      assertNull(consumer.receiveNoWait());
      assertEquals("a", drain(queue));
      send(queue, "b");
      Future<Message> received = blockedIn(consumer::receive);
      stopped.start();
      assertEquals("b", describe(received.get()));
      stopped.stop();
      send(queue, "c");
      assertNull(consumer.receive(1));
      stopped.start();
      assertEquals("c", drain(consumer));
    }
  }

  @Test
  void aTimedOutFetchLeavesNoClaimOnTheQueue() throws JMSException {
    Queue fetched = session.createQueue("fetched");
    assertNull(session.createConsumer(fetched).receive(1));
    send(fetched, "a", "b");
    assertEquals("a b", drain(fetched));
  }

  @Test
  void unreadMessagesGoBackUnmarkedWhenAConsumerCloses() throws JMSException {
    send(queue, "a", "b", "c");
    try (MessageConsumer consumer = session.createConsumer(queue)) {
      assertEquals("a", describe(next(consumer)));
    }
    assertEquals("b c", drain(queue));
  }

  @Test
  void aPrefetchedMessageThatExpiresGoesBackForTheBrokerToPreserve() throws JMSException {
    Queue kept = session.createQueue("kept");
    MessageConsumer consumer = session.createConsumer(kept);
    MessageConsumer subscriber = session.createConsumer(topic);
    MessageProducer producer = session.createProducer(null);
    for (Destination to : List.of(kept, topic)) {
      producer.send(to, session.createTextMessage("brief"), DeliveryMode.PERSISTENT, 4, 100);
      producer.send(to, session.createTextMessage("lasting"));
    }
    producer.setDeliveryDelay(101);
    producer.send(queue, session.createTextMessage("the time is up"));
    Message delayed = next(session.createConsumer(queue));
    assertTrue(System.currentTimeMillis() >= delayed.getJMSDeliveryTime());
    assertEquals(delayed.getJMSTimestamp() + 101, delayed.getJMSDeliveryTime());

    assertEquals("lasting", drain(consumer));
    assertEquals("lasting", drain(subscriber));
    assertEquals(
        "brief",
        next(session.createConsumer(session.createQueue("$sys.undelivered")))
            .getBody(String.class));
  }

  @Test
  void selectorsNoLocalAndWildcardsChooseMessages() throws JMSException {
    MessageConsumer selective = session.createConsumer(topic, "size > 1");
    MessageConsumer remote = session.createConsumer(topic, " ", true);
    MessageConsumer wild = session.createConsumer(session.createTopic("*"));
    Message large = session.createTextMessage("large");
    large.setIntProperty("size", 2);
    session.createProducer(topic).send(large);
    send(connect(null).createSession(), topic, "other");
    assertEquals("large", drain(selective));
    assertEquals("other", drain(remote));
    assertEquals(topic, next(wild).getJMSDestination());
    assertEquals("size > 1", selective.getMessageSelector());
    assertNull(remote.getMessageSelector());
    assertThrows(InvalidSelectorException.class, () -> session.createConsumer(queue, "size >"));
  }

  @Test
  void aDurableSubscriptionCollectsUntilItIsDeleted() throws JMSException {
    assertThrows(IllegalStateException.class, () -> session.createDurableConsumer(topic, "d"));
    try (Connection first = connect("desk")) {
      Session owner = first.createSession();
      owner.createDurableSubscriber(topic, "d");
      assertThrows(JMSException.class, () -> owner.createDurableSubscriber(topic, "d"));
      assertThrows(JMSException.class, () -> owner.createSharedDurableConsumer(topic, "d"));
      assertThrows(JMSException.class, () -> owner.unsubscribe("d"));
    }
    send(topic, "a");
    Connection second = connect("desk");
    Session owner = second.createSession();
    try (MessageConsumer consumer = owner.createDurableConsumer(topic, "d")) {
      assertEquals("a", drain(consumer));
    }
    owner.unsubscribe("d");
    assertThrows(InvalidDestinationException.class, () -> owner.unsubscribe("d"));
    assertThrows(
        IllegalStateException.class,
        () -> second.createSession(Ringcast.NO_ACKNOWLEDGE).createDurableConsumer(topic, "d"));
  }

  @Test
  void sharedSubscribersGetEachMessageOnce() throws JMSException {
    MessageConsumer one = session.createSharedConsumer(topic, "s");
    MessageConsumer two =
        connect(null).createSession(Ringcast.NO_ACKNOWLEDGE).createSharedConsumer(topic, "s");
    assertThrows(JMSException.class, () -> session.createSharedConsumer(topic, "s", "a = 1"));
    send(topic, "a", "b", "c", "d");
    String[] all = (drain(one) + " " + drain(two)).strip().split(" ");
    assertEquals(List.of("a", "b", "c", "d"), Stream.of(all).sorted().toList());
  }

  @Test
  void aBrowserListsWithoutTaking() throws JMSException {
    String[] texts = IntStream.range(0, 300).mapToObj(Integer::toString).toArray(String[]::new);
    send(queue, texts);
    QueueBrowser browser = session.createBrowser(queue);
    Enumeration<?> abandoned = browser.getEnumeration();
    Enumeration<?> listing = browser.getEnumeration();
    for (String text : texts) {
      assertEquals(text, describe((Message) listing.nextElement()));
    }
    assertThrows(NoSuchElementException.class, listing::nextElement);
    assertFalse(session.createBrowser(queue, "absent = 1").getEnumeration().hasMoreElements());
    browser.close();
    assertFalse(abandoned.hasMoreElements());
    assertThrows(IllegalStateException.class, browser::getEnumeration);
    assertEquals(String.join(" ", texts), drain(queue));
  }

  @Test
  void aTemporaryQueueBelongsToItsConnection() throws JMSException {
    TemporaryQueue temporary = session.createTemporaryQueue();
    Session other = connect(null).createSession();
    assertThrows(InvalidDestinationException.class, () -> other.createConsumer(temporary));
    MessageProducer producer = other.createProducer(temporary);
    producer.send(other.createTextMessage("a"));
    MessageConsumer consumer =
        connection.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(temporary);
    assertEquals("a", drain(consumer));
    assertThrows(JMSException.class, temporary::delete);
    consumer.close();
    temporary.delete();
    assertThrows(InvalidDestinationException.class, () -> producer.send(other.createMessage()));
    assertThrows(InvalidDestinationException.class, () -> session.createConsumer(temporary));
    assertThrows(InvalidDestinationException.class, () -> other.createProducer(temporary));
  }

  @Test
  void requestorsGetTheirReplies() throws JMSException {
    for (Destination service : List.of(queue, topic)) {
      session
          .createConsumer(service)
          .setMessageListener(
              request ->
                  Unchecked.run(() -> send(request.getJMSReplyTo(), "re " + describe(request))));
    }
    Connection client = connect(null);
    QueueSession queues =
        ((QueueConnection) client).createQueueSession(false, Session.AUTO_ACKNOWLEDGE);
    QueueRequestor byQueue = new QueueRequestor(queues, queue);
    assertEquals("re q", describe(byQueue.request(queues.createTextMessage("q"))));
    byQueue.close();
    TopicSession topics =
        ((TopicConnection) client).createTopicSession(false, Session.AUTO_ACKNOWLEDGE);
    TopicRequestor byTopic = new TopicRequestor(topics, topic);
    assertEquals("re t", describe(byTopic.request(topics.createTextMessage("t"))));
    byTopic.close();
  }
}
