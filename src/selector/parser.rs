//! The grammar, by recursive descent, with the type rules and limits that compiling can check.
//!
//! ```text
//! or         and (OR and)…
//! and        not (AND not)…
//! not        NOT not | predicate
//! predicate  sum [comparison sum | [NOT] BETWEEN sum AND sum]
//!            identifier ([NOT] IN list | [NOT] LIKE pattern | IS [NOT] NULL)
//! sum        product ((+ | -) product)…
//! product    factor ((* | /) factor)…
//! factor     (+ | -) factor | literal | identifier | "(" or ")"
//! ```

use super::error::{Cause, Fault};
use super::expression::{Comparison, Expression, Field, Kind, Program};
use super::lexer::{Lexer, Token};
use super::like::Pattern;
use super::limits::{MAX_BYTES, MAX_DEPTH, MAX_PROPERTIES, MAX_SEARCHES};
use super::literal;
use super::number::Operator;

type Parsed = Result<Expression, Fault>;

/// `None` if `text` is blank.
pub fn parse(text: &str) -> Result<Option<Program>, Fault> {
    if text.len() > MAX_BYTES {
        return Err(Cause::TooLong.at(MAX_BYTES));
    }
    let mut lexer = Lexer::new(text);
    let (token, offset) = lexer.next_token()?;
    if token == Token::End {
        return Ok(None);
    }
    let mut parser = Parser {
        lexer,
        token,
        offset,
        depth: 0,
        searches: 0,
        properties: Vec::new(),
        reads_message_id: false,
    };
    let condition = parser.or()?;
    parser.expect(Token::End, "an operator or the end")?;
    Ok(Some(Program {
        condition: checked(condition, Kind::Condition, offset)?,
        properties: parser.properties.into_iter().map(Box::from).collect(),
        reads_message_id: parser.reads_message_id,
    }))
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    /// The token that comes next, and where it starts.
    token: Token<'a>,
    offset: usize,
    depth: usize,
    searches: usize,
    properties: Vec<&'a str>,
    reads_message_id: bool,
}

/// Conditions.
impl Parser<'_> {
    fn or(&mut self) -> Parsed {
        self.logical_chain(Token::Or, Self::and, Expression::Or)
    }

    fn and(&mut self) -> Parsed {
        self.logical_chain(Token::And, Self::not, Expression::And)
    }

    fn logical_chain(
        &mut self,
        keyword: Token<'_>,
        term: fn(&mut Self) -> Parsed,
        join: fn(Vec<Expression>) -> Expression,
    ) -> Parsed {
        let start = self.offset;
        let first = term(self)?;
        if self.token != keyword {
            return Ok(first);
        }
        let mut terms = vec![checked(first, Kind::Condition, start)?];
        while self.accept(keyword)? {
            terms.push(self.typed(Kind::Condition, term)?);
        }
        Ok(join(terms))
    }

    fn not(&mut self) -> Parsed {
        if self.token == Token::Not {
            return self.nested(|parser| parser.typed(Kind::Condition, Self::not)).map(negated);
        }
        let start = self.offset;
        let subject = self.sum()?;
        self.predicate(subject, start)
    }

    /// Whatever is said of `subject`, which began at `start`.
    fn predicate(&mut self, subject: Expression, start: usize) -> Parsed {
        let mut is_negated = self.accept(Token::Not)?;
        let identifier = || match subject {
            Expression::Field(field) => Ok(field),
            _ => Err(Cause::NotAnIdentifier.at(start)),
        };
        let string_identifier = || {
            subject.check(Kind::String).map_err(|cause| cause.at(start))?;
            identifier()
        };
        let test = match self.token {
            Token::Between => return self.between(subject, start, is_negated),
            Token::In => Expression::In(string_identifier()?, self.list()?),
            Token::Like => Expression::Like(string_identifier()?, self.pattern()?),
            _ if is_negated => return Err(self.expected("BETWEEN, IN or LIKE")),
            Token::Is => {
                let field = identifier()?;
                self.advance()?;
                is_negated = self.accept(Token::Not)?;
                self.expect(Token::Null, "NULL")?;
                Expression::IsNull(field)
            }
            Token::Comparison(comparison) => return self.compare(subject, start, comparison),
            _ => return Ok(subject),
        };
        Ok(if is_negated { negated(test) } else { test })
    }

    fn compare(&mut self, left: Expression, start: usize, comparison: Comparison) -> Parsed {
        let kind = match comparison {
            Comparison::Equal | Comparison::NotEqual => left.kind(),
            _ => Some(Kind::Number),
        };
        self.advance()?;
        let operands = match kind {
            Some(kind) => [checked(left, kind, start)?, self.typed(kind, Self::sum)?],
            None => [left, self.sum()?],
        };
        Ok(Expression::Compare(comparison, Box::new(operands)))
    }

    fn between(&mut self, value: Expression, start: usize, is_negated: bool) -> Parsed {
        let value = checked(value, Kind::Number, start)?;
        self.advance()?;
        let low = self.typed(Kind::Number, Self::sum)?;
        self.expect(Token::And, "AND")?;
        let high = self.typed(Kind::Number, Self::sum)?;
        Ok(Expression::Between { is_negated, operands: Box::new([value, low, high]) })
    }

    /// `IN ('a', 'b')`
    fn list(&mut self) -> Result<Vec<Box<[u8]>>, Fault> {
        self.advance()?;
        self.expect(Token::Open, "an opening parenthesis")?;
        let mut list = vec![self.string()?.into_bytes().into()];
        while self.accept(Token::Comma)? {
            list.push(self.string()?.into_bytes().into());
        }
        self.expect(Token::Close, "a comma or a closing parenthesis")?;
        list.sort_unstable();
        Ok(list)
    }

    /// `LIKE 'a%' ESCAPE '!'`, or `LIKE ('a%')` as EMS allows.
    fn pattern(&mut self) -> Result<Box<Pattern>, Fault> {
        self.advance()?;
        let is_enclosed = self.accept(Token::Open)?;
        let start = self.offset;
        let text = self.string()?;
        if is_enclosed {
            self.expect(Token::Close, "a closing parenthesis")?;
        }
        let mut escape = None;
        if self.accept(Token::Escape)? {
            let start = self.offset;
            escape = Some(self.string()?.parse().map_err(|_| Cause::EscapeLength.at(start))?);
        }
        let pattern = Pattern::new(&text, escape).map_err(|cause| cause.at(start))?;
        self.searches += usize::from(pattern.searches());
        if self.searches > MAX_SEARCHES {
            return Err(Cause::TooManySearches.at(start));
        }
        Ok(Box::new(pattern))
    }
}

/// Values.
impl<'a> Parser<'a> {
    fn sum(&mut self) -> Parsed {
        self.arithmetic_chain([Operator::Add, Operator::Subtract], Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.arithmetic_chain([Operator::Multiply, Operator::Divide], Self::factor)
    }

    fn arithmetic_chain(
        &mut self,
        operators: [Operator; 2],
        term: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        let start = self.offset;
        let first = term(self)?;
        let mut steps = Vec::new();
        while let Token::Operator(operator) = self.token
            && operators.contains(&operator)
        {
            first.check(Kind::Number).map_err(|cause| cause.at(start))?;
            self.advance()?;
            steps.push((operator, self.typed(Kind::Number, term)?));
        }
        Ok(if steps.is_empty() { first } else { Expression::Arithmetic(Box::new(first), steps) })
    }

    fn factor(&mut self) -> Parsed {
        match self.token {
            Token::Operator(Operator::Add) => self.nested(|parser| parser.signed(false)),
            Token::Operator(Operator::Subtract) => self.nested(|parser| parser.signed(true)),
            Token::Open => self.nested(|parser| {
                let inner = parser.or()?;
                parser.expect(Token::Close, "an operator or a closing parenthesis")?;
                Ok(inner)
            }),
            _ => self.leaf(false),
        }
    }

    fn signed(&mut self, is_negative: bool) -> Parsed {
        if let Token::Number(_) = self.token {
            return self.leaf(is_negative);
        }
        let operand = Box::new(self.typed(Kind::Number, Self::factor)?);
        Ok(Expression::Sign { is_negative, operand })
    }

    /// A literal or an identifier. Only a number can be negative.
    fn leaf(&mut self, is_negative: bool) -> Parsed {
        let leaf = match self.token {
            Token::Bool(value) => Ok(Expression::Bool(value)),
            Token::Number(text) => literal::parse(text, is_negative).map(Expression::Number),
            Token::String(text) => Ok(Expression::Text(unquote(text).into_bytes().into())),
            Token::Identifier(name) => self.field(name).map(Expression::Field),
            Token::Null => Err(Cause::NullAsValue),
            _ => Err(Cause::Expected("a value")),
        };
        let leaf = leaf.map_err(|cause| cause.at(self.offset))?;
        self.advance()?;
        Ok(leaf)
    }

    fn field(&mut self, name: &'a str) -> Result<Field, Cause> {
        if let Some(header) = Field::header(name)? {
            self.reads_message_id |= header == Field::MessageId;
            return Ok(header);
        }
        if let Some(index) = self.properties.iter().position(|&known| known == name) {
            return Ok(Field::Property(index));
        }
        if self.properties.len() == MAX_PROPERTIES {
            return Err(Cause::TooManyProperties);
        }
        self.properties.push(name);
        Ok(Field::Property(self.properties.len() - 1))
    }

    fn string(&mut self) -> Result<String, Fault> {
        let Token::String(text) = self.token else { return Err(self.expected("a string")) };
        self.advance()?;
        Ok(unquote(text))
    }
}

/// Moving through the tokens.
impl Parser<'_> {
    fn advance(&mut self) -> Result<(), Fault> {
        (self.token, self.offset) = self.lexer.next_token()?;
        Ok(())
    }

    fn accept(&mut self, token: Token<'_>) -> Result<bool, Fault> {
        if self.token == token { self.advance().map(|()| true) } else { Ok(false) }
    }

    fn expect(&mut self, token: Token<'_>, description: &'static str) -> Result<(), Fault> {
        if self.accept(token)? { Ok(()) } else { Err(self.expected(description)) }
    }

    fn expected(&self, description: &'static str) -> Fault {
        Cause::Expected(description).at(self.offset)
    }

    fn typed(&mut self, kind: Kind, rule: fn(&mut Self) -> Parsed) -> Parsed {
        let start = self.offset;
        checked(rule(self)?, kind, start)
    }

    /// Passes the token that opens a level, and applies `rule` there. All recursion comes by here.
    fn nested(&mut self, rule: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MAX_DEPTH {
            return Err(Cause::TooDeep.at(self.offset));
        }
        self.advance()?;
        self.depth += 1;
        let inner = rule(self);
        self.depth -= 1;
        inner
    }
}

fn checked(expression: Expression, kind: Kind, start: usize) -> Parsed {
    expression.check(kind).map(|()| expression).map_err(|cause| cause.at(start))
}

fn negated(condition: Expression) -> Expression {
    Expression::Not(Box::new(condition))
}

fn unquote(text: &str) -> String {
    text.replace("''", "'")
}
