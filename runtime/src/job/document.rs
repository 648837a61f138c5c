//! TOML values that know their place, so that every complaint about a job has a line.

use std::path::Path;

use heddle_isa::SourceError;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::InputError;
use crate::error::unknown;

/// A job file's name and text.
#[derive(Clone, Copy)]
pub(super) struct Document<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

impl<'a> Document<'a> {
    /// Parses the text, and gives its top table to `read`.
    pub fn parse<T>(
        self,
        read: impl FnOnce(Value<'_>) -> Result<T, InputError>,
    ) -> Result<T, InputError> {
        let table = DeTable::parse(self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            self.error(offset, format!("this is not valid TOML: {}", error.message()))
        })?;
        let value = DeValue::Table(table.into_inner());
        read(Value { document: self, name: "the job", offset: 0, value: &value })
    }

    /// An error at a byte offset in the text.
    pub fn error(self, offset: usize, message: impl Into<String>) -> InputError {
        InputError::in_source(self.path, SourceError::at(self.text, offset, message))
    }

    /// Puts an error at a byte offset, unless it has a line of its own in another file.
    pub fn locate(self, offset: usize, error: InputError) -> InputError {
        if error.line > 0 { error } else { self.error(offset, error.to_string()) }
    }
}

/// A value, its key and its place.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    document: Document<'a>,
    pub name: &'a str,
    pub offset: usize,
    pub value: &'a DeValue<'a>,
}

impl<'a> Value<'a> {
    pub fn error(self, message: impl Into<String>) -> InputError {
        self.document.error(self.offset, message)
    }

    pub fn locate(self, error: InputError) -> InputError {
        self.document.locate(self.offset, error)
    }

    pub fn must_be(self, what: &str) -> InputError {
        self.error(format!("`{}` must be {what}, not this {}", self.name, self.value.type_str()))
    }

    pub fn string(self) -> Result<&'a str, InputError> {
        self.value.as_str().ok_or_else(|| self.must_be("text in quotes"))
    }

    pub fn boolean(self) -> Result<bool, InputError> {
        self.value.as_bool().ok_or_else(|| self.must_be("true or false"))
    }

    /// The meaning of the one of some names that it is.
    pub fn choice<T>(
        self,
        choices: impl IntoIterator<Item = (&'static str, T)>,
    ) -> Result<T, InputError> {
        let (given, (names, meanings)): (_, (Vec<_>, Vec<_>)) =
            (self.string()?, choices.into_iter().unzip());
        let found = names.iter().zip(meanings).find(|(name, _)| **name == given);
        let wrong = || {
            self.error(format!(
                "`{}` cannot be `{given}`; it is one of: {}",
                self.name,
                names.join(", ")
            ))
        };
        found.map(|(_, meaning)| meaning).ok_or_else(wrong)
    }

    pub fn integer<T: TryFrom<i128>>(self) -> Result<T, InputError> {
        let integer = self.value.as_integer().ok_or_else(|| self.must_be("a whole number"))?;
        i128::from_str_radix(integer.as_str(), integer.radix())
            .ok()
            .and_then(|value| value.try_into().ok())
            .ok_or_else(|| self.error(format!("{integer} is out of range for `{}`", self.name)))
    }

    pub fn float(self) -> Result<f64, InputError> {
        match self.value {
            DeValue::Integer(_) => Ok(self.integer::<i128>()? as f64),
            DeValue::Float(float) => float.as_str().parse().map_err(|_| self.must_be("a number")),
            _ => Err(self.must_be("a number")),
        }
    }

    /// The items of a list, which take its name.
    pub fn list(self, what: &str) -> Result<Vec<Self>, InputError> {
        let items = self.value.as_array().ok_or_else(|| self.must_be(what))?;
        let item = |item: &'a Spanned<DeValue<'a>>| Self {
            offset: item.span().start,
            value: item.get_ref(),
            ..self
        };
        Ok(items.iter().map(item).collect())
    }

    /// The entries of a table, in the order of the file.
    pub fn entries(self, what: &str) -> Result<Vec<Self>, InputError> {
        let table = self.value.as_table().ok_or_else(|| self.must_be(what))?;
        let mut entries: Vec<Self> = table
            .iter()
            .map(|(key, value)| Self {
                name: key.get_ref(),
                offset: key.span().start,
                value: value.get_ref(),
                ..self
            })
            .collect();
        entries.sort_by_key(|entry| entry.offset);
        Ok(entries)
    }

    /// A table's entry for each of `keys`. It may have no others.
    pub fn fields<const N: usize>(
        self,
        what: &str,
        keys: [&str; N],
    ) -> Result<[Option<Self>; N], InputError> {
        let mut fields = [None; N];
        for entry in self.entries(what)? {
            match keys.iter().position(|&key| key == entry.name) {
                Some(index) => fields[index] = Some(entry),
                None => return Err(entry.error(unknown("key", entry.name, keys))),
            }
        }
        Ok(fields)
    }
}
