package io.ringcast.jms.internal.selector;

import io.ringcast.jms.internal.message.RingcastMessage;
import java.util.List;
import java.util.function.Predicate;

/**
 * A part of a compiled selector, and the ways to combine parts in three-valued logic. Chains are
 * flat, so that length adds no depth.
 */
@FunctionalInterface
interface Expression {
  /**
   * A Boolean, a Number, a String, something that selectors lack a type for, or null for unknown.
   */
  Object evaluate(RingcastMessage message);

  private Boolean truth(RingcastMessage message) {
    return evaluate(message) instanceof Boolean truth ? truth : null;
  }

  static Expression not(Expression condition) {
    return message -> condition.evaluate(message) instanceof Boolean truth ? (Object) !truth : null;
  }

  /** AND, which a false term decides, or OR, which a true one does. */
  static Expression logical(List<Expression> termList, boolean decisive) {
    Expression[] terms = termList.toArray(Expression[]::new);
    return message -> {
      boolean isKnown = true;
      for (Expression term : terms) {
        Boolean truth = term.truth(message);
        if (truth == null) {
          isKnown = false;
        } else if (truth == decisive) {
          return truth;
        }
      }
      return isKnown ? (Object) !decisive : null;
    };
  }

  static Expression compare(Expression left, Comparison comparison, Expression right) {
    return message -> comparison.apply(left.evaluate(message), right.evaluate(message));
  }

  static Expression between(
      Expression subject, Expression low, Expression high, boolean isNegated) {
    Comparison withLow = isNegated ? Comparison.LESS : Comparison.GREATER_OR_EQUAL;
    Comparison withHigh = isNegated ? Comparison.GREATER : Comparison.LESS_OR_EQUAL;
    return message -> {
      Object value = subject.evaluate(message);
      Boolean first = withLow.apply(value, low.evaluate(message));
      if (first != null && first == isNegated) {
        return first;
      }
      Boolean second = withHigh.apply(value, high.evaluate(message));
      return first != null || second != null && second == isNegated ? second : null;
    };
  }

  /** IN and LIKE, which are false for what is not a string. */
  static Expression testText(Expression subject, Predicate<String> test) {
    return message -> {
      Object value = subject.evaluate(message);
      return value == null ? null : (Object) (value instanceof String text && test.test(text));
    };
  }

  static Expression sign(Expression operand, boolean isNegative) {
    return message -> {
      if (operand.evaluate(message) instanceof Number number) {
        return isNegative ? Numbers.negate(number) : number;
      }
      return null;
    };
  }

  /** Applies each of {@code operators} in turn, with the operand after it. */
  static Expression arithmetic(List<Expression> operandList, String operators) {
    Expression[] operands = operandList.toArray(Expression[]::new);
    return message -> {
      Object result = operands[0].evaluate(message);
      for (int index = 1; index < operands.length; index++) {
        if (!(result instanceof Number left
            && operands[index].evaluate(message) instanceof Number right)) {
          return null;
        }
        result = Numbers.apply(left, operators.charAt(index - 1), right);
      }
      return result;
    };
  }
}
