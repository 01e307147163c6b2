package io.ringcast.conformance.specification;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.conformance.WithBroker;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.TopicSubscriber;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Durable and shared subscriptions: what identifies one, and when it may change or end. */
class SubscriptionsTest extends WithBroker {
  private final String name = newName();

  @Test
  void anUnsharedDurableNeedsAClientIdAndASharedOneDoesNot() throws Exception {
    Session anonymous = otherSession(Session.AUTO_ACKNOWLEDGE);
    assertThrows(IllegalStateException.class, () -> anonymous.createDurableConsumer(topic, name));
    assertThrows(
        IllegalStateException.class,
        () -> anonymous.createDurableSubscriber(topic, name, null, true));
    anonymous.createSharedDurableConsumer(topic, name).close();
    send(topic, "a");
    assertEquals(List.of("a"), drain(anonymous.createSharedDurableConsumer(topic, name)));
  }

  @Test
  void aSubscriptionInUseCannotBeJoinedChangedOrDeleted() throws Exception {
    Topic other = session.createTopic(newName());
    session.createDurableConsumer(topic, name);
    session.createSharedDurableConsumer(topic, "shared");
    session.createSharedConsumer(topic, "transient");
    assertThrows(JMSException.class, () -> session.createDurableConsumer(topic, name));
    assertThrows(JMSException.class, () -> session.unsubscribe(name));
    assertThrows(JMSException.class, () -> session.unsubscribe("shared"));
    assertThrows(JMSException.class, () -> session.createSharedDurableConsumer(other, "shared"));
    assertThrows(JMSException.class, () -> session.createSharedConsumer(other, "transient"));
    assertThrows(JMSException.class, () -> session.createSharedConsumer(topic, "transient", "a=1"));
  }

  @Test
  void aSharedAndAnUnsharedDurableCannotHaveOneNameEvenWhenIdle() throws Exception {
    session.createDurableConsumer(topic, "unshared").close();
    session.createSharedDurableConsumer(topic, "shared").close();
    send(topic, "a");
    assertThrows(JMSException.class, () -> session.createSharedDurableConsumer(topic, "unshared"));
    assertThrows(JMSException.class, () -> session.createDurableConsumer(topic, "shared"));
    assertEquals(List.of("a"), drain(session.createDurableConsumer(topic, "unshared")));
    assertEquals(List.of("a"), drain(session.createSharedDurableConsumer(topic, "shared")));
  }

  @Test
  void theClientIdAndDurabilityKeepSubscriptionsOfOneNameApart() throws Exception {
    List<MessageConsumer> consumers =
        List.of(
            session.createSharedConsumer(topic, name),
            session.createSharedDurableConsumer(topic, name),
            otherSession(Session.AUTO_ACKNOWLEDGE).createSharedConsumer(topic, name));
    send(topic, "a");
    for (MessageConsumer consumer : consumers) {
      assertEquals(List.of("a"), drain(consumer));
    }
  }

  @Test
  void aChangedSelectorOrAnUnsubscribeStartsADurableAnew() throws Exception {
    session.createDurableConsumer(topic, name).close();
    send(topic, "before the change");
    MessageConsumer changed = session.createDurableConsumer(topic, name, "TRUE", false);
    assertEquals(List.of(), drain(changed));
    changed.close();
    send(topic, "before the unsubscribe");
    session.unsubscribe(name);
    assertEquals(List.of(), drain(session.createDurableConsumer(topic, name, "TRUE", false)));
  }

  @Test
  void aSharedSubscriptionGivesEachMessageOnceAndEndsWithItsLastConsumer() throws Exception {
    MessageConsumer first = session.createSharedConsumer(topic, name);
    MessageConsumer second = session.createSharedConsumer(topic, name);
    send(topic, "a", "b", "c", "d");
    String taken = next(first).getBody(String.class);
    first.close();
    List<String> all = new ArrayList<>(drain(second));
    all.add(taken);
    Collections.sort(all);
    assertEquals(List.of("a", "b", "c", "d"), all);
    send(topic, "unread");
    second.close();
    assertEquals(List.of(), drain(session.createSharedConsumer(topic, name)));
  }

  @Test
  void noLocalLeavesOutTheConnectionsOwnMessagesFromTopicsOnly() throws Exception {
    MessageConsumer plain = session.createConsumer(topic, null, true);
    TopicSubscriber durable = session.createDurableSubscriber(topic, name, null, true);
    MessageConsumer receiver = session.createConsumer(queue, null, true);
    send(topic, "own");
    send(queue, "own");
    Session other = otherSession(Session.AUTO_ACKNOWLEDGE);
    other.createProducer(topic).send(other.createTextMessage("foreign"));
    assertTrue(durable.getNoLocal());
    assertEquals(List.of("foreign"), drain(plain));
    assertEquals(List.of("foreign"), drain(durable));
    assertEquals(List.of("own"), drain(receiver));
  }

  @Test
  void aNameMayHave128OfTheCharactersThatTheSpecificationAllows() throws Exception {
    String longest = "Aé9_.-$".repeat(19).substring(0, 128);
    session.createDurableConsumer(topic, longest).close();
    send(topic, "a");
    assertEquals(List.of("a"), drain(session.createDurableConsumer(topic, longest)));
  }

  @Test
  void aDurableCanBeOpenedAgainWhileItsClosedConsumersMessageIsUnacknowledged() throws Exception {
    Session client = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
    MessageConsumer first = client.createDurableConsumer(topic, name);
    send(topic, "a", "b");
    next(first);
    first.close();
    MessageConsumer second = client.createDurableConsumer(topic, name);
    Message message = next(second);
    assertEquals("b#1", delivery(message));
    message.acknowledge();
    client.close();
    assertEquals(List.of(), drain(session.createDurableConsumer(topic, name)));
  }
}
