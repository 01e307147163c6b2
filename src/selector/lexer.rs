//! Cuts a selector's text into tokens, one at a time, so that the first fault is the one reported.

use super::error::{Cause, Fault};
use super::expression::Comparison;
use super::literal;
use super::number::Operator;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token<'a> {
    Identifier(&'a str),
    /// What stands between the quotes, with its own quotes still doubled.
    String(&'a str),
    Number(&'a str),
    Bool(bool),
    Comparison(Comparison),
    Operator(Operator),
    Open,
    Close,
    Comma,
    And,
    Between,
    Escape,
    In,
    Is,
    Like,
    Not,
    Null,
    Or,
    End,
}

const KEYWORDS: [(&str, Token<'static>); 11] = [
    ("AND", Token::And),
    ("BETWEEN", Token::Between),
    ("ESCAPE", Token::Escape),
    ("FALSE", Token::Bool(false)),
    ("IN", Token::In),
    ("IS", Token::Is),
    ("LIKE", Token::Like),
    ("NOT", Token::Not),
    ("NULL", Token::Null),
    ("OR", Token::Or),
    ("TRUE", Token::Bool(true)),
];

#[derive(Debug)]
pub struct Lexer<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, rest: text }
    }

    /// The next token, and the offset of its first byte.
    pub fn next_token(&mut self) -> Result<(Token<'a>, usize), Fault> {
        // ASCII's white space is Java's: space, tab, form feed and the line terminators.
        let rest = self.rest.trim_ascii_start();
        let offset = self.text.len() - rest.len();
        let (token, length) = first_token(rest).map_err(|cause| cause.at(offset))?;
        self.rest = &rest[length..];
        Ok((token, offset))
    }
}

/// The token that `text` starts with, and its length in bytes.
fn first_token(text: &str) -> Result<(Token<'_>, usize), Cause> {
    let mut characters = text.chars();
    let Some(first) = characters.next() else { return Ok((Token::End, 0)) };
    Ok(match (first, characters.next()) {
        ('(', _) => (Token::Open, 1),
        (')', _) => (Token::Close, 1),
        (',', _) => (Token::Comma, 1),
        ('+', _) => (Token::Operator(Operator::Add), 1),
        ('-', _) => (Token::Operator(Operator::Subtract), 1),
        ('*', _) => (Token::Operator(Operator::Multiply), 1),
        ('/', _) => (Token::Operator(Operator::Divide), 1),
        ('!' | '=', Some('=')) => return Err(Cause::WrongComparison),
        ('=', _) => (Token::Comparison(Comparison::Equal), 1),
        ('<', Some('>')) => (Token::Comparison(Comparison::NotEqual), 2),
        ('<', Some('=')) => (Token::Comparison(Comparison::LessOrEqual), 2),
        ('<', _) => (Token::Comparison(Comparison::Less), 1),
        ('>', Some('=')) => (Token::Comparison(Comparison::GreaterOrEqual), 2),
        ('>', _) => (Token::Comparison(Comparison::Greater), 1),
        ('\'', _) => string(text)?,
        ('"' | '‘' | '’' | '“' | '”', _) => return Err(Cause::WrongQuote),
        ('0'..='9', _) | ('.', Some('0'..='9')) => {
            let length = literal::length(text);
            (Token::Number(&text[..length]), length)
        }
        _ if starts_identifier(first) => word(text),
        _ => return Err(Cause::Character(first)),
    })
}

fn string(text: &str) -> Result<(Token<'_>, usize), Cause> {
    let mut end = 1;
    loop {
        end += text[end..].find('\'').ok_or(Cause::UnclosedString)? + 1;
        if !text[end..].starts_with('\'') {
            return Ok((Token::String(&text[1..end - 1]), end));
        }
        end += 1;
    }
}

fn word(text: &str) -> (Token<'_>, usize) {
    let word = &text[..text.find(|next| !continues_identifier(next)).unwrap_or(text.len())];
    let keyword = KEYWORDS.iter().find(|(keyword, _)| keyword.eq_ignore_ascii_case(word));
    (keyword.map_or(Token::Identifier(word), |&(_, token)| token), word.len())
}

/// A letter, an underscore or a currency sign.
fn starts_identifier(character: char) -> bool {
    character.is_alphabetic()
        || matches!(character, '_' | '$' | '¢'..='¥' | '\u{20a0}'..='\u{20c0}')
}

/// Digits too, combining accents, and the marks of the scripts from Devanagari to Lao.
fn continues_identifier(character: char) -> bool {
    starts_identifier(character)
        || character.is_numeric()
        || matches!(character, '\u{300}'..='\u{36f}' | '\u{900}'..='\u{eff}')
}
