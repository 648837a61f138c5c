//! Gives every value a register or a predicate.
//!
//! Predicates go first, since one that does not fit is kept in a register. For each class,
//! assignment and spilling take turns until everything has a place.

mod assign;
mod pins;
mod spill;
mod survey;
mod vectors;

use heddle_isa::{Predicate, SourceError};
pub use pins::RETURN_ADDRESS;

use crate::ir::{Class, Footprint, Function, Operand, Ranges, Value};

/// How many registers there are.
#[derive(Clone, Copy)]
pub struct Budget {
    pub most: u32,
    /// Registers past this many are used only to avoid a spill.
    pub preferred: u32,
    /// How many of the first are not for values.
    pub reserved: u32,
}

impl Budget {
    /// How many live words leave room to align vectors and to choose banks.
    pub fn comfortable(self) -> u32 {
        self.preferred.saturating_sub(2 + self.reserved)
    }
}

pub struct Allocation {
    /// The register or predicate of each value.
    places: Vec<u8>,
    pub registers: u32,
    pub predicates: u32,
    pub spill_bytes: u32,
}

impl Allocation {
    pub fn place(&self, value: Value) -> u8 {
        self.places[value.index()]
    }
}

/// Spilled words go in local memory from `base + offset` on. The blocks must be arranged.
pub fn allocate(
    function: &mut Function,
    budget: Budget,
    (base, offset): (Operand, u32),
    callees: &[Footprint],
) -> Result<Allocation, SourceError> {
    let mut spiller = spill::Spiller::new(base, offset);
    let pins = pins::pin(function, callees, &mut spiller);
    let mut places = Vec::new();
    let mut used = [1, 0];
    let most = Predicate::COUNT as u32;
    let predicates = Budget { most, preferred: most, reserved: 0 };
    for (class, budget) in [(Class::Flag, predicates), (Class::Word, budget)] {
        let assigned = loop {
            let vectors = match class {
                Class::Word => vectors::gather(function, &mut spiller),
                Class::Flag => Vec::new(),
            };
            let ranges = Ranges::new(function)?;
            let survey = survey::Survey::new(function, class, &ranges, &spiller);
            match assign::assign(&survey, &ranges, &vectors, &pins, budget) {
                Ok(assigned) => break assigned,
                Err(evicted) => spiller.spill(function, &evicted, &ranges)?,
            }
        };
        places.resize(assigned.len(), 0);
        for (place, assigned) in places.iter_mut().zip(assigned) {
            *place = assigned.unwrap_or(*place);
            let end = assigned.map_or(0, |place| u32::from(place) + 1);
            used[class as usize] = used[class as usize].max(end);
        }
    }
    let [registers, predicates] = used;
    Ok(Allocation { places, registers, predicates, spill_bytes: spiller.bytes() })
}
