//! The little that is needed of the syntax tree that `verilator --json-only` writes.
//!
//! Statements are skipped unread, since they nest deeper than a JSON reader will follow.

use std::collections::HashMap;

use heddle_hdl::Direction;
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Tree {
    #[serde(rename = "modulesp")]
    units: Vec<Unit>,
    #[serde(rename = "miscsp")]
    tables: Vec<Table>,
}

/// The names of the files that a [`Place`] knows by letters.
#[derive(Deserialize)]
pub(super) struct Files {
    files: HashMap<String, File>,
}

#[derive(Deserialize)]
struct File {
    filename: String,
}

/// `FILE,LINE:COLUMN,LINE:COLUMN`.
#[derive(Deserialize)]
pub(super) struct Place(String);

/// A module, an interface or a package.
#[derive(Deserialize)]
pub(super) struct Unit {
    #[serde(rename = "type")]
    kind: String,
    /// The name as Verilator spells it in C++, which is safe for a file's.
    #[serde(rename = "origName")]
    pub safe_name: String,
    #[serde(rename = "loc")]
    pub place: Place,
    /// The least is that of the modules that nothing instantiates.
    #[serde(default)]
    pub level: usize,
    #[serde(default, rename = "stmtsp")]
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    name: String,
    #[serde(rename = "loc")]
    place: Place,
    direction: Option<String>,
    #[serde(default, rename = "dtypep")]
    data_type: String,
}

#[derive(Deserialize)]
struct Table {
    #[serde(default, rename = "typesp")]
    types: Vec<DataType>,
}

#[derive(Deserialize)]
struct DataType {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "addr")]
    address: String,
    #[serde(alias = "declRange")]
    range: Option<String>,
    #[serde(default, rename = "refDTypep")]
    element: String,
    #[serde(default, rename = "membersp")]
    members: Vec<DataType>,
}

/// A port as the user wrote it.
pub(super) struct DeclaredPort {
    pub name: String,
    pub line: u32,
    /// None for one that goes both ways.
    pub direction: Option<Direction>,
    /// None unless it is packed.
    pub width: Option<usize>,
}

impl Place {
    pub fn file<'a>(&self, files: &'a Files) -> &'a str {
        let letters = self.0.split(',').next().unwrap_or_default();
        files.files.get(letters).map_or("", |file| &file.filename)
    }

    pub fn line(&self) -> u32 {
        self.0.split([',', ':']).nth(1).and_then(|line| line.parse().ok()).unwrap_or(0)
    }
}

impl Unit {
    pub fn name(&self) -> String {
        decode(&self.safe_name)
    }

    pub fn is_module(&self) -> bool {
        self.kind == "MODULE"
    }
}

/// Verilator spells a character that C++ does not allow as `__0` and two hexadecimal digits.
fn decode(safe_name: &str) -> String {
    let mut parts = safe_name.split("__0");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |name, part| {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(code) => format!("{name}{}{}", char::from(code), &part[2..]),
            None => format!("{name}__0{part}"),
        }
    })
}

impl Tree {
    /// The modules and interfaces.
    pub fn units(&self) -> impl Iterator<Item = &Unit> {
        self.units.iter().filter(|unit| unit.kind != "PACKAGE")
    }

    pub fn ports(&self, module: &Unit) -> Vec<DeclaredPort> {
        let port = |item: &Item| {
            let direction = match item.direction.as_deref()? {
                "NONE" => return None,
                "INPUT" => Some(Direction::Input),
                "OUTPUT" => Some(Direction::Output),
                _ => None,
            };
            let (name, line) = (decode(&item.name), item.place.line());
            Some(DeclaredPort { name, line, direction, width: self.width_of(&item.data_type) })
        };
        module.items.iter().filter_map(port).collect()
    }

    fn width_of(&self, address: &str) -> Option<usize> {
        let mut types = self.tables.iter().flat_map(|table| &table.types);
        let found = types.find(|it| it.address == address)?;
        let count = || match &found.range {
            Some(range) => {
                let (left, right) = range.trim_matches(['[', ']']).split_once(':')?;
                Some(left.parse::<isize>().ok()?.abs_diff(right.parse().ok()?) + 1)
            }
            None => Some(1),
        };
        match &*found.kind {
            "BASICDTYPE" => count(),
            "PACKARRAYDTYPE" => Some(count()? * self.width_of(&found.element)?),
            "REFDTYPE" | "ENUMDTYPE" => self.width_of(&found.element),
            "STRUCTDTYPE" => found.members.iter().map(|it| self.width_of(&it.element)).sum(),
            _ => None,
        }
    }
}
