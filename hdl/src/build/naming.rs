//! What the code that `#[hardware]` writes calls. Nothing else should.
//!
//! The attribute sees no types, so it offers every variable. Rust takes the first `name` that
//! applies as it dereferences [`Held`]: a bundle's, a [`Carrier`]'s, or one that does nothing.

use std::borrow::Borrow;
use std::ops::Deref;

use super::context::{Builder, CONSTANTS, with_builder};
use super::lets::{Leaf, Let};
use super::provenance::Position;
use super::{Bits, Bundle, CallSite, Forward, LeafPath, LeafVisitor, Module, Register};
use crate::Stream;
use crate::names::is_identifier;
pub use crate::netlist::Function;
use crate::netlist::{Scope, ScopeKind};

/// When it is dropped, the description is back where it was.
#[must_use]
pub struct Guard {
    builder: u32,
    earlier: Position,
}

impl Guard {
    fn new(advance: impl FnOnce(&mut Builder)) -> Self {
        with_builder(|builder| {
            let guard = Guard { builder: builder.id, earlier: builder.provenance.position };
            advance(builder);
            guard
        })
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        with_builder(|builder| {
            if builder.id == self.builder {
                builder.provenance.position = self.earlier;
            }
        });
    }
}

impl Function {
    /// A call of this function begins.
    #[track_caller]
    pub fn enter(&'static self) -> Guard {
        let call = ScopeKind::Call { function: self, line: CallSite::line(), makes_module: None };
        Guard::new(|builder| builder.provenance.enter(call))
    }
}

/// A statement with this doc comment begins.
pub fn remark(doc: &'static str) -> Guard {
    Guard::new(|builder| builder.provenance.enter(ScopeKind::Remark(doc)))
}

/// A variable.
pub struct Held<'a, T>(Carried<'a, T>);

/// A variable that is not a bundle.
pub struct Carried<'a, T>(&'a T);

/// A variable that holds no hardware.
pub struct Plain;

impl<'a, T> Held<'a, T> {
    /// Any variable.
    pub fn new(value: &'a T) -> Self {
        Held(Carried(value))
    }
}

impl<'a, T> Deref for Held<'a, T> {
    type Target = Carried<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> Deref for Carried<'_, T> {
    type Target = Plain;

    fn deref(&self) -> &Plain {
        &Plain
    }
}

impl<T: Bundle> Held<'_, T> {
    /// Names the leaves.
    #[track_caller]
    pub fn name(&self, variable: &'static str, function: &'static Function) {
        record(variable, function, &|path, visit| _ = self.0.0.map_leaves(path, visit));
    }
}

impl<T: Borrow<Module>> Held<'_, T> {
    /// Makes names start as those of this module or group do.
    pub fn enter(&self) -> Guard {
        let module: &Module = self.0.0.borrow();
        Guard::new(|builder| {
            builder.provenance.position.module =
                (module.builder == builder.id).then_some(module.scope);
        })
    }
}

impl<T: Carrier> Carried<'_, T> {
    /// Names the signals that it carries.
    #[track_caller]
    pub fn name(&self, variable: &'static str, function: &'static Function) {
        record(variable, function, &|path, visit| self.0.visit(path, visit));
    }
}

impl Plain {
    /// Does nothing.
    pub fn name(&self, _: &str, _: &Function) {}

    /// Changes nothing.
    pub fn enter(&self) -> Guard {
        Guard::new(|_| {})
    }
}

/// Something that is not a bundle, but has signals.
#[diagnostic::on_unimplemented(
    note = "under `#[hardware]`, a `let` whose type Rust only learns later must be given its type"
)]
pub trait Carrier {
    /// Shows each of them to `visit`.
    fn visit(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>);
}

impl<T: Bundle> Carrier for &T {
    fn visit(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) {
        T::map_leaves(self, path, visit);
    }
}

impl<T: Bundle> Carrier for &[T] {
    fn visit(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) {
        self.to_vec().map_leaves(path, visit);
    }
}

impl<T: Bundle> Carrier for Register<T> {
    fn visit(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) {
        self.value().map_leaves(path, visit);
    }
}

impl<T: Bundle> Carrier for Forward<T> {
    fn visit(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) {
        self.value().map_leaves(path, visit);
    }
}

impl<T: Bundle> Carrier for Stream<T> {
    fn visit(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) {
        visit(&path.field("valid"), self.valid);
        visit(&path.field("ready"), self.ready());
        self.payload.map_leaves(path, visit);
    }
}

impl<T: Carrier> Carrier for Option<T> {
    fn visit(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) {
        self.iter().for_each(|item| item.visit(path, visit));
    }
}

impl<T: Carrier> Carrier for Vec<T> {
    fn visit(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) {
        visit_items(self, path, visit);
    }
}

impl<T: Carrier, const N: usize> Carrier for [T; N] {
    fn visit(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) {
        visit_items(self, path, visit);
    }
}

fn visit_items(items: &[impl Carrier], path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) {
    items.iter().enumerate().for_each(|(index, item)| item.visit(&path.index(index), visit));
}

/// Tells each module which of its nodes the variable holds. A constant belongs to no module.
#[track_caller]
fn record(
    variable: &'static str,
    function: &'static Function,
    walk: &dyn Fn(&LeafPath<'_>, &mut LeafVisitor<'_>),
) {
    let _site = CallSite::enter();
    let mut leaves: Vec<(Leaf, Bits)> = Vec::new();
    walk(&LeafPath::root(""), &mut |path, leaf| {
        if leaf.draft() != CONSTANTS {
            let mut suffix = String::new();
            path.write_suffix(&mut suffix);
            let (node, labels, is_in_tuple) = (leaf.node, leaf.labels, path.is_in_tuple());
            leaves.push((Leaf { suffix, is_in_tuple, node, labels }, leaf));
        }
        leaf
    });
    with_builder(|builder| {
        // Rust allows more letters in a name than Verilog does.
        leaves.retain(|(leaf, bits)| bits.builder == builder.id && leaf.suffix.is_ascii());
        if leaves.is_empty() || !is_identifier(variable) {
            return;
        }
        let origin = builder.provenance.now();
        // A closure runs within the call of whatever it was passed to.
        let is_own = |(_, kind): &(_, ScopeKind)| matches!(kind, ScopeKind::Call { function: it, .. } if std::ptr::eq(*it, function));
        let call = Scope::chain(&builder.provenance.scopes, origin.scope).find(is_own);
        let (call, module) = (call.map(|(id, _)| id), builder.provenance.position.module);
        for (leaf, bits) in leaves {
            let lets = &mut builder.drafts[bits.draft()].lets;
            if lets.last().is_none_or(|last| last.origin.time != origin.time) {
                let module = module.filter(|&it| builder.scopes[it].0 == bits.draft());
                lets.push(Let { variable, function, call, module, origin, leaves: Vec::new() });
            }
            lets.last_mut().expect("there is one for this variable").leaves.push(leaf);
        }
    });
}
