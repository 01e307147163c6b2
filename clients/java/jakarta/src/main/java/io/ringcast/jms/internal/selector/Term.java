package io.ringcast.jms.internal.selector;

import io.ringcast.jms.internal.message.Messages;
import io.ringcast.jms.internal.message.RingcastMessage;
import jakarta.jms.DeliveryMode;

/**
 * An expression with what the parser checks about it.
 *
 * @param kind null for a property, whose type only a message can tell
 */
record Term(Expression expression, Kind kind, boolean isIdentifier) {
  enum Kind {
    CONDITION("a condition"),
    NUMBER("a number"),
    STRING("a string");

    final String description;

    Kind(String description) {
      this.description = description;
    }
  }

  static Term condition(Expression expression) {
    return new Term(expression, Kind.CONDITION, false);
  }

  static Term number(Expression expression) {
    return new Term(expression, Kind.NUMBER, false);
  }

  static Term literal(Object value, Kind kind) {
    return new Term(message -> value, kind, false);
  }

  /** The header called {@code name}, or else the property. */
  static Term identifier(String name) throws Fault {
    return switch (name) {
      case "JMSCorrelationID" -> new Term(RingcastMessage::getJMSCorrelationID, Kind.STRING, true);
      case "JMSDeliveryMode" -> new Term(Term::deliveryMode, Kind.STRING, true);
      case "JMSDeliveryTime" -> new Term(RingcastMessage::getJMSDeliveryTime, Kind.NUMBER, true);
      case "JMSExpiration" -> new Term(RingcastMessage::getJMSExpiration, Kind.NUMBER, true);
      case "JMSMessageID" -> new Term(RingcastMessage::getJMSMessageID, Kind.STRING, true);
      case "JMSPriority" -> new Term(RingcastMessage::getJMSPriority, Kind.NUMBER, true);
      case "JMSRedelivered" -> new Term(RingcastMessage::getJMSRedelivered, Kind.CONDITION, true);
      case "JMSTimestamp" -> new Term(RingcastMessage::getJMSTimestamp, Kind.NUMBER, true);
      case "JMSType" -> new Term(RingcastMessage::getJMSType, Kind.STRING, true);
      case "JMSXDeliveryCount" -> new Term(RingcastMessage::deliveryCount, Kind.NUMBER, true);
      case "JMSDestination", "JMSReplyTo" ->
          throw new Fault("JMSDestination and JMSReplyTo cannot be used in a selector");
      default -> new Term(message -> message.selectorProperty(name), null, true);
    };
  }

  private static String deliveryMode(RingcastMessage message) {
    return switch (message.getJMSDeliveryMode()) {
      case DeliveryMode.NON_PERSISTENT -> "NON_PERSISTENT";
      case Messages.RELIABLE -> "RELIABLE";
      default -> "PERSISTENT";
    };
  }
}
