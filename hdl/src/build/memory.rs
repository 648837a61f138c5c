//! Memories, in the shapes that FPGAs have: one write port, and clocked or asynchronous reads.

use super::bits::require_width;
use super::bundle::matching_leaves;
use super::context::{require_identifier, with_builder};
use super::{Bit, Bits, Bundle, CallSite, Module, require};
use crate::netlist::{self, Collision, NodeId, Op, ReadPort, WritePort, index_width};

/// The deepest memory that can be read asynchronously, from LUT RAM.
pub const MAX_ASYNC_DEPTH: usize = 64;

/// The most bits in one memory (128 MiB).
const MAX_BITS: usize = 1 << 30;

/// An array of words, which reset leaves alone.
///
/// A write past the last word fails an assertion. A read there gives zero in simulation and
/// anything in hardware, so the design must not use it.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    module: Module,
    index: usize,
    depth: usize,
    width: usize,
}

/// A small memory of bundles, read asynchronously.
#[derive(Clone, Debug)]
pub struct Table<T> {
    /// Absent if the shape has no bits.
    memory: Option<Memory>,
    shape: T,
}

impl Module {
    /// A memory of `depth` words of `width` bits.
    #[track_caller]
    pub fn memory(&self, name: &str, depth: usize, width: usize, collision: Collision) -> Memory {
        let _site = CallSite::enter();
        let (draft, name) = self.resolve(name);
        require_identifier(&name);
        require_width(width);
        let deepest = MAX_BITS / width.max(8);
        require!(
            (1..=deepest).contains(&depth),
            "`{name}` can have 1 to {deepest} words, not {depth}"
        );
        with_builder(|builder| {
            let draft = &mut builder.drafts[draft];
            let memory = netlist::Memory {
                name: draft.scope_names.claim(&name),
                depth,
                width,
                collision,
                contents: None,
                write: None,
                clocked_reads: Vec::new(),
            };
            draft.memories.push((memory, CallSite::line()));
            draft.source.memories.push([builder.provenance.now(); 2]);
            Memory { module: *self, index: draft.memories.len() - 1, depth, width }
        })
    }

    /// A table of `depth` entries, at most [`MAX_ASYNC_DEPTH`], of this shape.
    #[track_caller]
    pub fn table<T: Bundle>(&self, name: &str, depth: usize, shape: T) -> Table<T> {
        let _site = CallSite::enter();
        let width = shape.bit_count();
        Table {
            memory: (width > 0).then(|| self.memory(name, depth, width, Collision::Old)),
            shape,
        }
    }
}

impl Memory {
    fn draft(&self) -> usize {
        self.module.resolve("").0
    }

    fn edit<const N: usize, R>(
        &self,
        signals: [Bits; N],
        change: impl FnOnce(&mut netlist::Memory, [NodeId; N]) -> R,
    ) -> R {
        let draft = self.draft();
        with_builder(|builder| {
            let nodes = signals.map(|bits| builder.node_in(draft, bits));
            builder.drafts[draft].source.memories[self.index][1] = builder.provenance.now();
            change(&mut builder.drafts[draft].memories[self.index].0, nodes)
        })
    }

    fn checked_address(&self, address: Bits) -> Bits {
        let (depth, needed, given) = (self.depth, index_width(self.depth), address.width());
        require!(needed == given, "an address into {depth} words has {needed} bits, not {given}");
        address
    }

    /// Sets the first words at power-up. The rest are then zero.
    #[track_caller]
    pub fn with_contents(self, words: impl IntoIterator<Item = u64>) -> Self {
        let words: Vec<u64> = words.into_iter().take(self.depth + 1).collect();
        let _site = CallSite::enter();
        let Memory { depth, width, .. } = self;
        require!(words.len() <= depth, "the contents have more than the memory's {depth} words");
        for word in &words {
            require!(
                width >= 64 || word >> width == 0,
                "the word {word} does not fit in {width} bits"
            );
        }
        self.edit([], |memory, []| memory.contents = Some(words));
        self
    }

    /// Makes the write port.
    #[track_caller]
    pub fn write(&self, enable: Bit, address: Bits, data: Bits) {
        self.write_masked(enable, address, data, true.into());
    }

    /// Makes the write port, with a mask bit for each equal part of the word.
    #[track_caller]
    pub fn write_masked(&self, enable: Bit, address: Bits, data: Bits, mask: Bits) {
        let _site = CallSite::enter();
        let (width, given, parts) = (self.width, data.width(), mask.width());
        require!(width == given, "the memory's words are {width} bits wide, not {given}");
        require!(width.is_multiple_of(parts), "{parts} mask bits do not divide a {width}-bit word");
        let signals = [enable.require_bit("an enable"), self.checked_address(address), data, mask];
        let name = self.edit(signals, |memory, [enable, address, data, mask]| {
            require!(memory.write.is_none(), "`{}` already has its one write port", memory.name);
            memory.write = Some(WritePort { enable, address, data, mask });
            memory.name.clone()
        });
        if self.depth < 1 << address.width() {
            let draft = self.draft();
            let scope = with_builder(|builder| builder.new_scope(draft, name));
            scope.assert("write_is_in_range", enable.implies(address.lt(self.depth as u64)));
        }
    }

    /// Makes a read port whose word arrives in the next cycle, and stays while it is disabled.
    #[track_caller]
    pub fn read(&self, enable: Bit, address: Bits) -> Bits {
        let _site = CallSite::enter();
        let signals = [enable.require_bit("an enable"), self.checked_address(address)];
        let port = self.edit(signals, |memory, [enable, address]| {
            memory.clocked_reads.push(ReadPort { enable, address });
            memory.clocked_reads.len() as u32 - 1
        });
        self.read_node(Op::ClockedRead { memory: self.index as u32, port }, &[])
    }

    /// The word at `address` before this cycle's write.
    #[track_caller]
    pub fn read_async(&self, address: Bits) -> Bits {
        let _site = CallSite::enter();
        require!(
            self.depth <= MAX_ASYNC_DEPTH,
            "{} words are too many to read asynchronously; past {MAX_ASYNC_DEPTH}, use a clocked read",
            self.depth
        );
        self.read_node(Op::AsyncRead(self.index as u32), &[self.checked_address(address)])
    }

    fn read_node(&self, op: Op, operands: &[Bits]) -> Bits {
        let draft = self.draft();
        let word = with_builder(|builder| builder.add_in(draft, op, self.width, operands));
        self.edit([], |_, []| word)
    }
}

impl<T: Bundle> Table<T> {
    /// Makes the write port.
    #[track_caller]
    pub fn write(&self, enable: Bit, index: Bits, entry: T) {
        let _site = CallSite::enter();
        let leaves = matching_leaves("entry", &self.shape, &entry);
        if let Some(memory) = &self.memory {
            memory.write(enable, index, Bits::pack(leaves));
        }
    }

    /// The entry at `index` before this cycle's write.
    #[track_caller]
    pub fn read(&self, index: Bits) -> T {
        match &self.memory {
            Some(memory) => self.shape.with_bits(memory.read_async(index)),
            None => self.shape.clone(),
        }
    }
}
