//! Gives the names in a file's debugging sections values, as a linker would.
//!
//! PTX has no addresses. So a name of code or data becomes its number, in the upper half of an address.

use std::collections::HashMap;

use crate::ptx::{Binding, Unit};

pub struct Sections<'a> {
    bytes: HashMap<&'a str, Vec<u8>>,
    /// Name 1 comes first, since address 0 ends a list.
    names: Vec<&'a str>,
    /// Each label's function, and the line of the statement after it.
    labels: HashMap<&'a str, (usize, u32)>,
}

impl<'a> Sections<'a> {
    pub fn new(unit: &'a Unit) -> Self {
        let sections = || unit.sections.iter();
        let own_labels = sections().flat_map(|(_, it)| &it.labels).map(|(name, at)| (name, *at));
        let offsets: HashMap<_, _> =
            sections().map(|(name, _)| (name, 0)).chain(own_labels).collect();
        let (mut bytes, mut names) = (HashMap::new(), Vec::new());
        for (title, section) in sections() {
            let mut linked = section.bytes.clone();
            for &(ref name, at, size) in &section.names {
                let Some(place) = linked.get_mut(at..at + size) else { continue };
                let mut addend = [0; 8];
                addend[..size].copy_from_slice(place);
                let value = offsets.get(name).map(|&offset| offset as u64).unwrap_or_else(|| {
                    names.push(name.as_str());
                    (names.len() as u64) << 32
                });
                let sum = value.wrapping_add(u64::from_le_bytes(addend));
                place.copy_from_slice(&sum.to_le_bytes()[..size]);
            }
            bytes.insert(title.as_str(), linked);
        }
        Self { bytes, names, labels: labels(unit) }
    }

    pub fn bytes(&self, title: &str) -> &[u8] {
        self.bytes.get(title).map_or(&[], Vec::as_slice)
    }

    /// The name that an address was made from, and what was added to it.
    pub fn name(&self, address: u64) -> Option<(&'a str, u32)> {
        Some((self.names.get(((address >> 32) as usize).checked_sub(1)?)?, address as u32))
    }

    /// The function and the line, if the address is a label's.
    pub fn code(&self, address: u64) -> Option<(usize, u32)> {
        self.labels.get(self.name(address)?.0).copied()
    }
}

fn labels(unit: &Unit) -> HashMap<&str, (usize, u32)> {
    let mut labels = HashMap::new();
    for (index, function) in unit.functions.iter().enumerate() {
        let end = function.statements.last().map_or(0, |last| last.position.line + 1);
        for (name, binding) in function.scopes.iter().flat_map(|scope| &scope.names) {
            let line = match *binding {
                // What runs before the first statement has the line of the function's name.
                Binding::Label(0) => function.position.line,
                Binding::Label(at) => {
                    function.statements.get(at).map_or(end, |it| it.position.line)
                }
                _ => continue,
            };
            labels.insert(name.as_str(), (index, line));
        }
    }
    labels
}
