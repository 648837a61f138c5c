//! Splits PTX into tokens.

use std::fmt;

use heddle_isa::SourceError;

use super::Position;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Name(&'a str),
    /// A directive, modifier or selector, without its dot.
    Dotted(&'a str),
    Number(&'a str),
    /// Without its quotes.
    Text(&'a str),
    Mark(&'static str),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(text) | Self::Number(text) | Self::Mark(text) => write!(f, "`{text:.80}`"),
            Self::Dotted(text) => write!(f, "`.{text:.80}`"),
            Self::Text(_) => write!(f, "a string"),
            Self::End => write!(f, "the end of the file"),
        }
    }
}

/// Longer marks come before their prefixes.
const MARKS: &[&str] = &[
    ",", ";", "[", "]", "{", "}", "(", ")", "+", "-", "@", ":", "<<", ">>", "<=", ">=", "==", "!=",
    "&&", "||", "<", ">", "=", "!", "&", "|", "^", "~", "*", "/", "%", "?",
];

#[derive(Clone)]
pub struct Lexer<'a> {
    rest: &'a str,
    position: Position,
    /// The bytes of the text that have been taken, and the place among them where the last token starts.
    taken: usize,
    token_start: usize,
}

fn continues_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$'
}

/// Where the name characters from `start` on end.
fn name_end(text: &str, start: usize) -> usize {
    text[start..].find(|c| !continues_name(c)).map_or(text.len(), |length| start + length)
}

fn number_end(text: &str) -> usize {
    let mut end = name_end(text, 0);
    if text[end..].starts_with('.') {
        end = name_end(text, end + 1);
    }
    let in_exponent = text[..end]
        .strip_suffix(['e', 'E'])
        .is_some_and(|digits| digits.chars().all(|c| c.is_ascii_digit() || c == '.'));
    if in_exponent && text[end..].starts_with(['+', '-']) { name_end(text, end + 1) } else { end }
}

/// Where the first quote that no backslash escapes is, or the end of the line.
fn string_end(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    text.bytes().position(|byte| {
        let ends = byte == b'\n' || byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    })
}

/// A string's text, without the escapes by which compilers write a file's name.
pub fn unescape(text: &str) -> String {
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::new());
    loop {
        let (byte, length) = match *rest {
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ((high & 7) << 6 | (middle & 7) << 3 | low & 7, 4)
            }
            [b'\\', byte @ (b'\\' | b'"'), ..] => (byte, 2),
            [byte, ..] => (byte, 1),
            [] => return String::from_utf8_lossy(&bytes).into(),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, line: u32) -> Self {
        // Text that comes from a C string or a fat binary ends in NULs.
        let unmarked = text.trim_start_matches('\u{feff}');
        let (rest, taken) = (unmarked.trim_end_matches('\0'), text.len() - unmarked.len());
        Self { rest, position: Position { line, column: 1 }, taken, token_start: taken }
    }

    /// The bytes of the text that the last token is.
    pub fn last_token(&self) -> std::ops::Range<usize> {
        self.token_start..self.taken
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        for c in taken.chars() {
            self.position = match c {
                '\n' => Position { line: self.position.line + 1, column: 1 },
                _ => Position { column: self.position.column + 1, ..self.position },
            };
        }
        (self.rest, self.taken) = (rest, self.taken + length);
        taken
    }

    fn skip_blanks(&mut self) -> Result<(), SourceError> {
        loop {
            self.take(self.rest.len() - self.rest.trim_start().len());
            if self.rest.starts_with("//") || self.rest.starts_with("@@DWARF") {
                self.take(self.rest.find(['\n', '\r']).unwrap_or(self.rest.len()));
            } else if let Some(comment) = self.rest.strip_prefix("/*") {
                let unclosed = || self.position.error("this comment has no closing `*/`");
                self.take(comment.find("*/").ok_or_else(unclosed)? + "/**/".len());
            } else {
                return Ok(());
            }
        }
    }

    pub fn next(&mut self) -> Result<(Token<'a>, Position), SourceError> {
        self.skip_blanks()?;
        self.token_start = self.taken;
        let (text, position) = (self.rest, self.position);
        let Some(first) = text.chars().next() else { return Ok((Token::End, position)) };
        let word_follows = text[first.len_utf8()..].starts_with(continues_name);
        let token = match first {
            '0'..='9' => Token::Number(self.take(number_end(text))),
            '%' if word_follows => Token::Name(self.take(name_end(text, 1))),
            _ if continues_name(first) => Token::Name(self.take(name_end(text, 0))),
            '.' if word_follows => {
                let mut end = name_end(text, 1);
                while text[end..].starts_with("::") {
                    end = name_end(text, end + 2);
                }
                Token::Dotted(&self.take(end)[1..])
            }
            '"' => match string_end(&text[1..]) {
                Some(length) if text[1 + length..].starts_with('"') => {
                    Token::Text(&self.take(length + 2)[1..=length])
                }
                _ => return Err(position.error("this string has no closing quote")),
            },
            '#' => {
                return Err(position.error(
                    "`#` is for the preprocessor; if this is CUDA source, compile it with \
                     `nvcc -ptx` first",
                ));
            }
            _ => {
                let stray = || position.error(format!("{first:?} has no meaning in PTX"));
                let mark = MARKS.iter().find(|&mark| text.starts_with(mark)).ok_or_else(stray)?;
                self.take(mark.len());
                Token::Mark(mark)
            }
        };
        Ok((token, position))
    }
}
