//! The functions that CUDA's driver supplies to kernels: `vprintf`, `__assertfail`, `malloc` and `free`; Numba's
//! barrier for a grid; and the intrinsics of Heddle's custom instructions.
//!
//! They are PTX, and run on the GPU like the rest of a kernel. [`heddle_isa::abi::area`] describes
//! what they share with the host.
//!
//! A call of one is like a single instruction: no other thread of the warp runs until it returns. So
//! the threads that call together can share a lock, and the warp is no more divided after the call
//! than before. For that, a library's functions are never inlined into the user's, and their loops
//! yield only to other warps.

use heddle_isa::SourceError;

use crate::ptx::{self, Item, Library, Position, Unit};

/// Each may use those after it. A thread may call `malloc` again and again until another calls `free`.
const LIBRARIES: [(&str, Option<Library>); 5] = [
    (include_str!("assert.ptx"), Some(Library { polls: false })),
    (include_str!("output.ptx"), Some(Library { polls: false })),
    (include_str!("heap.ptx"), Some(Library { polls: true })),
    (include_str!("custom.ptx"), None),
    (include_str!("grid.ptx"), None),
];
/// A variable is known by its position, so each library's lines are numbered past those of any file.
const LINES_APART: u32 = 1 << 28;

/// Adds each library that has a function which the file only declares.
pub fn link(unit: &mut Unit) -> Result<(), SourceError> {
    if unit.functions.iter().all(|function| function.is_defined) {
        return Ok(());
    }
    for (number, (text, traits)) in (1..).zip(LIBRARIES) {
        let library = ptx::parse_from_line(text, number * LINES_APART)?;
        let Some(first) = library.functions.iter().find_map(|it| declaration(unit, it)) else {
            continue;
        };
        for variable in library.variables {
            unit.add_variable(variable)?;
        }
        for mut function in library.functions {
            // Messages and profiles then point at the declaration in the user's file.
            let position = match declaration(unit, &function) {
                Some(position) => position,
                None if unit.names.contains_key(&function.name) => continue,
                None => first,
            };
            (function.position, function.library) = (position, traits);
            function.statements.iter_mut().for_each(|statement| statement.position = position);
            unit.add_function(function)?;
        }
    }
    Ok(())
}

/// Where the file declares this function, if it does so without a body.
fn declaration(unit: &Unit, function: &ptx::Function) -> Option<Position> {
    let &Item::Function(index) = unit.names.get(&function.name)? else { return None };
    let declared = &unit.functions[index];
    (!declared.is_defined && declared.signature.matches(&function.signature))
        .then_some(declared.position)
}
