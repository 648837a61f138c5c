//! A kernel while it runs, and the calls that the program makes meanwhile.

use std::time::{Duration, Instant};

use heddle_compiler::MAX_STACK_BYTES;
use heddle_isa::control::FaultKind;
use heddle_runtime::{Argument, Device, End, Error, Report};

use super::launch::Launch;
use super::mirrors::Mirrors;
use super::{Called, Code, Event, Process, Runtime, Voice};
use crate::host::Stream;

/// How long a kernel that could be waiting runs before the user hears of that.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long such a kernel may keep its process from exiting.
const LAST_CHANCE: Duration = Duration::from_secs(2);
/// The kernel stands still for the program's next call for so long, and for at most so many calls in a row.
const BURST: (Duration, usize) = (Duration::from_micros(100), 16);
/// The calls that wait for a kernel on a card too.
const WAITING_CALLS: [&str; 4] = ["Synchronize", "Memcpy", "Free", "exit"];

impl Process {
    /// Runs a kernel until it ends, its process dies or Heddle is interrupted.
    pub(super) fn run(&mut self, device: &mut Device, voice: &mut Voice, launch: &Launch) {
        let prepared = self.act(device, voice, |runtime| runtime.prepare(launch));
        let Ok(mut mirrors) = prepared.inspect_err(|&code| self.state.context.fault = Some(code))
        else {
            return;
        };
        let (Launch { module, name, shape, values, may_wait, .. }, stop) =
            (launch, device.stop().clone());
        let (started, mut leaving) = (Instant::now(), None);
        let progress = &mut |cycles| {
            (voice.listener)(Event::Progress(name, cycles));
            for call in 0..BURST.1 {
                if !self.listen(if call == 0 { Duration::ZERO } else { BURST.0 }) || self.is_gone {
                    break;
                }
                self.answer(None, voice);
            }
            let calls = || self.waiting.iter().map(|it| it.call.name.as_str());
            if *may_wait && calls().any(|call| call == "exit") {
                leaving.get_or_insert_with(Instant::now);
            }
            if self.is_gone || leaving.is_some_and(|since| since.elapsed() > LAST_CHANCE) {
                stop.set(true);
            }
            let is_unusual = |call: &&str| !WAITING_CALLS.iter().any(|it| call.contains(it));
            if let Some(call) =
                calls().find(is_unusual).filter(|_| *may_wait && started.elapsed() > PATIENCE)
            {
                voice.warn(format!(
                    "kernel `{name}` is still running; if it waits for the host, it will never end, since \
                     `{call}` waits for it"
                ));
            }
            if *may_wait {
                mirrors.iter_mut().for_each(|mirrors| mirrors.keep_up(&self.memory));
            }
        };
        progress(0);
        let result = device.launch_with_progress(module, name, *shape, values, progress);
        stop.set(self.is_interrupted());
        self.is_gone |= mirrors.is_some_and(|mirrors| mirrors.give_back(&self.memory).is_err());
        self.act(device, voice, |runtime| runtime.conclude(launch, result));
    }
}

impl Runtime<'_, '_> {
    fn prepare(&mut self, launch: &Launch) -> Called<Option<Mirrors>> {
        self.refresh_textures();
        let mirrors = self.fill_mirrors()?;
        let registered =
            self.context.registered.mirrors().map(|(_, mirror, bytes)| (mirror, bytes));
        let visible = Vec::from_iter(self.context.memory.visible().chain(registered));
        let (cycle, device) = (self.lasting.time.cycles as u64, self.device()?);
        device.set_host_visible(visible);
        device.prefer(launch.preference);
        device.cooperate(launch.is_cooperative);
        device.wait_until(cycle);
        Ok(mirrors)
    }

    fn conclude(&mut self, launch: &Launch, result: Result<Report, Error>) {
        match &result {
            Ok(report) => self.account(report),
            Err(Error::Stopped(report)) => {
                self.account(report);
                self.excuse(report, &launch.values);
            }
            Err(Error::Input(error)) => {
                self.context.fault = Some(self.voice.refuse(error.clone(), Code::OUT_OF_RESOURCES));
                return;
            }
            Err(_) => self.context.fault = Some(Code::UNKNOWN),
        }
        (self.voice.listener)(Event::Launched(result.map(Box::new)));
    }

    /// Owns up to a fault that a card would not have had.
    fn excuse(&mut self, report: &Report, values: &[Argument]) {
        let End::Fault(fault) = report.outcome.end else { return };
        let is_registered = |value: &Argument| {
            let Argument::Bytes(bytes) = value else { return false };
            let mut words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
            words.any(|word| self.context.registered.start(word).is_some())
        };
        let name = &report.kernel.name;
        self.voice.decline(match fault.kind {
            FaultKind::IllegalAddress if values.iter().any(is_registered) => format!(
                "kernel `{name}` was given the host's own address of registered memory; here it \
                 needs the one from `cudaHostGetDevicePointer`"
            ),
            FaultKind::IllegalAddress if self.context.memory.has_run_short => {
                format!("kernel `{name}` faulted after an allocation had failed for which a card has room")
            }
            FaultKind::StackOverflow if self.context.limits.is_stack_short() => format!(
                "kernel `{name}` got less stack than `cudaLimitStackSize` asks for, since a thread \
                 has at most {MAX_STACK_BYTES} bytes"
            ),
            _ => return,
        });
    }

    fn account(&mut self, report: &Report) {
        let Report { outcome, printed, kernel, .. } = report;
        self.lasting.time.pass(report);
        let assertions = printed.assertions.iter().map(|line| format!("{line}\n"));
        let texts = [
            (Stream::Output, printed.output.clone()),
            (Stream::Error, assertions.collect::<String>().into_bytes()),
        ];
        for (stream, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
            match self.context.unprinted.last_mut() {
                Some((last, earlier)) if *last == stream => earlier.extend(text),
                _ => self.context.unprinted.push((stream, text)),
            }
        }
        if printed.is_cut_short {
            let name = &kernel.name;
            let message =
                format!("kernel `{name}` printed more than `cudaLimitPrintfFifoSize` holds");
            // A card may well have shown it all, since its driver reads while the kernel runs.
            if printed.has_failed() {
                self.voice.warn(message)
            } else {
                self.voice.decline(message)
            }
        }
        self.context.fault = match &outcome.end {
            End::Completed => None,
            End::Fault(_) if printed.has_failed() => Some(Code::ASSERT),
            End::Fault(fault) => Some(Code::of_fault(fault)),
            End::CycleLimit(_) => Some(Code::TIMEOUT),
        };
    }
}
