package io.ringcast.jms.internal.session;

import static io.ringcast.jms.internal.session.WithBroker.describe;
import static io.ringcast.jms.internal.session.WithBroker.next;
import static io.ringcast.jms.internal.session.WithBroker.send;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.Ringcast;
import io.ringcast.jms.TopicStream;
import io.ringcast.jms.TopicStreamListener;
import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.Refusal;
import io.ringcast.jms.testing.Proxy;
import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** What consumers and temporary destinations are like after an outage. */
class RestoringTest extends WithPair {
  @Override
  Map<String, String> files() {
    return Map.of("topics.conf", "news\nprices lastValue\n");
  }

  @ParameterizedTest
  @CsvSource({"FAILOVER, 2", "CUT, 2", "CUT, 23"})
  void acknowledgingAMessageFromBeforeDoesNothing(Outage outage, int mode) throws Exception {
    send(direct(), queue, "a", "b");
    Session session = connect().createSession(mode);
    MessageConsumer consumer = session.createConsumer(queue);
    Message before = next(consumer);
    // Once this is confirmed, the store has the count of that delivery too.
    send(session, queue, "c");
    cause(outage);
    awaitReconnected(session);
    Message again = next(consumer);
    assertEquals("a", again.getBody(String.class));
    assertTrue(again.getJMSRedelivered());
    before.acknowledge();
    session.recover();
    again = next(consumer);
    assertEquals("a", again.getBody(String.class));
    again.acknowledge();
    session.close();
    assertEquals("b c", drain(queue).replaceAll("#\\d", ""));
  }

  @ParameterizedTest
  @EnumSource
  void subscribersGetThePersistentMessagesSentWhileTheyWereAway(Outage outage) throws Exception {
    // With no way to the standby but a second proxy, it stays away until that is mended.
    try (var toStandby = new Proxy(pair.standby())) {
      factory.setUrl(proxy.url() + "," + toStandby.url());
      factory.setClientID("desk");
      Connection connection = connect();
      Session session = connection.createSession();
      List<MessageConsumer> consumers =
          List.of(
              session.createConsumer(topic),
              session.createConsumer(topic, "JMSPriority = 4", true),
              session.createDurableConsumer(topic, "durable"),
              session.createSharedDurableConsumer(topic, "shared"));
      MessageConsumer transitory = session.createSharedConsumer(topic, "transitory");
      BlockingQueue<String> heard = new LinkedBlockingQueue<>();
      connection
          .createSession()
          .createConsumer(topic)
          .setMessageListener(it -> heard.add(describe(it)));
      proxy.loseRequests();
      toStandby.loseRequests();
      if (outage == Outage.FAILOVER) {
        pair.failOver();
      }
      proxy.cut();
      send(direct(), topic, "a", "b");
      proxy.mend();
      toStandby.mend();
      send(session, topic, "own");
      for (MessageConsumer consumer : consumers) {
        String expected = consumer.getMessageSelector() == null ? "a b own" : "a b";
        assertEquals(expected, WithBroker.drain(consumer).replaceAll("#\\d", ""));
      }
      assertEquals("own", WithBroker.drain(transitory));
      for (String expected : List.of("a", "b", "own")) {
        assertEquals(expected, next(heard).replaceAll("#\\d", ""));
      }
      connection.close();
    }
  }

  @ParameterizedTest
  @EnumSource
  void temporaryDestinationsComeBackUnlessTheyWereDeleted(Outage outage) throws Exception {
    Session session = connect().createSession();
    TemporaryQueue replies = session.createTemporaryQueue();
    TemporaryTopic notices = session.createTemporaryTopic();
    TemporaryQueue deleted = session.createTemporaryQueue();
    deleted.delete();
    MessageConsumer ofReplies = session.createConsumer(replies);
    MessageConsumer ofNotices = session.createConsumer(notices);
    cause(outage);
    awaitReconnected(session);
    Session other = direct();
    send(other, replies, "reply");
    send(other, notices, "notice");
    assertEquals("reply", describe(next(ofReplies)));
    assertEquals("notice", describe(next(ofNotices)));
    assertThrows(InvalidDestinationException.class, () -> send(other, deleted, "late"));
    ofReplies.close();
    replies.delete();
  }

  @Test
  void aSubscriberThatStartsAfreshKeepsWhatItHadAndHearsOfTheGap() throws Exception {
    BlockingQueue<String> events = new LinkedBlockingQueue<>();
    TopicStreamListener listener =
        new TopicStreamListener() {
          @Override
          public void onGap(long messages) {
            events.add("gap " + messages);
          }

          @Override
          public void onSnapshotEnd() {
            events.add("end");
          }
        };
    Session session = connect().createSession(Ringcast.NO_ACKNOWLEDGE);
    TopicStream prices = TopicStream.of("prices").withSnapshot().withListener(listener);
    MessageConsumer consumer = session.createConsumer(prices);
    send(session, session.createTopic("prices"), "1", "2");
    assertEquals("1", describe(next(consumer)));
    awaitReconnected(session);
    proxy.cut();
    awaitReconnected(session);
    consumer.setMessageListener(
        it -> events.add((Ringcast.isLastValue(it) ? "last " : "") + describe(it)));
    for (String expected : List.of("end", "2", "gap 0", "last 2", "end")) {
      assertEquals(expected, next(events));
    }
    send(session, session.createTopic("prices"), "3");
    assertEquals("3", next(events));
  }

  @Test
  void whatCameFromABrokerThatWasLostBeforeItConfirmedIsFollowedByAGap() throws Exception {
    BlockingQueue<Long> gaps = new LinkedBlockingQueue<>();
    TopicStreamListener listener =
        new TopicStreamListener() {
          @Override
          public void onGap(long messages) {
            gaps.add(messages);
          }
        };
    Session session = connect().createSession(Ringcast.NO_ACKNOWLEDGE);
    TopicStream news = TopicStream.of("news").withListener(listener);
    MessageConsumer consumer = session.createConsumer(news);
    // The line stays up, so messages reach the suspended feed as multicast does before SUBSCRIBED.
    Feeds feeds = ((RingcastSession) session).feeds;
    Refusal lost = new Refusal(ErrorCode.CONNECTION_LOST, "a test's line is lost");
    feeds.suspend(lost);
    feeds.suspend(lost);
    send(session, topic, "1");
    assertEquals("1", describe(next(consumer)));
    assertEquals(List.of(0L), List.copyOf(gaps));
    feeds.suspend(lost);
    send(session, topic, "2");
    assertEquals("2", describe(next(consumer)));
    assertEquals(List.of(0L, 0L), List.copyOf(gaps));
  }

  @Test
  void aPlainSubscriberRepeatsAsItDoesWithOneUrlAndLeavesNothingAtTheBroker() throws Exception {
    Session session = connect().createSession();
    MessageConsumer consumer = session.createConsumer(TopicStream.of(">"));
    session.createConsumer(session.createTopic("$sys.monitor.admin.change"));
    BlockingQueue<String> heard = new LinkedBlockingQueue<>();
    consumer.setMessageListener(
        message -> {
          heard.add(describe(message));
          if (describe(message).startsWith("bad")) {
            throw new IllegalArgumentException("a test's listener fails");
          }
        });
    send(direct(), topic, "bad", "good");
    assertEquals("bad", next(heard));
    for (int count = 2; count <= 10; count++) {
      assertEquals("bad#" + count, next(heard));
    }
    assertEquals("good", next(heard));
    assertTrue(pair.active().run("admin", "show", "durables").contains("$FT$."));
    consumer.close();
    assertFalse(pair.active().run("admin", "show", "durables").contains("$FT$."));
  }

  @Test
  void aListingEndsWithAnErrorAndAClosedConsumerIsNotRestored() throws Exception {
    send(direct(), queue, "x".repeat(3 << 20), "y".repeat(3 << 20), "z");
    Session session = connect().createSession();
    Enumeration<?> listing = session.createBrowser(queue).getEnumeration();
    MessageConsumer closed = session.createConsumer(session.createQueue("other"));
    proxy.loseRequests();
    proxy.cut();
    closed.close();
    proxy.mend();
    send(session, session.createQueue("other"), "kept");
    assertEquals("kept", drain(session.createQueue("other")));
    JMSRuntimeException failure =
        assertThrows(
            JMSRuntimeException.class, () -> listing.asIterator().forEachRemaining(it -> {}));
    assertEquals("connection_lost", failure.getErrorCode());
    assertTrue(session.createBrowser(queue).getEnumeration().hasMoreElements());
  }
}
