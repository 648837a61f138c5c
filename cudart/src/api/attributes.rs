//! The attributes of a kernel and of a launch. Each has its effect, has none on any result, or is
//! refused by name.

use heddle_isa::{Kernel, Preference};

use super::code::require;
use super::properties::max_block_threads;
use super::{Called, Code, Runtime};
use crate::fatbin::ARCHITECTURE;
use crate::host::Struct;

/// The most shared memory that a card gives a block on request.
const CARD_SHARED_BYTES: u32 = 227 << 10;
const CLUSTERS: &str = "a cluster of more than one block";

/// What the attributes of one launch ask for.
#[derive(Default)]
struct Wishes {
    preference: Option<Preference>,
    events: Vec<u64>,
}

/// A share of the array for shared memory, in percent, or -1 for no wish.
fn carve_out(percent: i32) -> Called<Preference> {
    match percent {
        -1 => Ok(Preference::None),
        0..50 => Ok(Preference::L1),
        50..=100 => Ok(Preference::Shared),
        _ => Err(Code::INVALID_VALUE),
    }
}

impl Runtime<'_> {
    /// A `cudaLaunchAttribute`, by its `cudaLaunchAttributeID`.
    fn wish(&mut self, attribute: &Struct, wishes: &mut Wishes) -> Called {
        let [x, y, z] = [8, 12, 16].map(|offset| attribute.int(offset));
        match attribute.int(0) {
            // These steer caches, priorities and overlap, and launches here run one after another.
            0 | 1 | 3 | 5 | 6 | 8..=11 | 16 => {}
            2 if x != 0 => return self.unsupported("a cooperative launch"),
            4 if x > 1 || y > 1 || z > 1 => return self.unsupported(CLUSTERS),
            13 if x != 0 => {
                return self.unsupported("`cudaLaunchAttributeDeviceUpdatableKernelNode`");
            }
            2 | 4 | 13 => {}
            7 | 12 => {
                self.event(attribute.long(8))?;
                wishes.events.push(attribute.long(8));
            }
            14 => wishes.preference = Some(carve_out(x as i32)?),
            // A later CUDA may give one of these a meaning.
            number @ ..32 => return self.unsupported(&format!("launch attribute {number}")),
            _ => return Err(Code::INVALID_VALUE),
        }
        Ok(())
    }

    /// `start` leads to a `cudaLaunchConfig_t`.
    pub(super) fn launch_with_attributes(&mut self, start: u64, stub: u64, values: u64) -> Called {
        let (configuration, mut wishes) = (self.host.read(start, 56)?, Wishes::default());
        for index in 0..u64::from(configuration.int(48)) {
            let attribute = self.host.read(configuration.long(40).wrapping_add(72 * index), 20)?;
            self.wish(&attribute, &mut wishes)?;
        }
        self.launch(start, stub, values, wishes.preference)?;
        wishes.events.into_iter().try_for_each(|event| self.record(event, configuration.long(32)))
    }

    fn spare_shared(&self, kernel: &Kernel) -> u32 {
        (self.device.config().shared_bytes as u32).saturating_sub(kernel.shared_bytes)
    }

    /// `cudaFuncAttributes`. A kernel is compiled to fit its block, so registers do not limit that.
    pub(super) fn kernel_attributes(&mut self, out: u64, stub: u64) -> Called {
        let (kernel, registered) = (self.compiled(stub)?, self.kernel(stub)?.clone());
        let (module, architecture) = self.parse(registered.module)?;
        let mut attributes = Struct::zeros(144);
        let sizes = [kernel.shared_bytes, module.data().constant.size, kernel.local_bytes];
        attributes.set(0, sizes.map(|size| u64::from(size).to_le_bytes()).as_flattened());
        let numbers = [
            max_block_threads(self.device.config()).min(kernel.max_threads.unwrap_or(u32::MAX)),
            kernel.registers,
            architecture,
            ARCHITECTURE as u32,
            0,
            registered.max_dynamic_shared.unwrap_or(self.spare_shared(&kernel)),
            registered.percent_shared.unwrap_or(-1) as u32,
        ];
        attributes.set(24, numbers.map(u32::to_le_bytes).as_flattened());
        self.host.write(out, &attributes.0)
    }

    /// By its `cudaFuncAttribute`.
    pub(super) fn set_kernel_attribute(&mut self, stub: u64, attribute: u32, value: i32) -> Called {
        self.kernel(stub)?;
        match attribute {
            8 => self.limit_dynamic_shared(stub, value as u32),
            9 => {
                self.prefer(stub, carve_out(value)?)?;
                self.kernel(stub).map(|kernel| kernel.percent_shared = Some(value))
            }
            10 if value != 0 => self.unsupported("`cudaFuncAttributeClusterDimMustBeSet`"),
            11..=13 if value > 1 => self.unsupported(CLUSTERS),
            // What is left of the clusters' attributes holds for a cluster of one block.
            10..=15 => require(value >= 0),
            _ => Err(Code::INVALID_VALUE),
        }
    }

    fn limit_dynamic_shared(&mut self, stub: u64, bytes: u32) -> Called {
        let kernel = self.compiled(stub)?;
        require(kernel.shared_bytes.saturating_add(bytes) <= CARD_SHARED_BYTES)?;
        let spare = self.spare_shared(&kernel);
        if bytes > spare {
            let name = &kernel.name;
            self.decline(format!(
                "kernel `{name}` asks for {bytes} bytes of dynamic shared memory, and this machine \
                 has {spare} for it"
            ));
            return Err(Code::INVALID_VALUE);
        }
        self.kernel(stub).map(|kernel| kernel.max_dynamic_shared = Some(bytes))
    }

    pub(super) fn prefer(&mut self, stub: u64, preference: Preference) -> Called {
        self.kernel(stub).map(|kernel| kernel.preference = preference)
    }
}
