//! The calling convention: which registers a call passes its words in, and which it may change.
//!
//! A callee saves nothing. It is compiled first and takes the lowest registers, so its caller keeps
//! above them what must outlive the call, and spills what does not fit there.

use heddle_isa::Register;

use super::spill::Spiller;
use crate::ir::{Class, Footprint, Function, Link, Operand, Operation, Value};

/// The arguments follow it, and so do the results.
pub const RETURN_ADDRESS: Register = Register(1);

#[derive(Clone, Copy)]
pub enum Place {
    At(usize),
    /// The value stands for what a callee leaves in this many places.
    Below(u32),
}

/// A value whose place is fixed.
pub struct Pin {
    pub value: Value,
    pub place: Place,
}

/// Makes each call, entry and return pass brief values, which are copies of what it passed.
pub fn pin(function: &mut Function, callees: &[Footprint], spiller: &mut Spiller) -> Vec<Pin> {
    let mut is_read = vec![false; function.values.count()];
    function.operations().flat_map(Operation::uses).for_each(|v| is_read[v.index()] = true);

    let (mut pins, values) = (Vec::new(), &mut function.values);
    for block in &mut function.blocks {
        for mut operation in std::mem::take(&mut block.operations) {
            let Some(link) = operation.link else {
                block.operations.push(operation);
                continue;
            };
            let mut pinned = |class, place| {
                let value = spiller.make_brief(values.create(class));
                pins.push(Pin { value, place });
                value
            };
            let first = usize::from(RETURN_ADDRESS.0) + usize::from(matches!(link, Link::Call(_)));
            let (mut before, mut after) = (Vec::new(), Vec::new());
            for (source, place) in operation.sources.iter_mut().zip(first..) {
                let value = pinned(Class::Word, Place::At(place));
                before.push((value, std::mem::replace(source, value.into())));
            }
            for (result, place) in operation.results.iter_mut().zip(first..) {
                let original = std::mem::replace(result, pinned(Class::Word, Place::At(place)));
                after.extend(
                    is_read[original.index()].then_some((original, Operand::from(*result))),
                );
            }
            if let Link::Call(routine) = link {
                let Footprint { registers, predicates, .. } = callees[routine];
                operation.results.push(pinned(Class::Word, Place::Below(registers)));
                operation.flag = Some(pinned(Class::Flag, Place::Below(predicates)));
            }
            let location = operation.location;
            let copy = |(target, source)| values.copy(target, source, location);
            block.operations.extend(before.into_iter().map(copy));
            block.operations.push(operation);
            block.operations.extend(after.into_iter().map(copy));
        }
    }
    pins
}
