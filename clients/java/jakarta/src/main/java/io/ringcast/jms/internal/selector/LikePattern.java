package io.ringcast.jms.internal.selector;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * A LIKE pattern, cut into parts at each {@code %}. The first and the last are held against the
 * value's ends, and each other takes its earliest place, so nothing is tried twice.
 */
final class LikePattern {
  /**
   * Bounds the cost of searching for a part that holds {@code _}, for each character of a value.
   */
  private static final int MAX_WILDCARD_RUN = 128;

  /** Stands for {@code _} among a part's code points. */
  private static final int ANY = -1;

  private static final int NO_MATCH = -1;

  private final int[] head;
  private final Search[] middle;

  /** Null if there is no {@code %}, so that the head must be the whole value. */
  private final int[] tail;

  /** {@code escape} is a code point, or negative for none. */
  LikePattern(String text, int escape) throws Fault {
    List<int[]> parts = split(text.codePoints().toArray(), escape);
    head = parts.get(0);
    tail = parts.size() > 1 ? parts.get(parts.size() - 1) : null;
    List<Search> searches = new ArrayList<>();
    for (int index = 1; index < parts.size() - 1; index++) {
      if (parts.get(index).length > 0) {
        searches.add(search(parts.get(index)));
      }
    }
    middle = searches.toArray(Search[]::new);
  }

  private static List<int[]> split(int[] points, int escape) throws Fault {
    List<int[]> parts = new ArrayList<>();
    int[] part = new int[points.length];
    int length = 0;
    for (int index = 0; index < points.length; index++) {
      int point = points[index];
      if (point == escape) {
        int next = ++index < points.length ? points[index] : ANY;
        if (next != '%' && next != '_' && next != escape) {
          throw new Fault("the pattern's escape character must be followed by %, _ or itself");
        }
        part[length++] = next;
      } else if (point == '%') {
        parts.add(Arrays.copyOf(part, length));
        length = 0;
      } else {
        part[length++] = point == '_' ? ANY : point;
      }
    }
    parts.add(Arrays.copyOf(part, length));
    return parts;
  }

  /** Whether matching may read the whole value, and not only its ends. */
  boolean searches() {
    return middle.length > 0;
  }

  boolean matches(String value) {
    int start = after(head, value, 0, value.length());
    if (start == NO_MATCH || tail == null) {
      return start == value.length();
    }
    int end = value.length();
    for (int index = tail.length - 1; index >= 0; index--) {
      if (end == start || tail[index] != ANY && tail[index] != value.codePointBefore(end)) {
        return false;
      }
      end -= Character.charCount(value.codePointBefore(end));
    }
    for (int index = 0; index < middle.length && start != NO_MATCH; index++) {
      start = middle[index].after(value, start, end);
    }
    return start != NO_MATCH;
  }

  /** The index after {@code part}, if it stands right at {@code start}. */
  private static int after(int[] part, String value, int start, int end) {
    for (int wanted : part) {
      if (start == end || wanted != ANY && wanted != value.codePointAt(start)) {
        return NO_MATCH;
      }
      start += Character.charCount(value.codePointAt(start));
    }
    return start;
  }

  /** A part between two {@code %}. */
  @FunctionalInterface
  private interface Search {
    /** The index after the part's first occurrence in a range of {@code value}. */
    int after(String value, int start, int end);
  }

  private static Search search(int[] part) throws Fault {
    if (Arrays.stream(part).noneMatch(point -> point == ANY)) {
      return literalSearch(part);
    } else if (part.length > MAX_WILDCARD_RUN) {
      throw new Fault(
          "a part between two % that holds _ is longer than " + MAX_WILDCARD_RUN + " characters");
    }
    return (value, start, end) -> {
      for (; start < end; start += Character.charCount(value.codePointAt(start))) {
        int found = after(part, value, start, end);
        if (found != NO_MATCH) {
          return found;
        }
      }
      return NO_MATCH;
    };
  }

  /** Knuth-Morris-Pratt, since {@code String.indexOf} can take the product of the two lengths. */
  private static Search literalSearch(int[] part) {
    int[] borders = new int[part.length];
    for (int index = 1; index < part.length; index++) {
      borders[index] = extend(part, borders, borders[index - 1], part[index]);
    }
    return (value, start, end) -> {
      for (int matched = 0; matched < part.length; ) {
        if (start == end) {
          return NO_MATCH;
        }
        int point = value.codePointAt(start);
        start += Character.charCount(point);
        matched = extend(part, borders, matched, point);
      }
      return start;
    };
  }

  /** How much of {@code part} is matched once {@code point} follows {@code matched} of it. */
  private static int extend(int[] part, int[] borders, int matched, int point) {
    while (matched > 0 && part[matched] != point) {
      matched = borders[matched - 1];
    }
    return part[matched] == point ? matched + 1 : 0;
  }
}
