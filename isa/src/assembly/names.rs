//! Numbers, the names that stand for them, and sums of both.

use std::collections::BTreeMap;

use super::Result;
use super::line::{Kind, Line, Token};
use crate::abi::launch;
use crate::source::unknown;
use crate::{Immediate, Predicate, Register};

/// The words of the launch bank, whose flat addresses are their offsets.
pub const LAUNCH_WORDS: &[(&str, u16)] = &[
    ("block_size_x", launch::BLOCK_SIZE),
    ("block_size_y", launch::BLOCK_SIZE + 4),
    ("block_size_z", launch::BLOCK_SIZE + 8),
    ("grid_size_x", launch::GRID_SIZE),
    ("grid_size_y", launch::GRID_SIZE + 4),
    ("grid_size_z", launch::GRID_SIZE + 8),
    ("row_reciprocal", launch::ROW_RECIPROCAL),
    ("plane_reciprocal", launch::PLANE_RECIPROCAL),
    ("pointer_high", launch::POINTER_HIGH),
    ("dynamic_shared", launch::DYNAMIC_SHARED),
    ("global_segment", launch::GLOBAL_SEGMENT),
    ("constant_segment", launch::CONSTANT_SEGMENT),
    ("launch_segment", launch::LAUNCH_SEGMENT),
    ("sms", launch::SMS),
    ("warp_slots", launch::WARPS),
];

/// A number, which remembers how it was written: to a float instruction `2` is 2.0, but `0x2` is
/// those bits.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Decimal(i128),
    Bits(i128),
    /// Rounded to each format from its digits.
    Float(f32, f64),
}

impl Value {
    fn parse(text: &str) -> Option<Self> {
        let digits = text.replace('_', "");
        let radix = |digits, radix| u64::from_str_radix(digits, radix).ok().map(i128::from);
        match digits.split_at_checked(2) {
            Some(("0x" | "0X", rest)) => radix(rest, 16).map(Self::Bits),
            Some(("0b" | "0B", rest)) => radix(rest, 2).map(Self::Bits),
            _ if digits.bytes().all(|digit| digit.is_ascii_digit()) => {
                radix(&digits, 10).map(Self::Decimal)
            }
            _ => {
                let double = digits.parse().ok().filter(|double: &f64| double.is_finite())?;
                Some(Self::Float(digits.parse().ok()?, double))
            }
        }
    }

    fn negated(self) -> Self {
        match self {
            Self::Decimal(integer) => Self::Decimal(-integer),
            Self::Bits(integer) => Self::Bits(-integer),
            Self::Float(single, double) => Self::Float(-single, -double),
        }
    }

    fn plus(self, other: Self) -> Option<Self> {
        let sum = self.integer()?.checked_add(other.integer()?)?;
        let sum = Some(sum).filter(|sum| sum.abs() <= u64::MAX.into())?;
        let decimal = matches!((self, other), (Self::Decimal(_), Self::Decimal(_)));
        Some(if decimal { Self::Decimal(sum) } else { Self::Bits(sum) })
    }

    fn integer(self) -> Option<i128> {
        match self {
            Self::Decimal(integer) | Self::Bits(integer) => Some(integer),
            Self::Float(..) => None,
        }
    }
}

/// The names defined so far. A kernel's own hide the file's.
#[derive(Default)]
pub struct Names {
    file: BTreeMap<String, Value>,
    kernel: Option<BTreeMap<String, Value>>,
}

impl Names {
    pub fn enter_kernel(&mut self) {
        self.kernel = Some(BTreeMap::new());
    }

    /// Defines a name until the kernel ends; or for the whole file, if asked or if before any.
    pub fn define(&mut self, line: &Line, name: Token, value: Value, file: bool) -> Result<()> {
        let Token { text, start, .. } = name;
        if is_reserved(text) {
            return Err(line.error(start, format!("`{text}` is reserved; choose another name")));
        }
        let scope = self.kernel.as_mut().filter(|_| !file).unwrap_or(&mut self.file);
        match scope.insert(text.to_owned(), value) {
            Some(_) => Err(line.error(start, format!("`{text}` is already defined"))),
            None => Ok(()),
        }
    }

    fn term(&self, line: &mut Line) -> Result<Value> {
        let token = line.require("a number or a name", |token| match token.kind {
            Kind::Number => Some(token),
            Kind::Word if register(token).is_none() && predicate(token).is_none() => Some(token),
            _ => None,
        })?;
        let Token { kind, text, start } = token;
        if kind == Kind::Number {
            let message = || format!("`{text}` is not a 64-bit integer or a float");
            return Value::parse(text).ok_or_else(|| line.error(start, message()));
        }
        let scopes = || self.kernel.iter().chain([&self.file]);
        let defined = scopes().find_map(|scope| scope.get(text)).copied();
        defined.or_else(|| built_in(text)).ok_or_else(|| {
            let own = scopes().flat_map(|scope| scope.keys()).map(String::as_str);
            let candidates = own.chain(LAUNCH_WORDS.iter().map(|&(name, _)| name));
            line.error(start, unknown("name", text, candidates))
        })
    }

    /// A float, or a sum of integers.
    pub fn value(&self, line: &mut Line) -> Result<Value> {
        let start = line.position();
        let signed_term = |line: &mut Line| {
            let negative = !line.accept("+") && line.accept("-");
            let negative = negative ^ line.accept("-");
            self.term(line).map(|term| if negative { term.negated() } else { term })
        };
        let mut sum = signed_term(line)?;
        while line.sees(0, "+") || line.sees(0, "-") {
            sum = (sum.plus(signed_term(line)?))
                .ok_or_else(|| line.error(start, "only integers of 64 bits can be added"))?;
        }
        Ok(sum)
    }

    /// An integer from `least` to `most`.
    pub fn integer(&self, line: &mut Line, what: &str, least: i128, most: i128) -> Result<i128> {
        let start = line.position();
        let integer = self.value(line)?.integer().filter(|value| (least..=most).contains(value));
        let message = || format!("{what} must be an integer from {least} to {most}");
        integer.ok_or_else(|| line.error(start, message()))
    }

    /// An integer from 0 to `most`.
    pub fn count(&self, line: &mut Line, what: &str, most: usize) -> Result<u32> {
        Ok(self.integer(line, what, 0, most as i128)? as u32)
    }

    /// The 32 bits of a number, for an instruction that reads it as `kind`.
    pub fn word(&self, line: &mut Line, kind: Immediate) -> Result<u32> {
        let start = line.position();
        let value = self.value(line)?;
        let upper_word = |double: f64| match double.to_bits() {
            bits if bits as u32 == 0 => Ok((bits >> u32::BITS) as u32),
            _ => Err(line.error(start, format!("{double:?} needs both words; use two registers"))),
        };
        match (value, kind) {
            (Value::Float(_, double), Immediate::Double) => upper_word(double),
            (Value::Decimal(integer), Immediate::Double) => upper_word(integer as f64),
            (Value::Float(single, double), _) if single.is_finite() != double.is_finite() => {
                Err(line.error(start, format!("{double:?} is too large for a 32-bit float")))
            }
            (Value::Float(single, _), _) => Ok(single.to_bits()),
            (Value::Decimal(integer), Immediate::Float) => Ok((integer as f32).to_bits()),
            (Value::Bits(..0), Immediate::Float | Immediate::Double) => {
                Err(line.error(start, "the bits of a float cannot be negative; set the top bit"))
            }
            (Value::Decimal(integer) | Value::Bits(integer), _) => u32::try_from(integer)
                .or_else(|_| i32::try_from(integer).map(i32::cast_unsigned))
                .map_err(|_| line.error(start, format!("{integer} does not fit in 32 bits"))),
        }
    }
}

fn built_in(name: &str) -> Option<Value> {
    let word = LAUNCH_WORDS.iter().find(|&&(each, _)| each == name);
    word.map(|&(_, offset)| Value::Bits(offset.into()))
        .or((name == "inf").then_some(Value::Float(f32::INFINITY, f64::INFINITY)))
}

/// Whether the language itself gives `name` a meaning.
pub fn is_reserved(name: &str) -> bool {
    let token = Token { kind: Kind::Word, text: name, start: 0 };
    built_in(name).is_some() || register(token).is_some() || predicate(token).is_some()
}

fn numbered(text: &str, prefix: char, count: usize) -> Option<u8> {
    text.strip_prefix(prefix)?.parse().ok().filter(|&number| usize::from(number) < count)
}

pub fn register(token: Token) -> Option<Register> {
    match token.text {
        "rz" => Some(Register::ZERO),
        text => numbered(text, 'r', Register::COUNT).map(Register),
    }
}

pub fn predicate(token: Token) -> Option<Predicate> {
    match token.text {
        "pt" => Some(Predicate::TRUE),
        text => numbered(text, 'p', Predicate::COUNT).map(Predicate),
    }
}
