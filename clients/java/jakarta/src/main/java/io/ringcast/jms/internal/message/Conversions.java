package io.ringcast.jms.internal.message;

import jakarta.jms.MessageFormatException;

/**
 * The specification's table of which type may be read as which, for properties, maps and streams. A
 * null is read as the type's {@code valueOf(String)} would read it, exceptions included.
 */
final class Conversions {
  private Conversions() {}

  static boolean toBoolean(Object value) throws MessageFormatException {
    return value instanceof Boolean flag ? flag : Boolean.parseBoolean(text(value, "boolean"));
  }

  static byte toByte(Object value) throws MessageFormatException {
    return value instanceof Byte number ? number : Byte.parseByte(text(value, "byte"));
  }

  static short toShort(Object value) throws MessageFormatException {
    if (value instanceof Short || value instanceof Byte) {
      return ((Number) value).shortValue();
    }
    return Short.parseShort(text(value, "short"));
  }

  static int toInt(Object value) throws MessageFormatException {
    if (value instanceof Integer || value instanceof Short || value instanceof Byte) {
      return ((Number) value).intValue();
    }
    return Integer.parseInt(text(value, "int"));
  }

  static long toLong(Object value) throws MessageFormatException {
    if (value instanceof Long
        || value instanceof Integer
        || value instanceof Short
        || value instanceof Byte) {
      return ((Number) value).longValue();
    }
    return Long.parseLong(text(value, "long"));
  }

  static float toFloat(Object value) throws MessageFormatException {
    return value instanceof Float number ? number : Float.parseFloat(text(value, "float"));
  }

  static double toDouble(Object value) throws MessageFormatException {
    if (value instanceof Double || value instanceof Float) {
      return ((Number) value).doubleValue();
    }
    return Double.parseDouble(text(value, "double"));
  }

  static String toText(Object value) throws MessageFormatException {
    if (value instanceof Number || value instanceof Boolean || value instanceof Character) {
      return value.toString();
    }
    return text(value, "String");
  }

  static char toChar(Object value) throws MessageFormatException {
    if (value instanceof Character unit) {
      return unit;
    } else if (value == null) {
      throw new NullPointerException("null cannot be read as char");
    }
    throw mismatch(value, "char");
  }

  static byte[] toBytes(Object value) throws MessageFormatException {
    if (value == null || value instanceof byte[]) {
      return (byte[]) value;
    }
    throw mismatch(value, "byte[]");
  }

  private static String text(Object value, String wanted) throws MessageFormatException {
    if (value == null || value instanceof String) {
      return (String) value;
    }
    throw mismatch(value, wanted);
  }

  static MessageFormatException mismatch(Object value, String wanted) {
    return new MessageFormatException(
        "a value of type " + value.getClass().getSimpleName() + " cannot be read as " + wanted);
  }
}
