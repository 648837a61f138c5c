//! What the compiler tells a debugger.
//!
//! `nvcc -G` describes a file's variables in DWARF, as registers and memory of the PTX. A register of the
//! PTX has no one place in machine code. So for a debugger, each that holds a variable gets a copy in local
//! memory, which every instruction that writes the register keeps up to date.

mod entries;
mod scopes;
mod sections;
mod types;

use std::ops::Range;
use std::sync::Arc;

use heddle_isa::debug::{DebugInfo, Home, Routine, Scope, Type, Variable};
use heddle_isa::{Kernel, Opcode, abi};

use self::entries::Entries;
use self::scopes::{Scopes, Spot};
use self::sections::Sections;
use crate::data::Layout;
use crate::lower::Places;
use crate::ptx::{self, Item, Meaning, StateSpace, Unit};

/// A file's DWARF.
#[derive(Debug, Default)]
pub struct Dwarf {
    scopes: Vec<(Option<usize>, Scope<Spot>)>,
    types: Arc<[Type]>,
}

/// Where the backend has put a routine.
#[derive(Clone, Default)]
pub struct Placed {
    /// Empty if nothing calls it.
    pub pcs: Range<u32>,
    /// The address of its frame. None if that is on the stack.
    pub frame: Option<u32>,
}

impl Dwarf {
    /// DWARF that cannot be read describes nothing, and the kernels still run.
    pub fn read(unit: &Unit) -> Self {
        let sections = Sections::new(unit);
        let Ok(entries) = Entries::read(&sections) else { return Self::default() };
        let types = (0..entries.list.len()).map(|index| types::read(&entries, index)).collect();
        let scopes = Scopes { unit, sections: &sections, entries: &entries }.read();
        let dwarf = Self { scopes, types };
        if dwarf.has_variables() { dwarf } else { Self::default() }
    }

    pub fn has_variables(&self) -> bool {
        self.scopes.iter().any(|(_, scope)| !scope.variables.is_empty())
    }

    /// The names of a function's registers that hold variables.
    pub fn registers(&self, function: usize) -> impl Iterator<Item = &str> {
        let scopes = self.scopes.iter().filter(move |(owner, _)| *owner == Some(function));
        let homes = scopes.flat_map(|(_, scope)| &scope.variables).flat_map(|it| &it.homes);
        homes.filter_map(
            |(_, spot)| if let Spot::Register(name) = spot { Some(&**name) } else { None },
        )
    }
}

/// A kernel that has been compiled.
pub struct Compiled<'a> {
    pub unit: &'a Unit,
    pub layout: &'a Layout,
    pub kernel: &'a Kernel,
    pub places: &'a Places,
    /// By the number of the routine.
    pub placed: &'a [Placed],
}

impl Compiled<'_> {
    pub fn describe(&self, dwarf: &Dwarf) -> DebugInfo {
        let functions = || self.places.functions.iter().map(|&index| &self.unit.functions[index]);
        let owners = functions().map(Some).chain(std::iter::repeat(None));
        let routines = self.placed.iter().zip(owners).map(|(placed, function)| Routine {
            pcs: placed.pcs.clone(),
            name: function.map(|it| it.name.clone()),
            has_lines: function.is_some_and(|it| it.library.is_none()),
        });
        let is_here = |function: &usize| self.places.functions.contains(function);
        let scopes = dwarf.scopes.iter().filter(|(owner, _)| owner.as_ref().is_none_or(is_here));
        DebugInfo {
            routines: routines.filter(|it| !it.pcs.is_empty()).collect(),
            breaks: self.breaks(),
            scopes: scopes.map(|(owner, scope)| self.scope(*owner, scope)).collect(),
            types: dwarf.types.clone(),
        }
    }

    fn breaks(&self) -> Vec<u32> {
        let Kernel { code, locations, .. } = self.kernel;
        let is_break = |&pc: &u32| {
            code[pc as usize].opcode() == Some(Opcode::Fence)
                && self.places.breaks.contains(&locations[pc as usize].line)
        };
        (0..code.len() as u32).filter(is_break).collect()
    }

    fn scope(&self, owner: Option<usize>, scope: &Scope<Spot>) -> Scope {
        let variable = |&Variable { ref name, ty, is_parameter, ref homes }: &Variable<Spot>| {
            let home =
                |(lines, spot): &(Range<u32>, _)| Some((lines.clone(), self.home(owner, spot)?));
            Variable {
                name: name.clone(),
                ty,
                is_parameter,
                homes: homes.iter().filter_map(home).collect(),
            }
        };
        Scope {
            lines: scope.lines.clone(),
            function: scope.function.clone(),
            call: scope.call.clone(),
            variables: scope.variables.iter().map(variable).collect(),
        }
    }

    fn declaration(&self, owner: Option<usize>, name: &str) -> Option<(&ptx::Variable, u32)> {
        match (owner, self.unit.names.get(name)) {
            (Some(owner), _) => {
                match self.unit.look_up_in_body(&self.unit.functions[owner], name)? {
                    Meaning::Variable(variable, number) => Some((variable, number)),
                    _ => None,
                }
            }
            (None, Some(&Item::Variable(index))) => Some((&self.unit.variables[index], 0)),
            (None, _) => None,
        }
    }

    fn home(&self, owner: Option<usize>, spot: &Spot) -> Option<Home> {
        let ((variable, number), offset) = match spot {
            Spot::Value(bits) => return Some(Home::Value(*bits)),
            Spot::Register(name) => (self.declaration(owner, name)?, 0),
            Spot::Memory(name, offset) => (self.declaration(owner, name)?, *offset),
        };
        let within = |start: u32| start.checked_add(offset);
        if let Some(start) = self.places.in_frame(variable, number) {
            let routine = self.places.functions.iter().position(|&it| Some(it) == owner)?;
            return Some(match self.placed[routine].frame {
                Some(frame) => Home::Local(within(frame + start)?),
                None => Home::Stack(within(start)?),
            });
        }
        let own = || within(self.places.address(variable, number)?);
        let in_segment = || within(self.layout.offset(variable)?);
        match variable.space {
            StateSpace::Shared if variable.external => {
                within(self.kernel.shared_bytes).map(Home::Shared)
            }
            StateSpace::Shared => own().map(Home::Shared),
            StateSpace::Parameter => Some(Home::Constant(abi::LAUNCH_BANK, own()?)),
            StateSpace::Constant => Some(Home::Constant(abi::USER_BANK, in_segment()?)),
            StateSpace::Global => in_segment().map(Home::Global),
            _ => None,
        }
    }
}
