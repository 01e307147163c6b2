package io.ringcast.jms.internal.selector;

import io.ringcast.jms.internal.wire.ErrorCode;
import jakarta.jms.InvalidSelectorException;
import java.util.Locale;
import java.util.Set;

/**
 * A cursor over a selector's tokens. It cuts one at a time, so the first fault is the one reported.
 */
final class Lexer {
  enum Type {
    IDENTIFIER,
    STRING,
    NUMBER,
    /** A keyword, in upper case, or punctuation. */
    SYMBOL,
    END
  }

  private static final Set<String> KEYWORDS =
      Set.of("AND", "BETWEEN", "ESCAPE", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "TRUE");

  private final String text;
  private Type type;
  private String value;
  private int start;
  private int end;

  /** Stands before the first token. */
  Lexer(String text) {
    this.text = text;
  }

  Type type() {
    return type;
  }

  /** The token's text, and a string's without its quotes. */
  String value() {
    return value;
  }

  /** The index of the token's first character. */
  int start() {
    return start;
  }

  boolean isAt(String symbol) {
    return type == Type.SYMBOL && value.equals(symbol);
  }

  boolean accept(String symbol) throws InvalidSelectorException {
    boolean isThere = isAt(symbol);
    if (isThere) {
      advance();
    }
    return isThere;
  }

  void expect(String symbol, String description) throws InvalidSelectorException {
    if (!accept(symbol)) {
      throw expected(description);
    }
  }

  InvalidSelectorException expected(String description) {
    return fault(start, "expected " + description);
  }

  InvalidSelectorException fault(int index, String cause) {
    int position = text.codePointCount(0, index) + 1;
    return new InvalidSelectorException(
        "the selector is invalid at position " + position + ": " + cause,
        ErrorCode.name(ErrorCode.INVALID_SELECTOR));
  }

  void advance() throws InvalidSelectorException {
    start = end;
    while (" \t\n\f\r".indexOf(charAt(start)) >= 0) {
      start++;
    }
    if (start == text.length()) {
      cut(Type.END, start);
      return;
    }
    int first = text.codePointAt(start);
    char second = charAt(start + 1);
    if ((first == '!' || first == '=') && second == '=') {
      throw fault(start, "the comparisons are =, <>, <, <=, > and >=");
    } else if (first == '<' && second == '>' || (first == '<' || first == '>') && second == '=') {
      cut(Type.SYMBOL, start + 2);
    } else if ("(),+-*/=<>".indexOf(first) >= 0) {
      cut(Type.SYMBOL, start + 1);
    } else if (first == '\'') {
      string();
    } else if ("\"‘’“”".indexOf(first) >= 0) {
      throw fault(start, "strings take plain single quotes, as in 'text'");
    } else if (isDigit(first) || first == '.' && isDigit(second)) {
      number(first == '0' && (second == 'x' || second == 'X'));
    } else if (startsIdentifier(first)) {
      word();
    } else {
      String shown =
          Character.isISOControl(first)
              ? String.format("\\u{%x}", first)
              : Character.toString(first);
      throw fault(start, "'" + shown + "' has no meaning here");
    }
  }

  private char charAt(int index) {
    return index < text.length() ? text.charAt(index) : 0;
  }

  private void cut(Type newType, int newEnd) {
    type = newType;
    end = newEnd;
    value = text.substring(start, end);
  }

  private void string() throws InvalidSelectorException {
    int after = start;
    do {
      after = text.indexOf('\'', after + 1) + 1;
      if (after == 0) {
        throw fault(start, "the string has no closing quote");
      }
    } while (charAt(after) == '\'');
    cut(Type.STRING, after);
    value = value.substring(1, value.length() - 1).replace("''", "'");
  }

  /** Letters that touch a number belong to it, so that {@code 12ab} is one malformed number. */
  private void number(boolean isHexadecimal) {
    int after = start + 1;
    for (; ; after++) {
      char next = charAt(after);
      boolean isExponentSign =
          (next == '+' || next == '-')
              && !isHexadecimal
              && Character.toLowerCase(charAt(after - 1)) == 'e';
      if (!(isExponentSign
          || next == '.'
          || next == '_'
          || next < 0x80 && Character.isLetterOrDigit(next))) {
        break;
      }
    }
    cut(Type.NUMBER, after);
  }

  private void word() {
    int after = start;
    while (after < text.length() && continuesIdentifier(text.codePointAt(after))) {
      after = text.offsetByCodePoints(after, 1);
    }
    cut(Type.IDENTIFIER, after);
    String upper = value.toUpperCase(Locale.ROOT);
    if (KEYWORDS.contains(upper) && value.chars().allMatch(unit -> unit < 0x80)) {
      type = Type.SYMBOL;
      value = upper;
    }
  }

  private static boolean isDigit(int point) {
    return point >= '0' && point <= '9';
  }

  /** A letter, an underscore or a currency sign. */
  private static boolean startsIdentifier(int point) {
    return Character.isAlphabetic(point)
        || point == '_'
        || point == '$'
        || point >= 0xa2 && point <= 0xa5
        || point >= 0x20a0 && point <= 0x20c0;
  }

  /** Numerals too, combining accents, and the marks of the scripts from Devanagari to Lao. */
  private static boolean continuesIdentifier(int point) {
    return startsIdentifier(point)
        || Character.isDigit(point)
        || Character.getType(point) == Character.OTHER_NUMBER
        || point >= 0x300 && point <= 0x36f
        || point >= 0x900 && point <= 0xeff;
  }
}
