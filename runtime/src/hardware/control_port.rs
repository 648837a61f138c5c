//! The steps of a launch on the control port, however that port is reached.

use heddle_isa::control::{Control, Counter, FaultKind, IDENTITY, WarpState};
use heddle_isa::{Config, WARP_SIZE, abi};

use crate::{Counters, EngineError, Fault, Launch, Warp};

/// The registers of [`heddle_isa::control`]: on a simulator's pins, or at the end of a cable.
pub trait ControlPort {
    /// Writes consecutive registers, from the byte address `first` on.
    fn write(&mut self, first: u32, values: &[u32]) -> Result<(), EngineError>;

    /// Reads consecutive registers, from the byte address `first` on.
    fn read(&mut self, first: u32, values: &mut [u32]) -> Result<(), EngineError>;

    /// The error for a GPU that says something impossible.
    fn error(&self, message: String) -> EngineError;

    /// Checks that the GPU has this register map.
    fn identify(&mut self) -> Result<(), EngineError> {
        match read_each(self, [Control::Identity])? {
            [IDENTITY] => Ok(()),
            [other] => Err(self.error(format!("the identity reads {other:#x}, not {IDENTITY:#x}"))),
        }
    }

    /// Writes the launch registers, and then 1 to [`Control::Start`].
    fn start(&mut self, launch: &Launch) -> Result<(), EngineError> {
        self.start_with(launch, 1)
    }

    /// The same, with this value for [`Control::Start`].
    fn start_with(&mut self, launch: &Launch, start: u32) -> Result<(), EngineError> {
        let bank = |bank: u8| launch.banks[usize::from(bank)];
        let registers = [
            (Control::GridX, launch.grid[0]),
            (Control::GridY, launch.grid[1]),
            (Control::GridZ, launch.grid[2]),
            (Control::BlockThreads, launch.block_threads),
            (Control::Registers, launch.registers),
            (Control::SharedBytes, launch.shared_bytes),
            (Control::LocalBytes, launch.local_bytes),
            (Control::LocalAddress, launch.local_address),
            (Control::CodeAddress, launch.code_address),
            (Control::GlobalEnd, launch.global_end),
            (Control::LaunchBank, bank(abi::LAUNCH_BANK)),
            (Control::UserBank, bank(abi::USER_BANK)),
            (Control::LiteralBank, bank(abi::LITERAL_BANK)),
            (Control::Start, start),
        ];
        registers.chunk_by(|(first, _), (second, _)| adjoin(first, second)).try_for_each(|run| {
            self.write(run[0].0 as u32, &run.iter().map(|&(_, value)| value).collect::<Vec<_>>())
        })
    }

    /// Writes [`Control::Stop`].
    fn stop(&mut self) -> Result<(), EngineError> {
        self.write(Control::Stop as u32, &[1])
    }

    /// The value of [`Control::Status`].
    fn status(&mut self) -> Result<u32, EngineError> {
        read_each(self, [Control::Status]).map(|[status]| status)
    }

    /// Every counter that a machine of this configuration has.
    fn counters(&mut self, config: &Config) -> Result<Counters, EngineError> {
        let mut words = vec![[0; 2]; Counter::ALL.len()];
        self.read(Counter::ALL[0].address(), words.as_flattened_mut())?;
        let counts = words.into_iter().map(|[low, high]| u64::from(high) << 32 | u64::from(low));
        Ok(Counter::ALL.iter().copied().zip(counts).filter(|it| config.counts(it.0)).collect())
    }

    /// The resident warps of a GPU with so many slots, in the order of their blocks.
    fn warps(&mut self, slots: usize) -> Result<Vec<Warp>, EngineError> {
        let mut warps =
            (0..slots as u32).map(|slot| warp(self, slot)).collect::<Result<Vec<_>, _>>()?;
        warps.retain(|warp| warp.state != WarpState::Free);
        warps.sort_by_key(|&Warp { block: [x, y, z], index, .. }| (z, y, x, index));
        Ok(warps)
    }

    /// The fault that stopped the launch.
    fn fault(&mut self) -> Result<Fault, EngineError> {
        use Control::{FaultAddress, FaultLane, FaultPc, FaultWarp};
        let [kind, slot, lane, pc, address] =
            read_each(self, [Control::FaultKind, FaultWarp, FaultLane, FaultPc, FaultAddress])?;
        let kind = FaultKind::from_code(kind)
            .ok_or_else(|| self.error(format!("the fault is of unknown kind {kind}")))?;
        let anonymous = Fault { kind, block: [0; 3], thread: 0, pc: 0, address: 0 };
        if !anonymous.has_thread() {
            return Ok(anonymous);
        }
        let warp = warp(self, slot)?;
        let addressed = matches!(kind, FaultKind::IllegalAddress | FaultKind::MisalignedAddress);
        Ok(Fault {
            kind,
            block: warp.block,
            thread: warp.index * WARP_SIZE as u32 + lane,
            pc,
            address: if addressed { address } else { 0 },
        })
    }
}

fn adjoin(first: &Control, second: &Control) -> bool {
    *first as u32 + 4 == *second as u32
}

fn read_each<const N: usize>(
    port: &mut (impl ControlPort + ?Sized),
    registers: [Control; N],
) -> Result<[u32; N], EngineError> {
    let (mut values, mut done) = ([0; N], 0);
    for run in registers.chunk_by(adjoin) {
        port.read(run[0] as u32, &mut values[done..][..run.len()])?;
        done += run.len();
    }
    Ok(values)
}

fn warp(port: &mut (impl ControlPort + ?Sized), slot: u32) -> Result<Warp, EngineError> {
    use Control::{WarpBlockX, WarpBlockYz, WarpIndex, WarpMask, WarpPc};
    port.write(Control::WarpSelect as u32, &[slot])?;
    let [state, pc, mask, index, x, yz] = read_each(
        port,
        [Control::WarpState, WarpPc, WarpMask, WarpIndex, WarpBlockX, WarpBlockYz],
    )?;
    let state = WarpState::from_code(state)
        .ok_or_else(|| port.error(format!("warp slot {slot} is in unknown state {state}")))?;
    Ok(Warp { block: [x, yz & 0xffff, yz >> 16], index, state, pc, mask })
}
