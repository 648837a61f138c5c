//! Registers, on the design's one clock and synchronous reset.

use super::bundle::matching_leaves;
use super::context::{DraftRegister, TOP, with_builder};
use super::{Bit, Bits, Bundle, CallSite, Module, require};
use crate::netlist::Op;

/// Flip-flops that hold a `T`. It must be loaded somewhere.
#[derive(Clone, Copy, Debug)]
pub struct Register<T> {
    value: T,
}

impl Module {
    /// A register of `width` bits that resets to `reset`.
    #[track_caller]
    pub fn register(&self, name: &str, width: usize, reset: u64) -> Register<Bits> {
        self.register_of(name, Bits::constant(width, reset))
    }

    /// A register that resets to `reset`, a bundle of constants.
    #[track_caller]
    pub fn register_of<T: Bundle>(&self, name: &str, reset: T) -> Register<T> {
        self.new_register(name, &reset, true)
    }

    /// A register that reset leaves alone, for data that is written before it is used.
    #[track_caller]
    pub fn unreset_register<T: Bundle>(&self, name: &str, shape: T) -> Register<T> {
        self.new_register(name, &shape, false)
    }

    /// `value` one cycle later; zero after reset.
    #[track_caller]
    pub fn delay<T: Bundle>(&self, name: &str, value: T) -> T {
        let register = self.register_of(name, value.zeroed());
        register.load(value);
        register.value
    }

    /// `value` as it was at the last edge with `enable` set. It is not reset.
    #[track_caller]
    pub fn capture<T: Bundle>(&self, name: &str, enable: Bit, value: T) -> T {
        let register = self.new_register(name, &value, false);
        register.load_when(enable, value);
        register.value
    }

    /// Lets the design reset itself. In the cycle after `wanted`, the register `name` is high and acts as
    /// `reset` does. Only the top module may ask for this, once.
    #[track_caller]
    pub fn reset_after(&self, name: &str, wanted: Bit) {
        let _site = CallSite::enter();
        self.require_top("reset_after");
        self.delay(name, wanted.require_bit("a reset"));
        with_builder(|builder| {
            let top = &mut builder.drafts[TOP];
            let earlier = top.self_reset.replace(top.registers.len() - 1);
            require!(earlier.is_none(), "a design can have only one `reset_after`");
        });
    }

    #[track_caller]
    fn new_register<T: Bundle>(&self, name: &str, shape: &T, is_reset: bool) -> Register<T> {
        let value = self.declare(name, shape, |builder, draft, path, shape| {
            let name = path.to_string();
            let reset = is_reset.then(|| {
                builder.require_current(shape.builder);
                builder.drafts[shape.draft()].graph[shape.node].constant().cloned()
            });
            require!(reset != Some(None), "the reset value of `{name}` is not a constant");
            let op = Op::Register(builder.drafts[draft].registers.len() as u32);
            let value =
                Bits { labels: shape.labels, ..builder.add_in(draft, op, shape.width(), &[]) };
            builder.name_wire(draft, path, value);
            builder.drafts[draft].source.registers.push(builder.provenance.now());
            builder.drafts[draft].registers.push(DraftRegister {
                name,
                line: CallSite::line(),
                value: value.node,
                reset: reset.flatten(),
                load: None,
            });
            value
        });
        Register { value }
    }
}

impl<T: Bundle> Register<T> {
    /// What the register holds in this cycle.
    pub fn value(&self) -> T {
        self.value.clone()
    }

    /// Loads `next` at every edge, unless a later `load_when` is enabled.
    #[track_caller]
    pub fn load(&self, next: T) {
        self.load_when(true.into(), next);
    }

    /// Loads `next` at edges where `enable` is set. Of several enabled loads, the last one wins.
    #[track_caller]
    pub fn load_when(&self, enable: Bit, next: T) {
        let _site = CallSite::enter();
        let enable = enable.require_bit("an enable");
        let next = matching_leaves("register", &self.value, &next);
        for (leaf, next) in self.value.leaves().into_iter().zip(next) {
            with_builder(|builder| {
                builder.require_current(leaf.builder);
                let enable = builder.node_in(leaf.draft(), enable);
                let next = builder.node_in(leaf.draft(), next);
                let draft = &mut builder.drafts[leaf.draft()];
                let Op::Register(index) = draft.graph[leaf.node].op else {
                    unreachable!("the leaves of a register are register nodes")
                };
                let load = &mut draft.registers[index as usize].load;
                *load = Some(load.map_or((enable, next), |(earlier_enable, earlier)| {
                    let either = draft.graph.binary(Op::Or, earlier_enable, enable);
                    (either, draft.graph.select(enable, next, earlier))
                }));
                let now = builder.provenance.now();
                draft.origins.resize(draft.graph.len(), now);
                draft.source.registers[index as usize] = now;
            });
        }
    }
}
