//! Parses operands and initial values, and evaluates constant expressions by PTX's rules: C's
//! operators on 64-bit integers and doubles.

use std::cmp::Ordering;

use super::Expression::{self, Double, Integer, Single};
use super::lexer::Token;
use super::parser::{Parsed, Parser};
use crate::ptx::Position;

/// Binary operators, from the loosest.
const PRECEDENCE: &[&[&str]] = &[
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

fn signed(value: impl Into<i64>) -> Expression {
    Integer { bits: value.into() as u64, unsigned: false }
}

pub fn literal(text: &str) -> Option<Expression> {
    let (prefix, digits) = text.split_at(text.len().min(2));
    let integer = |digits: &str, radix| {
        let bits = u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok()?;
        Some(Integer { bits, unsigned: digits.ends_with('U') || bits > i64::MAX as u64 })
    };
    match prefix {
        "0f" | "0F" if digits.len() == 8 => u32::from_str_radix(digits, 16).ok().map(Single),
        "0d" | "0D" if digits.len() == 16 => {
            u64::from_str_radix(digits, 16).ok().map(|bits| Double(f64::from_bits(bits)))
        }
        "0x" | "0X" => integer(digits, 16),
        "0b" | "0B" => integer(digits, 2),
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(Double),
        _ => integer(text, if text.starts_with('0') { 8 } else { 10 }),
    }
}

fn comparison(operator: &str, order: Option<Ordering>) -> Option<Expression> {
    Some(signed(match operator {
        "==" => order.is_some_and(Ordering::is_eq),
        "!=" => !order.is_some_and(Ordering::is_eq),
        "<" => order.is_some_and(Ordering::is_lt),
        ">" => order.is_some_and(Ordering::is_gt),
        "<=" => order.is_some_and(Ordering::is_le),
        ">=" => order.is_some_and(Ordering::is_ge),
        _ => return None,
    }))
}

fn binary(operator: &str, left: Expression, right: Expression) -> Option<Expression> {
    use Expression::{Generic, Name, Pair};
    match (left, right) {
        (Integer { bits: a, unsigned: left }, Integer { bits: b, unsigned: right }) => {
            let either = left || right;
            let value = |bits: u64| if either { i128::from(bits) } else { i128::from(bits as i64) };
            let shift = u32::try_from(b).unwrap_or(u32::MAX);
            let (bits, unsigned) = match operator {
                "+" => (a.wrapping_add(b), either),
                "-" => (a.wrapping_sub(b), either),
                "*" => (a.wrapping_mul(b), either),
                "/" => (value(a).checked_div(value(b))? as u64, either),
                "%" => (a.checked_rem(b)?, false),
                "<<" => (a.unbounded_shl(shift), left),
                ">>" if left => (a.unbounded_shr(shift), true),
                ">>" => ((a as i64).unbounded_shr(shift) as u64, false),
                "&" => (a & b, true),
                "|" => (a | b, true),
                "^" => (a ^ b, true),
                "&&" => ((a != 0 && b != 0).into(), false),
                "||" => ((a != 0 || b != 0).into(), false),
                _ => return comparison(operator, value(a).partial_cmp(&value(b))),
            };
            Some(Integer { bits, unsigned })
        }
        (Double(a), Double(b)) => match operator {
            "+" => Some(Double(a + b)),
            "-" => Some(Double(a - b)),
            "*" => Some(Double(a * b)),
            "/" => Some(Double(a / b)),
            _ => comparison(operator, a.partial_cmp(&b)),
        },
        (mut base, Integer { bits, .. }) => {
            let (Name { offset, .. } | Generic { offset, .. }) = &mut base else { return None };
            *offset = match operator {
                "+" => offset.wrapping_add(bits as i64),
                "-" => offset.wrapping_sub(bits as i64),
                _ => return None,
            };
            Some(base)
        }
        (left @ (Name { .. } | Expression::Vector(_)), right @ Name { .. }) if operator == "|" => {
            Some(Pair(Box::new([left, right])))
        }
        _ => None,
    }
}

fn unary(operator: &str, operand: Expression) -> Option<Expression> {
    Some(match (operator, operand) {
        ("+", number @ (Integer { .. } | Double(_) | Single(_))) => number,
        ("-", Integer { bits, unsigned }) => Integer { bits: bits.wrapping_neg(), unsigned },
        ("-", Double(value)) => Double(-value),
        ("-", Single(bits)) => Single(bits ^ 1 << 31),
        ("-", name @ Expression::Name { .. }) => Expression::Negated(Box::new(name)),
        ("!", Integer { bits, .. }) => signed(bits == 0),
        ("!", name @ Expression::Name { .. }) => Expression::Not(Box::new(name)),
        ("~", Integer { bits, .. }) => Integer { bits: !bits, unsigned: true },
        ("s64" | "u64", Integer { bits, .. }) => Integer { bits, unsigned: operator == "u64" },
        _ => return None,
    })
}

fn inapplicable(operator: &str, position: Position) -> heddle_isa::SourceError {
    position.error(format!("`{operator}` has no value for these operands"))
}

impl Parser<'_> {
    /// An integer literal.
    pub fn count(&mut self) -> Parsed<u64> {
        let value = if let Token::Number(text) = self.token { literal(text) } else { None };
        let Some(Integer { bits, .. }) = value else { return Err(self.expected("a whole number")) };
        self.advance()?;
        Ok(bits)
    }

    /// An integer literal of at most 32 bits.
    pub fn number(&mut self) -> Parsed<u32> {
        let position = self.position;
        self.count()?.try_into().map_err(|_| position.error("this number needs more than 32 bits"))
    }

    /// An expression whose value is an integer.
    pub fn constant(&mut self) -> Parsed<u64> {
        let position = self.position;
        match self.expression()? {
            Integer { bits, .. } => Ok(bits),
            _ => Err(position.error("expected a constant integer")),
        }
    }

    pub fn expression(&mut self) -> Parsed<Expression> {
        self.nested(|parser| {
            let test = parser.operators(0)?;
            let position = parser.position;
            if !parser.eat("?")? {
                return Ok(test);
            }
            let Integer { bits, .. } = test else { return Err(inapplicable("?", position)) };
            let if_true = parser.expression()?;
            parser.expect(":")?;
            let if_false = parser.expression()?;
            Ok(if bits != 0 { if_true } else { if_false })
        })
    }

    /// An expression whose operators are at `loosest` or later in [`PRECEDENCE`].
    fn operators(&mut self, loosest: usize) -> Parsed<Expression> {
        let mut left = self.prefixed()?;
        while let Token::Mark(operator) = self.token
            && let Some(level) = PRECEDENCE.iter().position(|level| level.contains(&operator))
            && level >= loosest
        {
            let position = self.position;
            self.advance()?;
            let right = self.nested(|parser| parser.operators(level + 1))?;
            left = binary(operator, left, right).ok_or_else(|| inapplicable(operator, position))?;
        }
        Ok(left)
    }

    fn prefixed(&mut self) -> Parsed<Expression> {
        let position = self.position;
        let operator = match self.token {
            Token::Mark(operator @ ("+" | "-" | "!" | "~")) => {
                self.advance()?;
                operator
            }
            Token::Mark("(") => {
                let Token::Dotted(cast) = self.peek()? else { return self.primary() };
                self.advance()?;
                self.advance()?;
                self.expect(")")?;
                cast
            }
            _ => return self.primary(),
        };
        unary(operator, self.nested(Self::prefixed)?)
            .ok_or_else(|| inapplicable(operator, position))
    }

    /// The expressions between the current bracket and `close`.
    fn group(&mut self, close: &'static str) -> Parsed<Vec<Expression>> {
        self.advance()?;
        self.commas_until(close, Self::expression)
    }

    fn primary(&mut self) -> Parsed<Expression> {
        match self.token {
            Token::Number(text) => self.literal_or_mask(text),
            Token::Name(_) => self.reference(),
            Token::Mark("{") => Ok(Expression::Vector(self.group("}")?)),
            Token::Mark("[") => {
                let parts = self.group("]")?;
                self.eat_token(Token::Dotted("unified"))?;
                Ok(Expression::Address(parts))
            }
            Token::Mark("(") => {
                let items = self.group(")")?;
                Ok(match items.as_slice() {
                    [number @ (Integer { .. } | Double(_) | Single(_))] => number.clone(),
                    _ => Expression::List(items),
                })
            }
            _ => Err(self.expected("an operand")),
        }
    }

    fn literal_or_mask(&mut self, text: &str) -> Parsed<Expression> {
        let position = self.position;
        let number = literal(text).ok_or_else(|| self.expected("a number of at most 64 bits"))?;
        self.advance()?;
        if !self.eat("(")? {
            return Ok(number);
        }
        let index = (0..8)
            .find(|byte| matches!(number, Integer { bits, .. } if bits == 0xff << (8 * byte)))
            .ok_or_else(|| position.error("a mask must select one whole byte"))?;
        let inner = self.expression()?;
        self.expect(")")?;
        Ok(match inner {
            Integer { bits, .. } => signed((bits >> (8 * index)) as u8),
            pointer => Expression::Byte { index, of: Box::new(pointer) },
        })
    }

    fn reference(&mut self) -> Parsed<Expression> {
        let name = self.name()?.to_owned();
        if name == "WARP_SZ" {
            return Ok(signed(heddle_isa::WARP_SIZE as i64));
        }
        if name == "generic" && self.eat("(")? {
            let name = self.name()?.to_owned();
            self.expect(")")?;
            return Ok(Expression::Generic { name, offset: 0 });
        }
        if self.eat("[")? {
            let index = Box::new(self.expression()?);
            self.expect("]")?;
            return Ok(Expression::Element { name, index });
        }
        let mut selector = None;
        if let Token::Dotted(word) = self.token {
            selector = Some(word.to_owned());
            self.advance()?;
        }
        Ok(Expression::Name { name, selector, offset: 0 })
    }
}
