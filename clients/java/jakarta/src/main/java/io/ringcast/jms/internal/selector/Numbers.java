package io.ringcast.jms.internal.selector;

/**
 * Arithmetic with Java's promotion. Where Java would wrap, throw or reach infinity the result is
 * null, which is unknown.
 */
final class Numbers {
  private enum Width {
    INT,
    LONG,
    FLOAT,
    DOUBLE
  }

  private Numbers() {}

  private static Width promoted(Number left, Number right) {
    if (left instanceof Double || right instanceof Double) {
      return Width.DOUBLE;
    } else if (left instanceof Float || right instanceof Float) {
      return Width.FLOAT;
    }
    return left instanceof Long || right instanceof Long ? Width.LONG : Width.INT;
  }

  /** Negative, zero or positive, or NaN if either is. */
  static double compare(Number left, Number right) {
    return switch (promoted(left, right)) {
      case INT, LONG -> Long.compare(left.longValue(), right.longValue());
      case FLOAT -> order(left.floatValue(), right.floatValue());
      case DOUBLE -> order(left.doubleValue(), right.doubleValue());
    };
  }

  private static double order(double left, double right) {
    return left == right ? 0 : left - right;
  }

  static Number negate(Number number) {
    if (number instanceof Double) {
      return -number.doubleValue();
    } else if (number instanceof Float) {
      return -number.floatValue();
    }
    return apply(0, '-', number);
  }

  static Number apply(Number left, char operator, Number right) {
    Width width = promoted(left, right);
    if (width == Width.DOUBLE) {
      double result = approximate(left.doubleValue(), operator, right.doubleValue());
      return Double.isFinite(result) ? Double.valueOf(result) : null;
    } else if (width == Width.FLOAT) {
      // A double has over twice a float's digits, so rounding twice gives what float arithmetic
      // does.
      float result = (float) approximate(left.floatValue(), operator, right.floatValue());
      return Float.isFinite(result) ? Float.valueOf(result) : null;
    }
    try {
      long result = exact(left.longValue(), operator, right.longValue());
      if (width == Width.INT) {
        return Math.toIntExact(result);
      }
      return result;
    } catch (ArithmeticException e) {
      return null;
    }
  }

  private static double approximate(double left, char operator, double right) {
    return switch (operator) {
      case '+' -> left + right;
      case '-' -> left - right;
      case '*' -> left * right;
      default -> left / right;
    };
  }

  private static long exact(long left, char operator, long right) {
    return switch (operator) {
      case '+' -> Math.addExact(left, right);
      case '-' -> Math.subtractExact(left, right);
      case '*' -> Math.multiplyExact(left, right);
      default -> right == -1 ? Math.negateExact(left) : left / right;
    };
  }
}
