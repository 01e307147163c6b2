package io.ringcast.jms.internal.selector;

import io.ringcast.jms.internal.message.RingcastMessage;
import jakarta.jms.InvalidSelectorException;

/** A compiled selector. It is immutable, and evaluating it never fails. */
public final class Selector {
  private final String text;
  private final Expression condition;

  private Selector(String text, Expression condition) {
    this.text = text;
    this.condition = condition;
  }

  /** Returns null if {@code text} is null or blank, which means no selector. */
  public static Selector parse(String text) throws InvalidSelectorException {
    Expression condition = text == null ? null : Parser.parse(text);
    return condition == null ? null : new Selector(text, condition);
  }

  /** Whether the condition is true, and neither false nor unknown. */
  public boolean matches(RingcastMessage message) {
    return Boolean.TRUE.equals(condition.evaluate(message));
  }

  /** The text that it was compiled from. */
  @Override
  public String toString() {
    return text;
  }
}
