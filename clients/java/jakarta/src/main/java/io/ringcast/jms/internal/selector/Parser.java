package io.ringcast.jms.internal.selector;

import io.ringcast.jms.internal.selector.Lexer.Type;
import io.ringcast.jms.internal.selector.Term.Kind;
import jakarta.jms.InvalidSelectorException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * The grammar, by recursive descent, with the type rules and the limits.
 *
 * <pre>
 * or         and (OR and)...
 * and        not (AND not)...
 * not        NOT not | predicate
 * predicate  sum [comparison sum | [NOT] BETWEEN sum AND sum]
 *            identifier ([NOT] IN list | [NOT] LIKE pattern | IS [NOT] NULL)
 * sum        product ((+ | -) product)...
 * product    factor ((* | /) factor)...
 * factor     (+ | -) factor | literal | identifier | "(" or ")"
 * </pre>
 */
final class Parser {
  private static final int MAX_BYTES = 128 * 1024;
  private static final int MAX_DEPTH = 100;
  private static final int MAX_PROPERTIES = 256;
  private static final int MAX_SEARCHES = 256;

  @FunctionalInterface
  private interface Rule {
    Term parse() throws InvalidSelectorException;
  }

  private final Lexer tokens;
  private final Set<String> properties = new HashSet<>();
  private int depth;
  private int searches;

  private Parser(String text) {
    tokens = new Lexer(text);
  }

  /** Returns null if {@code text} is blank. */
  static Expression parse(String text) throws InvalidSelectorException {
    Parser parser = new Parser(text);
    parser.checkLength(text);
    return parser.selector();
  }

  private void checkLength(String text) throws InvalidSelectorException {
    int bytes = 0;
    for (int index = 0, point; index < text.length(); index += Character.charCount(point)) {
      point = text.codePointAt(index);
      bytes += point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
      if (bytes > MAX_BYTES) {
        throw tokens.fault(index, "it is longer than " + MAX_BYTES + " bytes");
      }
    }
  }

  private Expression selector() throws InvalidSelectorException {
    tokens.advance();
    if (tokens.type() == Type.END) {
      return null;
    }
    int start = tokens.start();
    Term condition = or();
    if (tokens.type() != Type.END) {
      throw tokens.expected("an operator or the end");
    }
    return checked(condition, Kind.CONDITION, start);
  }

  private Term or() throws InvalidSelectorException {
    return logicalChain("OR", this::and);
  }

  private Term and() throws InvalidSelectorException {
    return logicalChain("AND", this::not);
  }

  private Term logicalChain(String keyword, Rule rule) throws InvalidSelectorException {
    int start = tokens.start();
    Term first = rule.parse();
    if (!tokens.isAt(keyword)) {
      return first;
    }
    List<Expression> terms = new ArrayList<>(List.of(checked(first, Kind.CONDITION, start)));
    while (tokens.accept(keyword)) {
      terms.add(typed(Kind.CONDITION, rule));
    }
    return Term.condition(Expression.logical(terms, keyword.equals("OR")));
  }

  private Term not() throws InvalidSelectorException {
    if (tokens.isAt("NOT")) {
      return nested(() -> Term.condition(Expression.not(typed(Kind.CONDITION, this::not))));
    }
    int start = tokens.start();
    return predicate(sum(), start);
  }

  /** Whatever is said of {@code subject}, which began at {@code start}. */
  private Term predicate(Term subject, int start) throws InvalidSelectorException {
    boolean isNegated = tokens.accept("NOT");
    Expression test;
    if (tokens.isAt("BETWEEN")) {
      return between(checked(subject, Kind.NUMBER, start), isNegated);
    } else if (tokens.isAt("IN") || tokens.isAt("LIKE")) {
      checked(subject, Kind.STRING, start);
      test =
          Expression.testText(
              identifier(subject, start),
              tokens.isAt("IN") ? list()::contains : pattern()::matches);
    } else if (isNegated) {
      throw tokens.expected("BETWEEN, IN or LIKE");
    } else if (tokens.isAt("IS")) {
      Expression field = identifier(subject, start);
      tokens.advance();
      isNegated = tokens.accept("NOT");
      tokens.expect("NULL", "NULL");
      test = message -> field.evaluate(message) == null;
    } else {
      Comparison comparison = tokens.type() == Type.SYMBOL ? Comparison.of(tokens.value()) : null;
      return comparison == null ? subject : compare(subject, start, comparison);
    }
    return Term.condition(isNegated ? Expression.not(test) : test);
  }

  private Expression identifier(Term subject, int start) throws InvalidSelectorException {
    if (!subject.isIdentifier()) {
      throw tokens.fault(start, "IN, LIKE and IS apply only to a property or a header");
    }
    return subject.expression();
  }

  private Term compare(Term left, int start, Comparison comparison)
      throws InvalidSelectorException {
    Kind kind = comparison.isEquality() ? left.kind() : Kind.NUMBER;
    tokens.advance();
    return Term.condition(
        Expression.compare(checked(left, kind, start), comparison, typed(kind, this::sum)));
  }

  private Term between(Expression subject, boolean isNegated) throws InvalidSelectorException {
    tokens.advance();
    Expression low = typed(Kind.NUMBER, this::sum);
    tokens.expect("AND", "AND");
    return Term.condition(
        Expression.between(subject, low, typed(Kind.NUMBER, this::sum), isNegated));
  }

  private Set<String> list() throws InvalidSelectorException {
    tokens.advance();
    tokens.expect("(", "an opening parenthesis");
    Set<String> list = new HashSet<>();
    do {
      list.add(string());
    } while (tokens.accept(","));
    tokens.expect(")", "a comma or a closing parenthesis");
    return list;
  }

  /** {@code LIKE 'a%' ESCAPE '!'}, or {@code LIKE ('a%')} as EMS allows. */
  private LikePattern pattern() throws InvalidSelectorException {
    tokens.advance();
    boolean isEnclosed = tokens.accept("(");
    int start = tokens.start();
    String text = string();
    if (isEnclosed) {
      tokens.expect(")", "a closing parenthesis");
    }
    try {
      LikePattern pattern = new LikePattern(text, tokens.accept("ESCAPE") ? escape() : -1);
      if (pattern.searches() && ++searches > MAX_SEARCHES) {
        throw new Fault(
            "more than " + MAX_SEARCHES + " LIKE patterns have something between two %");
      }
      return pattern;
    } catch (Fault fault) {
      throw tokens.fault(start, fault.getMessage());
    }
  }

  private int escape() throws InvalidSelectorException {
    int start = tokens.start();
    String escape = string();
    if (escape.codePointCount(0, escape.length()) != 1) {
      throw tokens.fault(start, "ESCAPE takes exactly one character");
    }
    return escape.codePointAt(0);
  }

  private String string() throws InvalidSelectorException {
    if (tokens.type() != Type.STRING) {
      throw tokens.expected("a string");
    }
    String text = tokens.value();
    tokens.advance();
    return text;
  }

  private Term sum() throws InvalidSelectorException {
    return arithmeticChain("+", "-", this::product);
  }

  private Term product() throws InvalidSelectorException {
    return arithmeticChain("*", "/", this::factor);
  }

  private Term arithmeticChain(String one, String other, Rule rule)
      throws InvalidSelectorException {
    int start = tokens.start();
    Term first = rule.parse();
    if (!tokens.isAt(one) && !tokens.isAt(other)) {
      return first;
    }
    List<Expression> operands = new ArrayList<>(List.of(checked(first, Kind.NUMBER, start)));
    StringBuilder operators = new StringBuilder();
    while (tokens.isAt(one) || tokens.isAt(other)) {
      operators.append(tokens.value());
      tokens.advance();
      operands.add(typed(Kind.NUMBER, rule));
    }
    return Term.number(Expression.arithmetic(operands, operators.toString()));
  }

  private Term factor() throws InvalidSelectorException {
    if (tokens.isAt("+") || tokens.isAt("-")) {
      boolean isNegative = tokens.isAt("-");
      return nested(() -> signed(isNegative));
    }
    return tokens.isAt("(") ? nested(this::enclosed) : leaf(false);
  }

  private Term enclosed() throws InvalidSelectorException {
    Term inner = or();
    tokens.expect(")", "an operator or a closing parenthesis");
    return inner;
  }

  private Term signed(boolean isNegative) throws InvalidSelectorException {
    if (tokens.type() == Type.NUMBER) {
      return leaf(isNegative);
    }
    return Term.number(Expression.sign(typed(Kind.NUMBER, this::factor), isNegative));
  }

  /** A literal or an identifier. Only a number can be negative. */
  private Term leaf(boolean isNegative) throws InvalidSelectorException {
    Term leaf;
    try {
      leaf =
          switch (tokens.type()) {
            case NUMBER -> Term.literal(Literals.parse(tokens.value(), isNegative), Kind.NUMBER);
            case STRING -> Term.literal(tokens.value(), Kind.STRING);
            case IDENTIFIER -> field(tokens.value());
            case SYMBOL, END -> keyword();
          };
    } catch (Fault fault) {
      throw tokens.fault(tokens.start(), fault.getMessage());
    }
    tokens.advance();
    return leaf;
  }

  private Term keyword() throws Fault {
    if (tokens.isAt("TRUE") || tokens.isAt("FALSE")) {
      return Term.literal(tokens.isAt("TRUE"), Kind.CONDITION);
    }
    throw new Fault(
        tokens.isAt("NULL")
            ? "NULL is not a value; use IS NULL or IS NOT NULL"
            : "expected a value");
  }

  private Term field(String name) throws Fault {
    Term field = Term.identifier(name);
    if (field.kind() == null && properties.add(name) && properties.size() > MAX_PROPERTIES) {
      throw new Fault("it names more than " + MAX_PROPERTIES + " different properties");
    }
    return field;
  }

  private Expression typed(Kind kind, Rule rule) throws InvalidSelectorException {
    int start = tokens.start();
    return checked(rule.parse(), kind, start);
  }

  /** Refuses a term that is not of the expected kind for any message. Null expects any. */
  private Expression checked(Term term, Kind expected, int start) throws InvalidSelectorException {
    if (expected != null && term.kind() != null && term.kind() != expected) {
      throw tokens.fault(
          start, "expected " + expected.description + ", but this is " + term.kind().description);
    }
    return term.expression();
  }

  /**
   * Passes the token that opens a level, and applies {@code rule} there. All recursion comes by
   * here.
   */
  private Term nested(Rule rule) throws InvalidSelectorException {
    if (depth == MAX_DEPTH) {
      throw tokens.fault(tokens.start(), "it nests more than " + MAX_DEPTH + " deep");
    }
    tokens.advance();
    depth++;
    Term inner = rule.parse();
    depth--;
    return inner;
  }
}
