//! Checks what the hardware writes to registers and predicates, then adopts it.

use heddle_isa::Condition;
use heddle_runtime::trace::Mismatch;

use super::Checker;
use super::report::{Difference, lane_list, mismatch};
use super::shadow::{Source, occupant};
use crate::model::{Lanes, lanes};

impl Checker {
    pub(super) fn write(
        &mut self,
        slot: u32,
        number: u32,
        mask: u32,
        data: &Lanes,
    ) -> Result<(), Mismatch> {
        let shadow = occupant(&mut self.slots, slot, "writes a register")?;
        let Some(index) =
            shadow.writes.iter().position(|each| u32::from(each.register.0) == number)
        else {
            let (warp, lanes) = (shadow.name(), lane_list(mask));
            return Err(mismatch(format!(
                "{warp} writes r{number} in {lanes}, but no instruction does"
            )));
        };
        let write = &shadow.writes[index];
        let (site, register) = (write.site, write.register);
        if mask & !write.owed != 0 {
            let lanes = lane_list(mask & !write.owed);
            let why = "which did not execute it or had been written";
            return Err(site.mismatch(format!("{register} is written in {lanes}, {why}")));
        }

        if let Source::Exchanged { performed, .. } = write.source
            && mask & !performed != 0
        {
            let lanes = lane_list(mask & !performed);
            return Err(site.mismatch(format!(
                "{register} is written in {lanes} before the atomic is performed"
            )));
        }

        let is_load = matches!(write.source, Source::Loaded(..));
        let loaded =
            is_load.then(|| self.allowed_by_memory(slot, index, mask, data)).transpose()?;
        let shadow = occupant(&mut self.slots, slot, "writes a register")?;
        let write = &mut shadow.writes[index];
        let expected = loaded.as_ref().unwrap_or(&write.lanes);
        let differing = lanes(mask & write.known).filter(|&lane| data[lane] != expected[lane]);
        let differences: Vec<_> = differing
            .map(|lane| {
                let mut model = format!("{:#010x}", expected[lane]);
                if let Source::Loaded(_, word, _) = write.source {
                    model += &format!(" from {:#x}", write.lanes[lane] + 4 * word as u32);
                }
                Difference { lane, hardware: format!("{:#010x}", data[lane]), model }
            })
            .collect();
        site.lanes(format_args!("{register} differs"), &differences)?;

        write.owed &= !mask;
        if write.owed == 0 {
            shadow.writes.swap_remove(index);
        }
        shadow.warp.write(register, mask, data);
        shadow.defined[usize::from(register.0)] |= mask;
        Ok(())
    }

    pub(super) fn predicate(&mut self, slot: u32, number: u32, value: u32) -> Result<(), Mismatch> {
        let shadow = occupant(&mut self.slots, slot, "writes a predicate")?;
        let owed = &mut shadow.predicate_writes;
        let Some(index) = owed.iter().position(|each| u32::from(each.predicate.0) == number) else {
            return Err(mismatch(format!(
                "{} writes p{number}, but no instruction does",
                shadow.name()
            )));
        };
        let write = owed.swap_remove(index);
        let (predicate, executed) = (write.predicate, write.executed);
        let held = Condition { predicate, negated: false };
        let compared = write.known | shadow.known_condition(held) & !executed;
        let expected = write.value & executed | shadow.warp.condition(held) & !executed;
        if (value ^ expected) & compared != 0 {
            return write.site.masks(&format!("{predicate} differs"), compared, value, expected);
        }
        shadow.warp.write_predicate(predicate, executed, value);
        shadow.defined_predicates[usize::from(predicate.0)] |= executed;
        Ok(())
    }
}
