package io.ringcast.jms.internal.session;

import static io.ringcast.jms.internal.session.WithBroker.blockedIn;
import static io.ringcast.jms.internal.session.WithBroker.next;
import static io.ringcast.jms.internal.session.WithBroker.outcome;
import static io.ringcast.jms.internal.session.WithBroker.send;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.RingcastQueue;
import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Sends and commits across an outage: each takes effect once, or is reported as not having. */
class ResendingTest extends WithPair implements CompletionListener {
  private final Queue outputs = new RingcastQueue("outputs");
  private final BlockingQueue<String> completions = new LinkedBlockingQueue<>();

  @Override
  public void onCompletion(Message message) {
    completions.add(WithBroker.describe(message));
  }

  @Override
  public void onException(Message message, Exception failure) {
    completions.add(WithBroker.describe(message) + " " + ((JMSException) failure).getErrorCode());
  }

  @Test
  void killsUnderLoadLoseAndRepeatNothing() throws Exception {
    int round = 100;
    int count = 3 * round;
    Queue forwarded = new RingcastQueue("forwarded");
    Queue streamed = new RingcastQueue("streamed");
    factory.setUrl(pair.urls());
    factory.setPrefetch(50);
    Connection connection = connect();
    Session sending = connection.createSession();
    Session streaming = connection.createSession();
    Session forwarding = connection.createSession(Session.SESSION_TRANSACTED);
    MessageProducer producer = sending.createProducer(queue);
    MessageProducer streamer = streaming.createProducer(streamed);
    MessageProducer forwarder = forwarding.createProducer(forwarded);
    MessageConsumer consumer = forwarding.createConsumer(queue);
    Semaphore turns = new Semaphore(0);
    Semaphore commits = new Semaphore(0);
    List<Future<?>> loads =
        List.of(
            inBackground(
                () -> {
                  for (int n = 0; n < count; n++) {
                    turns.acquireUninterruptibly();
                    producer.send(sending.createTextMessage("" + n));
                    for (int each = 5 * n; each < 5 * n + 5; each++) {
                      streamer.send(streaming.createTextMessage("" + each), this);
                    }
                  }
                }),
            inBackground(
                () -> {
                  for (int n = 0; n < count; ) {
                    forwarder.send(next(consumer));
                    try {
                      forwarding.commit();
                      commits.release();
                      n++;
                    } catch (TransactionRolledBackException interrupted) {
                      // The message comes again.
                    }
                  }
                }));
    for (int kills = 0; kills < 3; kills++) {
      turns.release(round);
      commits.acquire(round / 4);
      pair.failOver();
      commits.acquire(round - round / 4);
      pair.standby().restart();
    }
    for (Future<?> load : loads) {
      load.get();
    }
    for (int n = 0; n < 5 * count; n++) {
      assertEquals("" + n, next(completions));
    }
    assertCounts(connection, forwarded, count);
    assertCounts(connection, streamed, 5 * count);
    assertCounts(connection, queue, 0);
  }

  private static Future<?> inBackground(Unchecked.Action action) {
    FutureTask<?> task = new FutureTask<>(() -> Unchecked.run(action), null);
    Thread thread = new Thread(task);
    thread.setDaemon(true);
    thread.start();
    return task;
  }

  private static void assertCounts(Connection connection, Queue source, int count)
      throws JMSException {
    MessageConsumer consumer = connection.createSession().createConsumer(source);
    for (int n = 0; n < count; n++) {
      assertEquals("" + n, next(consumer).getBody(String.class));
    }
    assertNull(consumer.receiveNoWait());
  }

  @ParameterizedTest
  @EnumSource
  void aMessageWhoseConfirmationIsLostIsStoredOnce(Outage outage) throws Exception {
    Session session = connect().createSession();
    MessageProducer producer = session.createProducer(queue);
    proxy.loseReplies();
    Future<Object> sent =
        blockedIn(() -> outcome(() -> producer.send(session.createTextMessage("a"))));
    proxy.awaitLoss();
    cause(outage);
    assertEquals("it returned", sent.get());
    send(session, queue, "b");
    assertEquals("a b", drain(queue));
  }

  @ParameterizedTest
  @EnumSource
  void onlyPersistentMessagesAreSentAgain(Outage outage) throws Exception {
    Session session = connect().createSession();
    MessageProducer producer = session.createProducer(queue);
    proxy.loseRequests();
    producer.send(session.createTextMessage("a"), this);
    producer.send(session.createTextMessage("b"), DeliveryMode.NON_PERSISTENT, 4, 0, this);
    producer.send(session.createTextMessage("c"), this);
    producer.send(session.createTextMessage("d"), DeliveryMode.NON_PERSISTENT, 4, 0);
    proxy.awaitLoss();
    cause(outage);
    for (String expected : List.of("a", "b connection_lost", "c")) {
      assertEquals(expected, next(completions));
    }
    send(session, queue, "e");
    assertEquals("a c e", drain(queue));
  }

  @Test
  void messagesLongerThanTheWindowAreSentAgainOrStartedOver() throws Exception {
    List<String> texts = List.of("a".repeat(3 << 20), "b".repeat(3 << 20));
    Session session = connect().createSession();
    MessageProducer producer = session.createProducer(queue);
    pair.standby().kill();
    proxy.loseRequests();
    Future<?> cutShort = inBackground(() -> producer.send(session.createTextMessage(texts.get(0))));
    proxy.awaitLoss();
    proxy.mend();
    cutShort.get();
    producer.send(session.createTextMessage(texts.get(1)), this);
    proxy.cut();
    assertTrue(texts.get(1).equals(next(completions)));
    assertTrue(String.join(" ", texts).equals(drain(queue)));
  }

  @ParameterizedTest
  @EnumSource
  void aCommitWhoseAnswerIsLostSucceeds(Outage outage) throws Exception {
    Session session = connect().createSession(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = replaceInWithOut(session);
    proxy.loseReplies();
    Future<Object> committed = blockedIn(() -> outcome(session::commit));
    Session watching = direct();
    while (!watching.createBrowser(outputs).getEnumeration().hasMoreElements()) {
      Thread.yield();
    }
    proxy.awaitLoss();
    cause(outage);
    assertEquals("it returned", committed.get());
    assertNull(consumer.receiveNoWait());
    session.commit();
    assertEquals("out", drain(outputs));
  }

  @ParameterizedTest
  @EnumSource
  void aCommitThatNeverArrivedIsRolledBack(Outage outage) throws Exception {
    Session session = connect().createSession(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = replaceInWithOut(session);
    proxy.loseRequests();
    Future<Object> committed = blockedIn(() -> outcome(session::commit));
    proxy.awaitLoss();
    cause(outage);
    assertInstanceOf(TransactionRolledBackException.class, committed.get());
    assertEquals("in", next(consumer).getBody(String.class));
    session.commit();
    assertNull(consumer.receiveNoWait());
    assertEquals("", drain(outputs));
  }

  private MessageConsumer replaceInWithOut(Session transacted) throws JMSException {
    send(direct(), queue, "in");
    MessageConsumer consumer = transacted.createConsumer(queue);
    next(consumer);
    send(transacted, outputs, "out");
    return consumer;
  }

  @ParameterizedTest
  @EnumSource
  void anOutageDoomsTheTransactionsThatHadBegun(Outage outage) throws Exception {
    Queue inputs = new RingcastQueue("inputs");
    send(direct(), inputs, "in");
    Connection connection = connect();
    Session sent = connection.createSession(Session.SESSION_TRANSACTED);
    Session read = connection.createSession(Session.SESSION_TRANSACTED);
    Session idle = connection.createSession(Session.SESSION_TRANSACTED);
    send(idle, queue, "earlier");
    idle.commit();
    send(sent, queue, "before");
    MessageConsumer consumer = read.createConsumer(inputs);
    next(consumer);
    cause(outage);
    for (Session each : List.of(sent, read)) {
      send(each, queue, "after");
      assertThrows(TransactionRolledBackException.class, each::commit);
    }
    assertEquals("in", next(consumer).getBody(String.class));
    for (Session each : List.of(sent, read, idle)) {
      send(each, queue, "again");
      each.commit();
    }
    assertEquals("earlier again again again", drain(queue));
    assertNull(consumer.receiveNoWait());
  }
}
