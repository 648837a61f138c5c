//! Lays out a module's global and constant variables, and works out their initial bytes.

use std::collections::HashMap;

use heddle_isa::{
    ConstantAddress, Data, Relocation, Segment, SegmentKind, SourceError, Symbol, abi,
};

use crate::limits;
use crate::ptx::{Expression, Item, Kind, Position, StateSpace, Unit, Variable};

/// What the loader aligns a segment to.
const SEGMENT_ALIGNMENT: u64 = 256;

/// The variables, and where each lies.
#[derive(Debug, Default)]
pub struct Layout {
    pub data: Data,
    /// By the line and column of the declaration, since functions may each declare one name.
    offsets: HashMap<(u32, u32), u32>,
}

/// The address in the constant space of a byte of the module's constants.
pub fn constant_address(offset: u32) -> u32 {
    ConstantAddress { bank: abi::USER_BANK, offset: 0 }.flat() + offset
}

fn segment_kind(variable: &Variable) -> Option<SegmentKind> {
    match variable.space {
        _ if variable.external || variable.ty.kind == Kind::Opaque => None,
        StateSpace::Global => Some(SegmentKind::Global),
        StateSpace::Constant => Some(SegmentKind::Constant),
        _ => None,
    }
}

impl Layout {
    pub fn new(unit: &Unit) -> Result<Self, SourceError> {
        let mut variables: Vec<_> = unit
            .all_variables()
            .filter_map(|variable| Some((variable, segment_kind(variable)?)))
            .collect();
        // Those that start as zeros come last, where they take no room in an image.
        variables.sort_by_key(|(each, _)| (each.initial.is_empty(), key(each.position)));

        let mut layout = Self::default();
        for &(variable, kind) in &variables {
            let symbol = layout.place(variable, kind)?;
            // A function's own variables are hidden from the host, and their names may repeat.
            if let Some(&Item::Variable(index)) = unit.names.get(&variable.name)
                && unit.variables[index].position == variable.position
            {
                layout.segment(kind).symbols.push(symbol);
            }
        }
        for &(variable, kind) in &variables {
            layout.initialise(unit, variable, kind)?;
        }
        Ok(layout)
    }

    /// Bytes from the start of its segment, unless the variable is in neither.
    pub fn offset(&self, variable: &Variable) -> Option<u32> {
        self.offsets.get(&key(variable.position)).copied()
    }

    fn segment(&mut self, kind: SegmentKind) -> &mut Segment {
        match kind {
            SegmentKind::Global => &mut self.data.global,
            SegmentKind::Constant => &mut self.data.constant,
        }
    }

    fn place(&mut self, variable: &Variable, kind: SegmentKind) -> Result<Symbol, SourceError> {
        let name = &variable.name;
        let (limit, what) = match kind {
            SegmentKind::Constant => (abi::BANK_BYTES as u64, "constant"),
            SegmentKind::Global if variable.initial.is_empty() => {
                (limits::VARIABLE_BYTES, "global")
            }
            SegmentKind::Global => (limits::INITIALISED_BYTES, "initialised global"),
        };
        if variable.alignment > SEGMENT_ALIGNMENT {
            let message = format!("`{name}` cannot be aligned to more than {SEGMENT_ALIGNMENT}");
            return Err(variable.position.error(message));
        }
        let segment = self.segment(kind);
        let offset = u64::from(segment.size).next_multiple_of(variable.alignment);
        if offset + variable.bytes > limit {
            let message = format!("`{name}` takes the {what} variables past {limit} bytes");
            return Err(variable.position.error(message));
        }
        let (offset, size) = (offset as u32, variable.bytes as u32);
        segment.size = offset + size;
        self.offsets.insert(key(variable.position), offset);
        Ok(Symbol { name: name.clone(), offset, size })
    }

    fn initialise(
        &mut self,
        unit: &Unit,
        variable: &Variable,
        kind: SegmentKind,
    ) -> Result<(), SourceError> {
        let size = variable.ty.bytes() as usize;
        let start = self.offsets[&key(variable.position)] as usize;
        for (index, value) in &variable.initial {
            let (bits, target) = self
                .evaluate(unit, variable, value)
                .filter(|_| (index + 1) * size as u64 <= variable.bytes)
                .ok_or_else(|| {
                    variable.position.error(format!(
                        "value {} of `{}` is neither a number of its type nor the address of \
                         something defined in this file",
                        index + 1,
                        variable.name
                    ))
                })?;
            let offset = start + *index as usize * size;
            let segment = self.segment(kind);
            segment.initial.resize(segment.initial.len().max(offset + size), 0);
            segment.initial[offset..][..size]
                .copy_from_slice(&u128::from(bits).to_le_bytes()[..size]);
            if let Some(target) = target {
                if offset as u64 + 8 > start as u64 + variable.bytes {
                    return Err(variable.position.error("an address needs 8 bytes"));
                }
                segment.initial.resize(segment.initial.len().max(offset + 8), 0);
                segment.relocations.push(Relocation { offset: offset as u32, target });
            }
        }
        Ok(())
    }

    /// The bits of an initial value, and the segment whose address the loader adds to them.
    fn evaluate(
        &self,
        unit: &Unit,
        variable: &Variable,
        value: &Expression,
    ) -> Option<(u64, Option<SegmentKind>)> {
        match value {
            Expression::Byte { index, of } => {
                let (bits, target) = self.address(unit, of)?;
                Some((bits >> (8 * index) & 0xff, target.filter(|_| *index == 0)))
            }
            Expression::Name { .. } | Expression::Generic { .. } => self
                .address(unit, value)
                .filter(|(_, target)| target.is_none() || variable.ty.bits == 64),
            _ => Some((value.literal(variable.ty)?, None)),
        }
    }

    fn address(&self, unit: &Unit, pointer: &Expression) -> Option<(u64, Option<SegmentKind>)> {
        let (name, offset, generic) = match pointer {
            Expression::Name { name, selector: None, offset } => (name, *offset, false),
            Expression::Generic { name, offset } => (name, *offset, true),
            _ => return None,
        };
        let (start, target) = match *unit.names.get(name)? {
            // A pointer to a function is its number, from 1 so that none is null.
            Item::Function(index) => (index as u32 + 1, None),
            Item::Variable(index) => {
                let variable = &unit.variables[index];
                match (self.offset(variable)?, segment_kind(variable)?) {
                    (start, SegmentKind::Constant) if !generic => (constant_address(start), None),
                    (start, kind) => (start, Some(kind)),
                }
            }
        };
        Some((u64::from(start).wrapping_add_signed(offset), target))
    }
}

fn key(position: Position) -> (u32, u32) {
    (position.line, position.column)
}
