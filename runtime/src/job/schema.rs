//! A job file as it is written. `docs/jobs.md` gives the meaning of each key.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use toml::Spanned;

pub(super) type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Job {
    pub module: Option<Text>,
    pub fmad: Option<bool>,
    pub max_registers: Option<u32>,
    #[serde(default)]
    pub buffers: BTreeMap<Text, Table<Buffer>>,
    #[serde(default)]
    pub symbols: BTreeMap<Text, Table<Symbol>>,
    #[serde(default)]
    pub textures: BTreeMap<Text, Table<Texture>>,
    #[serde(default)]
    pub launch: Vec<Spanned<Table<Launch>>>,
    #[serde(default)]
    pub simulation: Table<Simulation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Buffer {
    pub file: Option<Text>,
    pub r#type: Option<Text>,
    pub count: Option<u64>,
    pub expect: Option<Text>,
    pub rtol: Option<Spanned<f64>>,
    pub atol: Option<Spanned<f64>>,
    #[serde(default)]
    pub in_data_share: bool,
    pub address: Option<Spanned<u64>>,
    pub variables: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Symbol {
    pub file: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Texture {
    pub file: Text,
    pub filter: Option<Text>,
    pub address: Option<Spanned<Address>>,
    #[serde(default)]
    pub normalized: bool,
    pub as_float: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "must be one mode in quotes, or a list of two: for x and for y")]
pub(super) enum Address {
    Both(String),
    Each([String; 2]),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Launch {
    pub kernel: Text,
    pub grid: Spanned<Dimensions>,
    pub block: Spanned<Dimensions>,
    #[serde(default)]
    pub shared: u32,
    pub stack: Option<Spanned<u32>>,
    pub prefer: Option<Text>,
    #[serde(default)]
    pub cooperative: bool,
    pub args: Option<Spanned<Vec<Spanned<Argument>>>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "must be a whole number or a list of up to three, like `[32, 4]`")]
pub(super) enum Dimensions {
    One(i64),
    Several(Vec<i64>),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Simulation {
    pub config: Option<Text>,
    pub stress: Option<u64>,
}

/// An argument, or a part of one. An untagged enum would lose the places of a struct's fields.
pub(super) enum Argument {
    Name(String),
    Integer(i128),
    Float(f64),
    List(Vec<Spanned<Argument>>),
    Table(BTreeMap<Text, Argument>),
}

impl<'de> Deserialize<'de> for Argument {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ArgumentVisitor)
    }
}

struct ArgumentVisitor;

impl<'de> Visitor<'de> for ArgumentVisitor {
    type Value = Argument;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("buffers' names, numbers, and lists of a struct's fields")
    }

    fn visit_str<E>(self, name: &str) -> Result<Argument, E> {
        Ok(Argument::Name(name.to_owned()))
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Argument, E> {
        Ok(Argument::Integer(truth.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Argument, E> {
        Ok(Argument::Integer(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Argument, E> {
        Ok(Argument::Integer(number.into()))
    }

    fn visit_i128<E>(self, number: i128) -> Result<Argument, E> {
        Ok(Argument::Integer(number))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Argument, E> {
        Ok(Argument::Float(number))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Argument, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Argument::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Argument, A::Error> {
        BTreeMap::deserialize(MapAccessDeserializer::new(entries)).map(Argument::Table)
    }
}

/// A struct that must be written with its keys. Serde would also take a list of its values.
#[derive(Default)]
pub(super) struct Table<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(TableVisitor(PhantomData))
    }
}

struct TableVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for TableVisitor<T> {
    type Value = Table<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a table like `{ file = \"a.npy\" }`, or a section with single brackets")
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Table<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(entries)).map(Table)
    }
}

/// The entries of a section, in the order of the file.
pub(super) fn in_order<T>(section: BTreeMap<Text, Table<T>>) -> impl Iterator<Item = (Text, T)> {
    let mut entries = Vec::from_iter(section.into_iter().map(|(name, Table(entry))| (name, entry)));
    entries.sort_by_key(|(name, _)| name.span().start);
    entries.into_iter()
}
