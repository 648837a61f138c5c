//! The dotted words after an opcode. Each must be taken, so that none is ever ignored.

use heddle_isa::SourceError;
use heddle_isa::field::Rounding;

use super::Lowered;
use crate::ptx::{Statement, Type};

/// More than any instruction has.
const MOST: usize = 16;

pub const INTEGERS: &[&str] = &["u16", "u32", "u64", "s16", "s32", "s64"];
pub const BITS: &[&str] = &["b16", "b32", "b64"];
pub const WORDS: &[&str] = &["u32", "s32"];
pub const WORDS_AND_PAIRS: &[&str] = &["u32", "u64", "s32", "s64"];
pub const FLOATS: &[&str] = &["f32", "f64"];

pub struct Modifiers<'a> {
    statement: &'a Statement,
    pub opcode: &'a str,
    left: Vec<&'a str>,
}

impl<'a> Modifiers<'a> {
    pub fn new(statement: &'a Statement) -> Lowered<Self> {
        let mut words = statement.name.split('.');
        let opcode = words.next().unwrap_or_default();
        let left: Vec<&str> = words.collect();
        if left.len() > MOST {
            return Err(statement.position.error(format!("`{opcode}` has too many modifiers")));
        }
        Ok(Self { statement, opcode, left })
    }

    fn error(&self, complaint: &str) -> SourceError {
        self.statement.position.error(format!("`{}` {complaint}", self.statement.name))
    }

    pub fn unsupported(&self, word: &str) -> SourceError {
        self.error(&format!("is not supported with `.{word}`"))
    }

    /// Takes the first modifier that `meaning` knows.
    pub fn find<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let mut words = self.left.iter().enumerate();
        let (index, found) = words.find_map(|(index, word)| Some((index, meaning(word)?)))?;
        self.left.remove(index);
        Some(found)
    }

    pub fn has(&self, word: &str) -> bool {
        self.left.contains(&word)
    }

    pub fn take(&mut self, word: &str) -> bool {
        self.one_of(&[word]).is_some()
    }

    pub fn one_of(&mut self, words: &[&str]) -> Option<&'a str> {
        self.find(|word| words.contains(&word).then_some(word))
    }

    pub fn require(&mut self, words: &[&str]) -> Lowered<&'a str> {
        self.one_of(words).ok_or_else(|| self.missing(words))
    }

    pub fn missing(&self, words: &[&str]) -> SourceError {
        self.error(&format!("needs one of .{}", words.join(" .")))
    }

    pub fn has_float_type(&self) -> bool {
        let is_float = |word| Type::named(word).is_some_and(Type::is_real);
        self.has("f16x2") || self.left.iter().copied().any(is_float)
    }

    /// Takes the next type, which must be in one of the lists.
    pub fn ty(&mut self, allowed: &[&[&str]]) -> Lowered<Type> {
        match self.find(|word| Some((word, Type::named(word)?))) {
            Some((word, ty)) if allowed.iter().any(|list| list.contains(&word)) => Ok(ty),
            Some((word, _)) => Err(self.unsupported(word)),
            None => Err(self.missing(&allowed.concat())),
        }
    }

    /// `.rn` and the like, or with a `suffix` of "i", `.rni` and the like.
    pub fn rounding(&mut self, suffix: &str) -> Option<Rounding> {
        self.find(|word| match word.strip_suffix(suffix)? {
            "rn" => Some(Rounding::Nearest),
            "rz" => Some(Rounding::Zero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            _ => None,
        })
    }

    /// Fails if any is left.
    pub fn finish(&self) -> Lowered {
        self.left.first().map_or(Ok(()), |word| Err(self.unsupported(word)))
    }
}
