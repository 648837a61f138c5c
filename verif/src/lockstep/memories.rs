//! Device memory as the model has it.

use std::ops::Range;

use heddle_isa::{Config, WARP_SIZE};
use heddle_runtime::trace::Mismatch;
use heddle_runtime::{Launch, Memory};

use super::history::{Bytes, History};
use super::order::Origin;
use super::report::mismatch;

pub struct Device {
    pub memory: Memory,
    pub history: History,
    /// Where the hardware keeps local memory. The model keeps it with each warp instead.
    local_area: Range<u64>,
    /// Whether a stray global store has landed there, so that no local load can be predicted.
    pub local_area_overwritten: bool,
    /// Whether a volatile load has seen a host program's store, so that nothing that the host can reach is known.
    pub has_met_the_host: bool,
}

impl Device {
    pub fn new(config: &Config, launch: &Launch, memory: &Memory) -> Self {
        let start = u64::from(launch.local_address);
        let bytes = u64::from(launch.local_bytes) * (WARP_SIZE * config.warps * config.sms) as u64;
        Self {
            memory: memory.clone(),
            history: History::default(),
            local_area: start..start + bytes,
            local_area_overwritten: false,
            has_met_the_host: false,
        }
    }

    /// The word that holds `address` now, unless the model cannot know it.
    pub fn held(&self, address: u32) -> Option<u32> {
        (!self.local_area.contains(&address.into())).then(|| self.memory.read_u32(address & !3))
    }

    /// The same through the constant and texture caches, which may or may not notice a store.
    pub fn constant(&self, address: u32) -> Option<u32> {
        self.held(address).filter(|_| !self.history.changed(address))
    }

    /// Whether a host program may have stored here during the launch, for all that the kernel has shown.
    fn may_be_the_hosts(&self, address: u32) -> bool {
        self.memory.host_visible().contains(&address)
            && (self.has_met_the_host || !self.history.changed(address))
    }

    /// `when` is as for [`History::store`].
    pub fn store(&mut self, bytes: Bytes, data: u32, when: (Origin, u64)) {
        match self.held(bytes.address) {
            None => self.local_area_overwritten = true,
            Some(_) if bytes.address >= self.memory.size() => {}
            held => {
                self.history.store(bytes, Some(data), when, held);
                self.memory.write(bytes.address, &data.to_le_bytes()[..bytes.count as usize]);
            }
        }
    }

    pub fn compare(&self, hardware: &Memory) -> Result<(), Mismatch> {
        const LISTED: usize = 8;
        let model = &self.memory;
        let mut differing =
            model.unlike_parts(hardware).flat_map(|part| part.step_by(4)).filter(|&address| {
                self.held(address).is_some_and(|word| word != hardware.read_u32(address))
                    && !self.may_be_the_hosts(address)
            });
        let lines: Vec<String> = (differing.by_ref().take(LISTED))
            .map(|address| {
                let [hardware, model] = [hardware, model].map(|memory| memory.read_u32(address));
                format!("\n  {address:#x}: hardware {hardware:#010x}, model {model:#010x}")
            })
            .collect();
        match lines.len() + differing.count() {
            0 => Ok(()),
            words => Err(mismatch(format!(
                "at the end, device memory differs in {words} of its words{}",
                lines.concat()
            ))),
        }
    }
}
