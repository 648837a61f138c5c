//! The control port under a host that, unlike the driver, dawdles, overlaps its accesses, and
//! makes ones that must have no effect.

use heddle_isa::abi::LINE_BYTES;
use heddle_isa::control::{
    ADDRESS_BITS, Control, Counter, FaultKind, IDENTITY, STATUS_DONE, STATUS_FAULTED,
    STATUS_RUNNING,
};
use heddle_runtime::hardware::pins::{Input, Output, Pins};
use rand::Rng;

use super::setup::{expect, restart};
use super::{Bench, Checked, Random};

const ALL_STROBES: u32 = 0xf;
const OKAY: u32 = 0;
const SLAVE_ERROR: u32 = 2;
/// Far more than an access takes, however the host dawdles.
const CYCLES_AN_ACCESS: usize = 200;

/// One request channel: its handshake, and its payload for each access.
struct Channel {
    valid: Input,
    ready: Output,
    payloads: Vec<Vec<(Input, u32)>>,
    sent: usize,
    offering: bool,
}

impl Channel {
    fn new(valid: Input, ready: Output, payloads: impl Iterator<Item = Vec<(Input, u32)>>) -> Self {
        Self { valid, ready, payloads: payloads.collect(), sent: 0, offering: false }
    }
}

struct Host<'a, P> {
    pins: &'a mut P,
    random: &'a mut Random,
    /// More cycles than a launch of no blocks takes.
    patience: usize,
}

impl<P: Pins> Host<'_, P> {
    /// Makes every access, each as soon as chance allows, and gives the responses.
    fn exchange(
        &mut self,
        channels: &mut [Channel],
        (valid, ready, response): (Output, Input, Output),
    ) -> Result<Vec<u32>, String> {
        let (count, mut responses, mut held) = (channels[0].payloads.len(), Vec::new(), None);
        let eagerness = self.random.random_range(0.15..0.9);
        for _ in 0..count * CYCLES_AN_ACCESS {
            for channel in channels.iter_mut() {
                let payload = &channel.payloads[channel.sent.min(count - 1)];
                channel.offering |= channel.sent < count && self.random.random();
                self.pins.set(channel.valid, channel.offering.into());
                for &(input, value) in payload {
                    // Without valid, a payload means nothing.
                    let noise = if channel.offering { 0 } else { self.random.random_range(0..16) };
                    self.pins.set(input, value ^ noise);
                }
            }
            let takes = self.random.random_bool(eagerness);
            self.pins.set(ready, takes.into());
            self.clock()?;

            let offered = self.pins.is_high(valid).then(|| self.pins.get(response));
            if held.is_some() {
                expect("a response that was not taken", offered, held)?;
            }
            if offered.is_some() && channels.iter().any(|it| it.sent <= responses.len()) {
                return Err("the control port answers an access that was not made".into());
            }
            held = offered.filter(|_| !takes);
            responses.extend(offered.filter(|_| takes));
            for channel in channels.iter_mut().filter(|it| it.offering) {
                channel.offering = !self.pins.is_high(channel.ready);
                channel.sent += usize::from(!channel.offering);
            }
            if responses.len() == count {
                return Ok(responses);
            }
        }
        Err("the control port leaves an access unanswered".into())
    }

    fn clock(&mut self) -> Checked {
        self.pins.clock(0).map_err(|error| error.to_string())
    }

    /// Each is an address, its data and its strobes.
    fn write_each(&mut self, writes: &[(u32, u32, u32)]) -> Checked {
        use Input::*;
        let addresses = writes.iter().map(|it| vec![(ControlWriteAddress, it.0)]);
        let data =
            writes.iter().map(|it| vec![(ControlWriteData, it.1), (ControlWriteStrobes, it.2)]);
        let channels = &mut [
            Channel::new(ControlWriteAddressValid, Output::ControlWriteAddressReady, addresses),
            Channel::new(ControlWriteDataValid, Output::ControlWriteDataReady, data),
        ];
        let response =
            (Output::ControlResponseValid, ControlResponseReady, Output::ControlResponseCode);
        let due = writes.iter().map(|it| if it.2 == ALL_STROBES { OKAY } else { SLAVE_ERROR });
        expect("the responses to writes", self.exchange(channels, response)?, due.collect())
    }

    fn write(&mut self, register: Control, value: u32) -> Checked {
        self.write_each(&[(register as u32, value, ALL_STROBES)])
    }

    /// Each is an address, and what it must hold.
    fn check_each(&mut self, reads: &[(u32, u32)]) -> Checked {
        use Input::*;
        let addresses = reads.iter().map(|it| vec![(ControlReadAddress, it.0)]);
        let channel =
            Channel::new(ControlReadAddressValid, Output::ControlReadAddressReady, addresses);
        let response =
            (Output::ControlReadDataValid, ControlReadDataReady, Output::ControlReadData);
        let values = self.exchange(&mut [channel], response)?;
        reads.iter().zip(values).try_for_each(|(&(address, due), value)| {
            expect(&format!("the register at {address:#x}"), value, due)
        })
    }

    /// After time for a launch of no blocks.
    fn check_status(&mut self, status: u32) -> Checked {
        (0..self.patience).try_for_each(|_| self.clock())?;
        self.check_each(&[(Control::Status as u32, status)])?;
        expect("the interrupt", self.pins.is_high(Output::Interrupt), status & STATUS_DONE != 0)
    }

    /// Writes that all but write 1 to `register`.
    fn nearly_write(&mut self, register: Control) -> Checked {
        let address = register as u32;
        let beside = (2..ADDRESS_BITS).map(|bit| address ^ 1 << bit);
        let unmapped = beside.filter(|&it| Control::from_code(it).is_none());
        let mut writes: Vec<_> = unmapped.map(|it| (it, 1, ALL_STROBES)).collect();
        writes.extend((0..4).map(|byte| (address, 1, ALL_STROBES ^ 1 << byte)));
        writes.push((address, !1, ALL_STROBES));
        self.write_each(&writes)
    }
}

pub fn handshakes(bench: &mut Bench, random: &mut Random) -> Checked {
    restart(bench, random);
    bench.leave_lockstep();
    let config = bench.config();
    let clearing = config.scrub_cycles() + config.l2_bytes / LINE_BYTES;
    let patience = CYCLES_AN_ACCESS + 2 * config.link_latency + clearing;
    let host = &mut Host { pins: bench.pins(), random, patience };

    // After reset everything reads as zero but the identity, and the window on a free warp slot.
    let stale = Control::WarpPc as u32..=Control::WarpBlockYz as u32;
    let end = Counter::ALL.last().map_or(0, |counter| counter.address() + 8);
    let addresses = (0..end).step_by(4).chain((2..ADDRESS_BITS).map(|bit| 1 << bit));
    let reads = addresses.filter(|it| !stale.contains(it)).flat_map(|it| [0, it]);
    host.check_each(&reads.map(|it| (it, if it == 0 { IDENTITY } else { 0 })).collect::<Vec<_>>())?;

    host.write(Control::BlockThreads, 1)?;
    host.nearly_write(Control::Start)?;
    host.check_status(0)?;
    // A grid with no blocks along some axis ends at once.
    let axes = [Control::GridX, Control::GridY, Control::GridZ];
    for empty in axes {
        axes.into_iter().try_for_each(|axis| host.write(axis, (axis != empty).into()))?;
        host.write(Control::Start, 1)?;
        host.nearly_write(Control::Acknowledge)?;
        host.check_status(STATUS_DONE)?;
    }
    host.write(Control::Acknowledge, 1)?;
    host.check_status(0)?;

    // Memory never answers here, so a real launch stays running. Starting it clears done.
    host.write(Control::Start, 1)?;
    host.check_status(STATUS_DONE)?;
    host.write(Control::GridZ, 1)?;
    host.write(Control::Start, 1)?;
    host.check_status(STATUS_RUNNING)?;
    host.write(Control::Start, 1)?;
    host.check_each(&[(Counter::InstructionMisses.address(), 1)])?;

    // After a fault, nothing starts until an abort, which resets every register.
    host.pins.reset();
    host.write(Control::Start, 1)?;
    host.check_status(STATUS_DONE | STATUS_FAULTED)?;
    host.write(Control::Acknowledge, 1)?;
    host.write(Control::Start, 1)?;
    host.check_status(STATUS_FAULTED)?;
    host.check_each(&[(Control::FaultKind as u32, FaultKind::BlockTooLarge as u32)])?;
    host.nearly_write(Control::Abort)?;
    host.check_status(STATUS_FAULTED)?;
    host.write(Control::BlockThreads, 1)?;
    host.write(Control::Abort, 1)?;
    host.check_status(0)?;
    host.check_each(&[(Control::FaultKind as u32, 0)])?;
    host.write(Control::Start, 1)?;
    host.check_status(STATUS_DONE | STATUS_FAULTED)
}
