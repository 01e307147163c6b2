package io.ringcast.jms.internal.wire;

import jakarta.jms.InvalidDestinationException;
import java.util.regex.Pattern;

/** The rules for destination names, and for patterns with {@code *} and {@code >}. */
public final class Names {
  public static final String TEMPORARY_PREFIX = "$TMP$.";

  private static final int MAX_NAME_CHARS = 249;
  private static final int MAX_ELEMENTS = 64;
  private static final int MAX_ELEMENT_CHARS = 127;

  /** The limits apply to what follows this, so that the longest name still has monitor topics. */
  private static final Pattern MONITOR_HEAD =
      Pattern.compile("\\$sys\\.monitor\\.[QqTt*]\\.[a-z*]\\.");

  private static final int MONITOR_HEAD_CHARS = "$sys.monitor.Q.r.".length();
  private static final int MONITOR_HEAD_ELEMENTS = 4;

  private Names() {}

  /** Refuses what cannot be sent to: a bad name, or one with a wildcard. */
  public static void checkName(String name) throws InvalidDestinationException {
    check(name, false);
  }

  /** Refuses what cannot be subscribed to. */
  public static void checkPattern(String pattern) throws InvalidDestinationException {
    check(pattern, true);
  }

  public static boolean isTemporary(String name) {
    return name.startsWith(TEMPORARY_PREFIX);
  }

  /**
   * Whether a valid pattern matches a name. Only a spelled-out first element matches a {@code $}.
   */
  public static boolean matches(String pattern, String name) {
    if (pattern.startsWith("$") != name.startsWith("$")) {
      return false;
    }
    int inPattern = 0;
    int inName = 0;
    while (inPattern <= pattern.length() && inName <= name.length()) {
      int length = elementEnd(pattern, inPattern) - inPattern;
      int nameEnd = elementEnd(name, inName);
      char only = length == 1 ? pattern.charAt(inPattern) : 0;
      if (only == '>') {
        return true;
      }
      if (only != '*'
          && !(length == nameEnd - inName
              && pattern.regionMatches(inPattern, name, inName, length))) {
        return false;
      }
      inPattern += length + 1;
      inName = nameEnd + 1;
    }
    return inPattern > pattern.length() && inName > name.length();
  }

  private static int elementEnd(String name, int start) {
    int dot = name.indexOf('.', start);
    return dot < 0 ? name.length() : dot;
  }

  private static void check(String name, boolean allowsWildcards)
      throws InvalidDestinationException {
    if (name == null) {
      throw new InvalidDestinationException(
          "a destination's name is null", ErrorCode.name(ErrorCode.INVALID_NAME));
    }
    boolean isMonitor = name.startsWith("$sys.") && MONITOR_HEAD.matcher(name).lookingAt();
    int mostChars = MAX_NAME_CHARS + (isMonitor ? MONITOR_HEAD_CHARS : 0);
    if (name.codePointCount(0, name.length()) > mostChars) {
      int excess = name.offsetByCodePoints(0, mostChars);
      String shown = name.substring(0, name.offsetByCodePoints(excess, 1));
      throw bad(shown, excess, "a name has at most 249 characters");
    }
    int elementsLeft = MAX_ELEMENTS + (isMonitor ? MONITOR_HEAD_ELEMENTS : 0);
    for (int start = 0, end; start <= name.length(); start = end + 1) {
      end = elementEnd(name, start);
      char only = end - start == 1 ? name.charAt(start) : 0;
      if (elementsLeft-- == 0) {
        throw bad(name, start, "a name has at most 64 elements");
      } else if (end == start) {
        throw bad(name, start, "an element is empty");
      } else if (name.codePointCount(start, end) > MAX_ELEMENT_CHARS) {
        throw bad(name, start, "an element has at most 127 characters");
      } else if ((only == '*' || only == '>') && !allowsWildcards) {
        throw bad(name, start, "a wildcard can only be used to subscribe to topics");
      } else if (only == '>' && end < name.length()) {
        throw bad(name, start, "`>` must be the last element");
      }
      for (int index = start; index < end; index++) {
        if (Character.isISOControl(name.charAt(index))) {
          throw bad(name, index, "a name cannot hold a control character");
        }
      }
    }
  }

  private static InvalidDestinationException bad(String name, int index, String fault) {
    String shown = name.replaceAll("\\p{Cc}", "?");
    int position = name.codePointCount(0, index) + 1;
    return new InvalidDestinationException(
        "bad name \"" + shown + "\" at character " + position + ": " + fault,
        ErrorCode.name(ErrorCode.INVALID_NAME));
  }
}
