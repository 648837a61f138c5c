//! One line of assembly as tokens, and a cursor over them.

use logos::Logos;

use super::Result;
use crate::SourceError;

/// The kinds of token.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip(r"\s+|//.*", allow_greedy = true))]
pub enum Kind {
    /// A name, a directive, or a mnemonic with its suffixes.
    #[regex(r"[A-Za-z_$.][A-Za-z0-9_$.]*")]
    Word,
    /// Whatever starts with a digit; [`super::names`] decides whether it is a number.
    #[regex(r"[0-9][A-Za-z0-9_.]*")]
    #[regex(r"[0-9][0-9.]*[eE][+-][0-9]+")]
    Number,
    #[regex(r#""([^"\\]|\\.)*""#)]
    Quoted,
    #[regex(r"[-+,:@!|()\[\]]")]
    Mark,
}

/// A token, and where it starts in its line.
#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

/// The part of a line that is still to be read.
pub struct Line<'a> {
    pub number: u32,
    text: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
}

impl<'a> Line<'a> {
    pub fn new(number: u32, text: &'a str) -> Result<Self> {
        let mut line = Self { number, text, tokens: Vec::new(), next: 0 };
        for (kind, span) in Kind::lexer(text).spanned() {
            let Ok(kind) = kind else {
                let message = match text[span.start..].chars().next().unwrap_or_default() {
                    '"' => "this string has no closing quote".to_owned(),
                    other => format!(
                        "unexpected character {other:?}; a statement ends with its line, and a \
                         comment starts with `//`"
                    ),
                };
                return Err(line.error(span.start, message));
            };
            line.tokens.push(Token { kind, start: span.start, text: &text[span] });
        }
        Ok(line)
    }

    /// The token `ahead` places after the next one.
    pub fn peek(&self, ahead: usize) -> Option<Token<'a>> {
        self.tokens.get(self.next + ahead).copied()
    }

    /// Whether the token `ahead` places after the next one is `text`.
    pub fn sees(&self, ahead: usize, text: &str) -> bool {
        self.peek(ahead).is_some_and(|token| token.text == text)
    }

    /// Where the next token starts, or else where the last one ends.
    pub fn position(&self) -> usize {
        let end = self.tokens.last().map_or(0, |token| token.start + token.text.len());
        self.peek(0).map_or(end, |token| token.start)
    }

    /// Takes the next token if `read` makes something of it.
    pub fn take<T>(&mut self, read: impl FnOnce(Token<'a>) -> Option<T>) -> Option<T> {
        let value = read(self.peek(0)?)?;
        self.next += 1;
        Some(value)
    }

    /// Takes the next token, of which `read` must make `what`.
    pub fn require<T>(
        &mut self,
        what: &str,
        read: impl FnOnce(Token<'a>) -> Option<T>,
    ) -> Result<T> {
        self.take(read).ok_or_else(|| self.expected(what))
    }

    /// Takes the next token if it is `text`.
    pub fn accept(&mut self, text: &str) -> bool {
        self.take(|token| (token.text == text).then_some(())).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.accept(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn word(&mut self, what: &str) -> Result<Token<'a>> {
        self.require(what, |token| (token.kind == Kind::Word).then_some(token))
    }

    /// A word, or any text in quotes with JSON's escapes.
    pub fn name(&mut self, what: &str) -> Result<String> {
        self.require(what, |token| match token.kind {
            Kind::Word => Some(token.text.to_owned()),
            Kind::Quoted => serde_json::from_str(token.text).ok(),
            _ => None,
        })
    }

    pub fn finish(&self) -> Result<()> {
        self.peek(0).map_or(Ok(()), |_| Err(self.expected("the end of the line")))
    }

    pub fn expected(&self, what: &str) -> SourceError {
        let found = self.peek(0).map_or("nothing".to_owned(), |token| format!("`{}`", token.text));
        self.error(self.position(), format!("expected {what}, but found {found}"))
    }

    /// An error at a byte of the line.
    pub fn error(&self, position: usize, message: impl Into<String>) -> SourceError {
        SourceError { line: self.number, ..SourceError::at(self.text, position, message) }
    }
}

/// Whether `name` can be written without quotes.
pub fn is_word(name: &str) -> bool {
    let mut lexer = Kind::lexer(name);
    lexer.next() == Some(Ok(Kind::Word)) && lexer.slice() == name
}
