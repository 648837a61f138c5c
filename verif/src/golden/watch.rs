//! Tells a sanitizer what an instruction is about to do.

use heddle_isa::{Opcode, field};
use heddle_runtime::Launch;
use heddle_runtime::sanitize::{Access, Deed, Meeting, Sanitizer};

use super::undefined::{Origin, Undefined};
use crate::model::{Action, Decoded, Region, Warp, lanes};

pub fn instruction(
    sanitizer: &mut Sanitizer,
    launch: &Launch,
    (warp, undefined): (&Warp, &Undefined),
    decoded: &Decoded,
    executed: u32,
) {
    let (block, word) = (warp.block, decoded.word);
    let (Action::Load(access) | Action::Store(access) | Action::Atomic(access)) = decoded.action
    else {
        return match word.opcode() {
            Some(Opcode::Fence) => sanitizer.meet(block, warp.index, Meeting::Fence(executed)),
            Some(Opcode::Nop) => sanitizer.meet(block, warp.index, Meeting::Warp(executed)),
            Some(Opcode::Bar) if executed != 0 => {
                sanitizer.wait(block, warp.index, warp.threads.pc(), executed)
            }
            _ => {}
        };
    };
    let is_strong = access.is_atomic || access.space.is_some() && word.get(field::VOLATILE);
    for lane in lanes(executed) {
        // An address that leads nowhere is a fault, with or without the sanitizer.
        let Ok(place) = access.resolve(access.address(warp.register(decoded.a)[lane]), launch)
        else {
            return;
        };
        let seen = Access {
            block,
            thread: warp.thread(lane),
            pc: warp.threads.pc(),
            address: place.offset,
            bytes: access.size.bytes() as u32,
            is_strong,
            deed: match decoded.action {
                Action::Load(_) => Deed::Read,
                Action::Store(_) => Deed::Write(warp.operands(decoded, lane)),
                _ => Deed::Update,
            },
        };
        if place.region != Region::Local
            && let Some(Origin { pc, source }) = undefined.origin(word.registers_read(), lane)
        {
            sanitizer.use_shuffled(&seen, pc, source);
        }
        match place.region {
            Region::Device => sanitizer.global(&seen),
            Region::Shared => sanitizer.shared(&seen),
            Region::Local => {}
        }
    }
}
