package io.ringcast.jms.internal.message;

import jakarta.jms.MessageFormatException;
import java.util.List;
import java.util.Set;

/** Which names and values a property may have, and which properties are the provider's. */
public final class PropertyRules {
  static final String DELIVERY_COUNT = "JMSXDeliveryCount";
  static final String COMPRESS = "JMS_TIBCO_COMPRESS";
  static final String MSG_EXT = "JMS_TIBCO_MSG_EXT";

  private static final int MAX_NAME_CHARS = 255;
  private static final List<String> RESERVED =
      List.of("NULL", "TRUE", "FALSE", "NOT", "AND", "OR", "BETWEEN", "LIKE", "IN", "IS", "ESCAPE");
  private static final Set<String> FLAGS =
      Set.of(COMPRESS, MSG_EXT, "JMS_TIBCO_PRESERVE_UNDELIVERED", "JMS_TIBCO_DISABLE_SENDER");

  /** These may be set, since applications copy every property of a message, but are not sent. */
  private static final Set<String> BROKERS_OWN =
      Set.of(
          DELIVERY_COUNT,
          "JMS_TIBCO_SENDER",
          "JMS_TIBCO_IMPORTED",
          "JMS_RINGCAST_TRANSPORTS",
          "JMS_RINGCAST_ORIGIN",
          "JMS_RINGCAST_ORIGIN_KIND",
          "JMS_RINGCAST_REASON");

  private PropertyRules() {}

  /**
   * Refuses what an application may not set.
   *
   * @throws IllegalArgumentException if the name is null or empty
   * @throws MessageFormatException if the name or the value breaks any other rule
   */
  public static void check(String name, Object value) throws MessageFormatException {
    checkNamed(name);
    checkIdentifier(name);
    if (value instanceof Character || !Values.isScalar(value)) {
      throw refusal(name, "cannot hold a " + value.getClass().getTypeName());
    }
    if (name.startsWith("JMS")) {
      if (!name.startsWith("JMSX") && !name.startsWith("JMS_")) {
        throw refusal(name, "starts with JMS, which is reserved, but not with JMSX or JMS_");
      } else if (FLAGS.contains(name)
          && !(value instanceof Boolean || isWord(value, "true") || isWord(value, "false"))) {
        throw refusal(name, "is a flag: a boolean, or the string true or false");
      }
    }
  }

  static void checkNamed(String name) {
    if (name == null || name.isEmpty()) {
      throw new IllegalArgumentException("a property's name is null or empty");
    }
  }

  private static void checkIdentifier(String name) throws MessageFormatException {
    if (name.codePointCount(0, name.length()) > MAX_NAME_CHARS) {
      throw new MessageFormatException("a property's name has more than 255 characters");
    }
    for (int index = 0, point; index < name.length(); index += Character.charCount(point)) {
      point = name.codePointAt(index);
      if (index == 0
          ? !Character.isJavaIdentifierStart(point)
          : !Character.isJavaIdentifierPart(point) || Character.isIdentifierIgnorable(point)) {
        throw refusal(name, "needs a name of letters, digits, _ and $ that starts with no digit");
      }
    }
    for (int index = 0; index < RESERVED.size(); index++) {
      if (name.equalsIgnoreCase(RESERVED.get(index))) {
        throw refusal(name, "is named after a keyword of selectors");
      }
    }
  }

  private static MessageFormatException refusal(String name, String fault) {
    return new MessageFormatException("the property \"" + name + "\" " + fault);
  }

  static int headerOf(String name) {
    return name.startsWith("JMS_") ? Header.PROVIDER_PROPERTIES : Header.PROPERTIES;
  }

  static boolean isSent(String name) {
    return !name.startsWith("JMS") || !BROKERS_OWN.contains(name);
  }

  static boolean isTrue(Object flag) {
    return Boolean.TRUE.equals(flag) || isWord(flag, "true");
  }

  private static boolean isWord(Object value, String word) {
    return value instanceof String text && text.equalsIgnoreCase(word);
  }
}
