//! PTX's special registers, from the few that the hardware has and from the launch bank.

use heddle_isa::abi::{self, launch};
use heddle_isa::field::{self, Compare, Special};
use heddle_isa::{ConstantAddress, Opcode, WARP_SIZE};

use super::builder::Builder;
use super::number::Number;
use super::{Lowered, Lowering};
use crate::ir::{Operand, Operation};
use crate::ptx::Type;

/// How the names of the special registers that are not supported begin.
const UNSUPPORTED: &[&str] = &["%is_explicit_cluster", "%reserved_smem", "%envreg"];

/// Whether the name is `stem` and then a number below `count`.
fn is_numbered(name: &str, stem: &str, count: u32) -> bool {
    (0..count).any(|number| name.strip_prefix(stem) == Some(&number.to_string()))
}

impl Builder {
    pub fn hardware(&self, special: Special) -> Number<'_> {
        let read = Operation::of(Opcode::S2r, &[]).code.with(field::SPECIAL, special);
        self.number(self.word(Operation::new(read, &[])), Type::U32)
    }
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn launch_word(&self, offset: u16) -> Number<'a> {
        let address = ConstantAddress { bank: abi::LAUNCH_BANK, offset };
        self.code.number(Operand::Constant(address), Type::U32)
    }

    /// The 64-bit pointer with this generic address.
    pub(super) fn pointer(&self, address: Number<'a>) -> Number<'a> {
        self.launch_word(launch::POINTER_HIGH).above(address)
    }

    fn launch_pair(&self, offset: u16) -> Number<'a> {
        self.launch_word(offset + 4).above(self.launch_word(offset))
    }

    /// The device's clock. The hardware counts only from the start of the launch.
    fn cycles(&self) -> Number<'a> {
        let reads = [Special::ClockHigh, Special::Clock, Special::ClockHigh];
        let [before, low, after] = reads.map(|special| self.code.hardware(special));
        // The lower word may wrap between the reads, and its top bit tells on which side of it.
        let high = after.unless(low.signed().is(Compare::Lt, 0), before);
        high.above(low) + self.launch_pair(launch::CLOCK)
    }

    fn nanoseconds(&self) -> Number<'a> {
        (self.cycles() << u64::from(launch::PERIOD_WHOLE_BITS))
            .multiply_high(self.launch_pair(launch::PERIOD))
    }

    fn block_size(&self, axis: usize) -> Number<'a> {
        match self.context.block {
            Some(block) => self.code.literal(block[axis].into(), Type::U32),
            None => self.launch_word(launch::BLOCK_SIZE + 4 * axis as u16),
        }
    }

    /// The thread's number divided by the product of the block's first `axes` sizes.
    fn thread_quotient(&self, axes: usize) -> Number<'a> {
        let thread = self.code.hardware(Special::Thread);
        let reciprocal = match (self.context.block, axes) {
            (_, 0) => return thread,
            (Some(block), _) => {
                let divisor: u32 = block[..axes].iter().product();
                if divisor == block.iter().product::<u32>() {
                    return self.code.literal(0, Type::U32);
                } else if divisor.is_power_of_two() {
                    return thread >> u64::from(divisor.ilog2());
                }
                self.code.literal(launch::reciprocal(divisor).into(), Type::U32)
            }
            (None, 1) => self.launch_word(launch::ROW_RECIPROCAL),
            (None, 2) => self.launch_word(launch::PLANE_RECIPROCAL),
            (None, _) => return self.code.literal(0, Type::U32),
        };
        (thread * reciprocal) >> u64::from(launch::RECIPROCAL_SHIFT)
    }

    fn thread_index(&self, axis: usize) -> Number<'a> {
        let (quotient, next) = (self.thread_quotient(axis), self.thread_quotient(axis + 1));
        match self.block_size(axis).known() {
            _ if next.known() == Some(0) => quotient,
            Some(size) if size.is_power_of_two() => quotient & (size - 1),
            _ => quotient - next * self.block_size(axis),
        }
    }

    /// Each block slot owns a run of warp slots. No two resident warps of an SM have the same, so
    /// programs can index scratch memory with it.
    fn warp_slot(&self) -> Number<'a> {
        let (threads, shift) = ([0, 1, 2].map(|axis| self.block_size(axis)), WARP_SIZE.ilog2());
        let warps =
            (threads[0] * threads[1] * threads[2] + (WARP_SIZE as u64 - 1)) >> u64::from(shift);
        let index = self.code.hardware(Special::Thread) >> u64::from(shift);
        self.code.hardware(Special::BlockSlot).multiply_add(warps, index)
    }

    pub(super) fn special(&self, name: &str, selector: Option<&str>) -> Lowered<Number<'a>> {
        let axis = ["x", "y", "z"].iter().position(|&axis| Some(axis) == selector);
        let from_lane =
            |bits: u64| self.code.literal(bits, Type::U32) << self.code.hardware(Special::Lane);
        let literal = |bits| self.code.literal(bits, Type::U32);
        Ok(match (name, axis) {
            ("%tid", Some(axis)) => self.thread_index(axis),
            ("%ntid", Some(axis)) => self.block_size(axis),
            // Each block is a cluster of its own.
            ("%cluster_ctaid", Some(_)) | ("%cluster_ctarank", None) => literal(0),
            ("%cluster_nctaid", Some(_)) | ("%cluster_nctarank", None) => literal(1),
            ("%ctaid" | "%clusterid", Some(axis)) => {
                self.code.hardware([Special::BlockX, Special::BlockY, Special::BlockZ][axis])
            }
            ("%nctaid" | "%nclusterid", Some(axis)) => {
                self.launch_word(launch::GRID_SIZE + 4 * axis as u16)
            }
            ("%tid" | "%ntid" | "%ctaid" | "%nctaid", None) => {
                return Err(self.error(format!("`{name}` needs one of .x .y .z")));
            }
            // These hold the workspace of a cooperative launch, and null in any other. NVIDIA does
            // not say what its driver puts in the rest.
            ("%envreg1", None) => self.launch_word(launch::WORKSPACE + 4),
            ("%envreg2", None) => self.launch_word(launch::WORKSPACE),
            _ if UNSUPPORTED.iter().any(|start| name.starts_with(start)) => {
                return Err(self.error(format!("the special register `{name}` is not supported")));
            }
            _ if selector.is_some() => return Err(self.undeclared(name)),
            ("%laneid", _) => self.code.hardware(Special::Lane),
            ("%warpid", _) => self.warp_slot(),
            ("%lanemask_eq", _) => from_lane(1),
            ("%lanemask_ge", _) => from_lane(!0),
            ("%lanemask_gt", _) => from_lane(!1),
            ("%lanemask_lt", _) => !from_lane(!0),
            ("%lanemask_le", _) => !from_lane(!1),
            ("%nwarpid", _) => self.launch_word(launch::WARPS),
            ("%smid", _) => self.code.hardware(Special::Sm),
            ("%nsmid", _) => self.launch_word(launch::SMS),
            ("%gridid", _) => self.launch_pair(launch::GRID_ID),
            ("%clock", _) => self.code.hardware(Special::Clock) + self.launch_word(launch::CLOCK),
            ("%clock_hi", _) => self.cycles().upper(),
            ("%clock64", _) => self.cycles(),
            ("%globaltimer" | "%globaltimer_lo", _) => self.nanoseconds(),
            ("%globaltimer_hi", _) => self.nanoseconds().upper(),
            ("%total_smem_size" | "%aggr_smem_size", _) => {
                let fixed = self.code.number(self.context.symbols.dynamic_shared.into(), Type::U32);
                let spare = abi::SHARED_UNIT as u64 - 1;
                (self.launch_word(launch::DYNAMIC_SHARED) + (fixed + spare)) & !spare
            }
            ("%current_graph_exec", _) => literal(0),
            _ if is_numbered(name.strip_suffix("_64").unwrap_or(name), "%pm", 8) => literal(0),
            ("%dynamic_smem_size", _) => self.launch_word(launch::DYNAMIC_SHARED),
            _ => return Err(self.undeclared(name)),
        })
    }
}
