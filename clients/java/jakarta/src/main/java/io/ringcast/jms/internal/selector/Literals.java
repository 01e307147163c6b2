package io.ringcast.jms.internal.selector;

import java.util.Locale;
import java.util.regex.Pattern;

/** Java's numeric literals: 57, 0x39, 071, 0b11, 1_000L, 7., .5, 7E3, 1.5f. */
final class Literals {
  private static final Pattern APPROXIMATE =
      Pattern.compile("(\\d++\\.?+\\d*+|\\.\\d++)(e[+-]?\\d++)?[fd]?");

  private Literals() {}

  /** The sign comes with the digits, because the least long has no positive twin. */
  static Number parse(String literal, boolean isNegative) throws Fault {
    String text = literal.toLowerCase(Locale.ROOT);
    if (text.startsWith("0x") || text.startsWith("0b")) {
      return exact(text.substring(2), text.charAt(1) == 'x' ? 16 : 2, isNegative);
    } else if (text.chars().anyMatch(unit -> ".efd".indexOf(unit) >= 0)) {
      return approximate(withoutUnderscores(text, 10), isNegative);
    }
    return exact(text, text.startsWith("0") ? 8 : 10, isNegative);
  }

  private static Number exact(String text, int radix, boolean isNegative) throws Fault {
    boolean isLong = text.endsWith("l");
    String digits = withoutUnderscores(isLong ? text.substring(0, text.length() - 1) : text, radix);
    if (digits.isEmpty() || digits.chars().anyMatch(unit -> Character.digit(unit, radix) < 0)) {
      throw malformed();
    }
    long bits;
    try {
      bits =
          radix == 10
              ? Long.parseLong(isNegative ? "-" + digits : digits)
              : unsigned(digits, radix);
    } catch (NumberFormatException e) {
      throw outOfRange();
    }
    // The other bases give the bits, the sign bit among them, so that 0xFFFFFFFF is -1.
    Number number = bits;
    if (!isLong && (radix == 10 ? bits == (int) bits : bits >>> 32 == 0)) {
      number = (int) bits;
    }
    Number signed = isNegative && radix != 10 ? Numbers.negate(number) : number;
    if (signed == null) {
      throw outOfRange();
    }
    return signed;
  }

  private static long unsigned(String digits, int radix) throws Fault {
    int bitsPerDigit = Integer.numberOfTrailingZeros(radix);
    long bits = 0;
    for (int index = 0; index < digits.length(); index++) {
      if (Long.numberOfLeadingZeros(bits) < bitsPerDigit) {
        throw outOfRange();
      }
      bits = bits << bitsPerDigit | Character.digit(digits.charAt(index), radix);
    }
    return bits;
  }

  private static Number approximate(String text, boolean isNegative) throws Fault {
    if (!APPROXIMATE.matcher(text).matches()) {
      throw malformed();
    }
    Number number =
        text.endsWith("f") ? (Number) Float.valueOf(text) : (Number) Double.valueOf(text);
    boolean hasVanished =
        number.doubleValue() == 0
            && text.chars()
                .takeWhile(unit -> unit != 'e')
                .anyMatch(unit -> unit >= '1' && unit <= '9');
    if (hasVanished || Double.isInfinite(number.doubleValue())) {
      throw outOfRange();
    }
    return isNegative ? Numbers.negate(number) : number;
  }

  /** Underscores may stand only between digits. */
  private static String withoutUnderscores(String text, int radix) throws Fault {
    for (int at = text.indexOf('_'); at >= 0; at = text.indexOf('_', at + 1)) {
      if (!isInner(text, at - 1, radix) || !isInner(text, at + 1, radix)) {
        throw malformed();
      }
    }
    return text.replace("_", "");
  }

  private static boolean isInner(String text, int index, int radix) {
    return index >= 0
        && index < text.length()
        && (text.charAt(index) == '_' || Character.digit(text.charAt(index), radix) >= 0);
  }

  private static Fault malformed() {
    return new Fault("the number is malformed");
  }

  private static Fault outOfRange() {
    return new Fault("the number is out of range");
  }
}
