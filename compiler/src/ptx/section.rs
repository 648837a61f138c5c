//! Reads a `.section`: the bytes of the debugging information that follows a file's functions.

use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::{Expression, Unit, expression};

#[derive(Debug, Default)]
pub struct Section {
    /// Where a name stands, they hold what is added to it.
    pub bytes: Vec<u8>,
    /// Each name, with the place and the count of the bytes that are to hold its address.
    pub names: Vec<(String, usize, usize)>,
    /// The section's own labels, and their places.
    pub labels: Vec<(String, usize)>,
}

impl Parser<'_> {
    /// No kernel needs a section, so what makes no sense in one is passed over.
    pub fn section(&mut self, unit: &mut Unit) -> Parsed<()> {
        self.advance()?;
        let mut title = "";
        while let Token::Dotted(word) | Token::Name(word) = self.token {
            title = word;
            self.advance()?;
        }
        let Section { bytes, names, labels } = unit.sections.entry(title.to_owned()).or_default();
        let (mut size, mut before) = (1, Token::End);
        self.expect("{")?;
        while !self.eat("}")? {
            match self.token {
                Token::End => return Err(self.expected("`}`")),
                Token::Dotted("b8") => size = 1,
                Token::Dotted("b16") => size = 2,
                Token::Dotted("b32") => size = 4,
                Token::Dotted("b64") => size = 8,
                Token::Name(name) if self.peek()? == Token::Mark(":") => {
                    labels.push((name.to_owned(), bytes.len()));
                }
                Token::Name(name) | Token::Dotted(name) => {
                    names.push((name.to_owned(), bytes.len(), size));
                    bytes.resize(bytes.len() + size, 0);
                }
                Token::Number(text) => {
                    let mut bits = match expression::literal(text) {
                        Some(Expression::Integer { bits, .. }) => bits,
                        _ => 0,
                    };
                    match before {
                        Token::Mark("+") => bytes.truncate(bytes.len().saturating_sub(size)),
                        Token::Mark("-") => bits = bits.wrapping_neg(),
                        _ => {}
                    }
                    bytes.extend(&bits.to_le_bytes()[..size]);
                }
                _ => {}
            }
            before = self.token;
            self.advance()?;
        }
        Ok(())
    }
}
