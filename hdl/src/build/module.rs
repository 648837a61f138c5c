//! Modules: hierarchy, ports, names, feedback, assertions and covers.

use std::panic::Location;

use super::bundle::matching_leaves;
use super::context::{Builder, DraftForward, TOP, require_identifier, with_builder};
use super::{Bit, Bits, Bundle, CallSite, LeafPath, misuse, require};
use crate::names::join;
use crate::netlist::{Check, CheckKind, Op};

/// A module instance being described, or a naming scope within one.
#[derive(Clone, Copy, Debug)]
pub struct Module {
    pub(super) builder: u32,
    pub(super) scope: usize,
}

/// A value that is used before the logic that drives it is described.
#[derive(Clone, Copy, Debug)]
pub struct Forward<T> {
    value: T,
}

impl Module {
    /// This module's draft, and `name` with the scope's prefix.
    pub(super) fn resolve(&self, name: &str) -> (usize, String) {
        with_builder(|builder| {
            builder.require_current(self.builder);
            let (draft, prefix) = &builder.scopes[self.scope];
            (*draft, join(prefix, name))
        })
    }

    /// A scope in the parent, named after this instance. The top module has none.
    pub(crate) fn outside(&self) -> Option<Module> {
        let (draft, prefix) = self.resolve("");
        with_builder(|builder| {
            let draft = &builder.drafts[draft];
            Some(builder.new_scope(draft.parent?.0, join(&draft.instance_name, &prefix)))
        })
    }

    pub(crate) fn require_top(&self, method: &str) {
        require!(self.resolve("").0 == TOP, "`{method}` is only for the top module");
    }

    /// `shape` with each leaf replaced by what `make` gives for the draft and the leaf's path.
    #[track_caller]
    pub(super) fn declare<T: Bundle>(
        &self,
        name: &str,
        shape: &T,
        make: impl Fn(&mut Builder, usize, &LeafPath, Bits) -> Bits,
    ) -> T {
        let _site = CallSite::enter();
        let (draft, name) = self.resolve(name);
        shape.map_leaves(&LeafPath::root(&name), &mut |path, leaf| {
            with_builder(|builder| make(builder, draft, path, leaf))
        })
    }

    /// A new instance, inside this module, of a module called `module_name`.
    #[track_caller]
    pub fn child(&self, module_name: &str, instance_name: &str) -> Module {
        let _site = CallSite::enter();
        let (draft, name) = self.resolve(instance_name);
        with_builder(|builder| {
            let name = builder.drafts[draft].scope_names.claim(&name);
            builder.new_module(module_name, &name, Some(draft))
        })
    }

    /// A scope in this same module, whose names all start with `name_`.
    #[track_caller]
    pub fn group(&self, name: &str) -> Module {
        let _site = CallSite::enter();
        let (draft, name) = self.resolve(name);
        require_identifier(&name);
        with_builder(|builder| {
            let name = builder.drafts[draft].scope_names.claim(&name);
            builder.new_scope(draft, name)
        })
    }

    /// Makes input ports driven by `outer`, a value of the parent, and returns the view from
    /// inside. On the top module `outer` only gives the shape.
    #[track_caller]
    pub fn input<T: Bundle>(&self, name: &str, outer: T) -> T {
        self.declare(name, &outer, |builder, draft, path, outer| {
            let name = path.to_string();
            claim_port(builder, draft, &name);
            if let Some((parent, _)) = builder.drafts[draft].parent {
                let connection = builder.node_in(parent, outer);
                builder.drafts[draft].connections.push(connection);
            }
            let port = Op::Input(builder.drafts[draft].inputs.len() as u32);
            let inner =
                Bits { labels: outer.labels, ..builder.add_in(draft, port, outer.width(), &[]) };
            let signal = builder.signal(draft, name, inner);
            builder.drafts[draft].inputs.push(signal);
            let note = builder.port_note(draft, path);
            builder.drafts[draft].source.inputs.push(note);
            inner
        })
    }

    /// Makes output ports driven by `inner`, and returns the view from the parent.
    #[track_caller]
    pub fn output<T: Bundle>(&self, name: &str, inner: T) -> T {
        self.declare(name, &inner, |builder, draft, path, inner| {
            let name = path.to_string();
            claim_port(builder, draft, &name);
            // A twin is handed the values of its original, which only give their shape.
            let is_twin = builder.drafts[draft].twin_of.is_some();
            let stand_in = is_twin.then(|| {
                builder.add_in(draft, Op::Constant(Default::default()), inner.width(), &[])
            });
            let signal = builder.signal(draft, name, stand_in.unwrap_or(inner));
            let port = builder.drafts[draft].outputs.len() as u32;
            builder.drafts[draft].outputs.push(signal);
            let note = builder.port_note(draft, path);
            builder.drafts[draft].source.outputs.push(note);
            builder.drafts[draft].parent.map_or(inner, |(parent, instance)| {
                builder.add_in(parent, Op::InstanceOutput { instance, port }, inner.width(), &[])
            })
        })
    }

    /// Gives a value a name that is worked out as the design is built, and returns it. Under
    /// `#[hardware]`, a `let` gives any other name.
    #[track_caller]
    pub fn wire<T: Bundle>(&self, name: &str, value: T) -> T {
        self.declare(name, &value, |builder, draft, path, leaf| {
            builder.name_wire(draft, path, leaf);
            leaf
        })
    }

    /// A named value of this shape that is driven later, exactly once.
    #[track_caller]
    pub fn forward<T: Bundle>(&self, name: &str, shape: T) -> Forward<T> {
        let value = self.declare(name, &shape, |builder, draft, path, shape| {
            let forwards = &mut builder.drafts[draft].forwards;
            let op = Op::Forward(forwards.len() as u32);
            forwards.push(DraftForward {
                name: path.to_string(),
                line: CallSite::line(),
                driver: None,
            });
            let value =
                Bits { labels: shape.labels, ..builder.add_in(draft, op, shape.width(), &[]) };
            builder.name_wire(draft, path, value);
            value
        });
        Forward { value }
    }

    /// States that `condition` holds at every clock edge outside reset.
    #[track_caller]
    pub fn assert(&self, name: &str, condition: Bit) {
        self.check(CheckKind::Assert, name, condition);
    }

    /// States that tests should make `condition` hold at some clock edge outside reset.
    #[track_caller]
    pub fn cover(&self, name: &str, condition: Bit) {
        self.check(CheckKind::Cover, name, condition);
    }

    #[track_caller]
    fn check(&self, kind: CheckKind, name: &str, condition: Bit) {
        let (_site, line) = (CallSite::enter(), Location::caller());
        let (draft, name) = self.resolve(name);
        require_identifier(&name);
        with_builder(|builder| {
            let condition = builder.node_in(draft, condition.require_bit("a condition"));
            let draft = &mut builder.drafts[draft];
            let name = draft.check_names.claim(&name);
            draft.checks.push(Check { kind, name, condition, line });
            draft.source.checks.push(builder.provenance.now());
        });
    }
}

fn claim_port(builder: &mut Builder, draft: usize, name: &str) {
    require!(name != "clk" && name != "reset", "the port `{name}` is implicit; use another name");
    let claimed = builder.drafts[draft].port_names.claim(name);
    require!(claimed == name, "`{}` already has a port `{name}`", builder.path(draft));
}

impl<T: Bundle> Forward<T> {
    /// The value that is, or will be, driven.
    pub fn value(&self) -> T {
        self.value.clone()
    }

    /// Two forwards that are driven together.
    pub(crate) fn and<U>(self, other: Forward<U>) -> Forward<(T, U)> {
        Forward { value: (self.value, other.value) }
    }

    /// Supplies the value.
    #[track_caller]
    pub fn drive(&self, value: T) {
        let _site = CallSite::enter();
        let drivers = matching_leaves("forward", &self.value, &value);
        for (leaf, driver) in self.value.leaves().into_iter().zip(drivers) {
            with_builder(|builder| {
                builder.require_current(leaf.builder);
                let driver = builder.node_in(leaf.draft(), driver);
                let draft = &mut builder.drafts[leaf.draft()];
                let Op::Forward(index) = draft.graph[leaf.node].op else {
                    unreachable!("the leaves of a forward are forward nodes")
                };
                let forward = &mut draft.forwards[index as usize];
                if let Some((_, first)) = forward.driver.replace((driver, CallSite::line())) {
                    let (name, file, line) = (&forward.name, first.file(), first.line());
                    misuse(format!("`{name}` is driven twice; the first time is at {file}:{line}"));
                }
            });
        }
    }
}
