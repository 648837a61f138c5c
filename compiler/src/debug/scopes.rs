//! The scopes and variables that DWARF describes, in the terms of the PTX.

use std::ops::Range;

use gimli::{
    AttributeValue, DebugLoc, DebugLocLists, LittleEndian, LocationLists, LocationListsOffset,
    RawLocListEntry, Reader, constants as dw,
};
use heddle_isa::debug::{Scope, Variable};

use super::entries::{Bytes, Entries};
use super::sections::Sections;
use super::types;
use crate::ptx::Unit;

const EVERYWHERE: Range<u32> = 0..u32::MAX;

/// Where the PTX keeps a variable.
#[derive(Clone, Debug)]
pub enum Spot {
    Register(String),
    /// So many bytes into the variable with this name.
    Memory(String, u32),
    Value(u64),
}

pub struct Scopes<'a> {
    pub unit: &'a Unit,
    pub sections: &'a Sections<'a>,
    pub entries: &'a Entries<'a>,
}

impl Scopes<'_> {
    /// Each scope, with the function of the PTX that holds it. The first is the file's.
    pub fn read(&self) -> Vec<(Option<usize>, Scope<Spot>)> {
        let list = &self.entries.list;
        let is_file = |&index: &usize| {
            matches!(list[index].tag, dw::DW_TAG_compile_unit | dw::DW_TAG_namespace)
        };
        let variables = (0..list.len()).filter(is_file).flat_map(|it| self.variables(it)).collect();
        let file = Scope { lines: EVERYWHERE, function: None, call: None, variables };
        [(None, file)].into_iter().chain((0..list.len()).filter_map(|it| self.scope(it))).collect()
    }

    fn scope(&self, index: usize) -> Option<(Option<usize>, Scope<Spot>)> {
        let entries = self.entries;
        let function = match entries.list[index].tag {
            dw::DW_TAG_subprogram | dw::DW_TAG_inlined_subroutine => Some(entries.name(index)?),
            dw::DW_TAG_lexical_block => None,
            _ => return None,
        };
        // Braces that give no lines of their own have those of what encloses them.
        let outer = |&it: &usize| entries.list[it].parent.filter(|_| function.is_none());
        let (owner, lines) = std::iter::successors(Some(index), outer)
            .take(crate::limits::NESTING)
            .find_map(|it| self.extent(it))?;
        let file =
            entries.number(index, dw::DW_AT_call_file).and_then(|it| self.unit.files.get(&it));
        let call = file.cloned().zip(entries.number(index, dw::DW_AT_call_line));
        let variables = self.variables(index).collect();
        Some((Some(owner), Scope { lines, function, call, variables }))
    }

    fn extent(&self, index: usize) -> Option<(usize, Range<u32>)> {
        let [low, high] =
            [dw::DW_AT_low_pc, dw::DW_AT_high_pc].map(|it| self.entries.own(index, it));
        let (AttributeValue::Addr(low), AttributeValue::Addr(high)) = (low?, high?) else {
            return None;
        };
        self.lines(low, high)
    }

    fn lines(&self, low: u64, high: u64) -> Option<(usize, Range<u32>)> {
        let ((function, start), (_, end)) = (self.sections.code(low)?, self.sections.code(high)?);
        Some((function, start..end))
    }

    fn variables(&self, index: usize) -> impl Iterator<Item = Variable<Spot>> {
        let entries = self.entries;
        let declared = entries.children(index, &[dw::DW_TAG_variable, dw::DW_TAG_formal_parameter]);
        declared.filter_map(move |index| {
            Some(Variable {
                name: entries.name(index)?,
                ty: types::of(entries, index),
                is_parameter: entries.list[index].tag == dw::DW_TAG_formal_parameter,
                homes: self.spots(index).unwrap_or_default(),
            })
        })
    }

    fn spots(&self, index: usize) -> Option<Vec<(Range<u32>, Spot)>> {
        let Some(location) = self.entries.own(index, dw::DW_AT_location) else {
            let bits = self.entries.bits(index, dw::DW_AT_const_value)?;
            return Some(vec![(EVERYWHERE, Spot::Value(bits))]);
        };
        if let Some(expression) = location.exprloc_value() {
            return Some(vec![(EVERYWHERE, self.spot(expression.0)?)]);
        }
        let offset = location.offset_value().or(location.udata_value().map(|it| it as usize))?;
        let lists = LocationLists::new(
            DebugLoc::new(self.sections.bytes("debug_loc"), LittleEndian),
            DebugLocLists::new(&[], LittleEndian),
        );
        let encoding = self.entries.list[index].encoding;
        let mut list = lists.raw_locations(LocationListsOffset(offset), encoding).ok()?;
        let spot = |entry| match entry {
            RawLocListEntry::AddressOrOffsetPair { begin, end, data } => {
                Some((self.lines(begin, end)?.1, self.spot(data.0)?))
            }
            _ => None,
        };
        Some(std::iter::from_fn(|| list.next().ok()?).filter_map(spot).collect())
    }

    /// NVIDIA's number for a register is its name, with the first letter in the highest byte.
    fn spot(&self, mut expression: Bytes) -> Option<Spot> {
        let spot = match gimli::DwOp(expression.read_u8().ok()?) {
            dw::DW_OP_regx => {
                let letters = expression.read_uleb128().ok()?.to_be_bytes();
                Spot::Register(str::from_utf8(&letters).ok()?.trim_start_matches('\0').to_owned())
            }
            dw::DW_OP_addr => {
                let (name, mut offset) = self.sections.name(expression.read_u64().ok()?)?;
                if expression.first() == Some(&dw::DW_OP_plus_uconst.0) {
                    expression.skip(1).ok()?;
                    offset = offset.checked_add(expression.read_uleb128_u32().ok()?)?;
                }
                Spot::Memory(name.to_owned(), offset)
            }
            _ => return None,
        };
        expression.is_empty().then_some(spot)
    }
}
