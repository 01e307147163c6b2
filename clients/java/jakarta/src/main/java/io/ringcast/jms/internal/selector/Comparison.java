package io.ringcast.jms.internal.selector;

/** The six comparisons. */
enum Comparison {
  EQUAL,
  NOT_EQUAL,
  LESS,
  LESS_OR_EQUAL,
  GREATER,
  GREATER_OR_EQUAL;

  /** The comparison that a token spells, or null. */
  static Comparison of(String symbol) {
    return switch (symbol) {
      case "=" -> EQUAL;
      case "<>" -> NOT_EQUAL;
      case "<" -> LESS;
      case "<=" -> LESS_OR_EQUAL;
      case ">" -> GREATER;
      case ">=" -> GREATER_OR_EQUAL;
      default -> null;
    };
  }

  boolean isEquality() {
    return this == EQUAL || this == NOT_EQUAL;
  }

  /** Null if either side is unknown, and false for unlike types, even under {@code <>}. */
  Boolean apply(Object left, Object right) {
    if (left == null || right == null) {
      return null;
    } else if (left instanceof Number first && right instanceof Number second) {
      return holds(Numbers.compare(first, second));
    }
    boolean areAlike =
        left instanceof String && right instanceof String
            || left instanceof Boolean && right instanceof Boolean;
    return areAlike && isEquality() && left.equals(right) == (this == EQUAL);
  }

  private boolean holds(double order) {
    return switch (this) {
      case EQUAL -> order == 0;
      case NOT_EQUAL -> order != 0;
      case LESS -> order < 0;
      case LESS_OR_EQUAL -> order <= 0;
      case GREATER -> order > 0;
      case GREATER_OR_EQUAL -> order >= 0;
    };
  }
}
