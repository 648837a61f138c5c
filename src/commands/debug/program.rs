//! A whole program as the debugger's target.

use std::sync::atomic::{AtomicBool, Ordering};

use heddle_cudart::{Event, Program};
use heddle_gpu::InputError;
use heddle_gpu::debugger::{Conclusion, Setup};
use signal_hook::consts::SIGKILL;

use super::Arguments;
use crate::commands::reply::Reply;

/// Whether the user has left the run, by `quit` or another `run`.
static IS_ABANDONED: AtomicBool = AtomicBool::new(false);

/// With `json`, what the program prints is part of what its end says.
pub fn setup(arguments: &Arguments, json: bool) -> Result<Setup, InputError> {
    let Arguments { target, nvcc, optimised, .. } = arguments;
    let machine = (arguments.machine.config()?, arguments.simulation(None));
    let is_source =
        target.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu"));
    let flags =
        Vec::from_iter(nvcc.iter().cloned().chain((is_source && !optimised).then(|| "-G".into())));
    let (fmad, words) = (arguments.fmad.fmad, arguments.args.clone());
    let mut program = Program::prepare(target, &flags, fmad, Some(machine.0.capability()))?;
    program.ignores_interrupts = true;

    let mut setup = arguments.setup(machine, move |device| {
        fmad.inspect(|&fmad| device.set_fmad(fmad));
        let listener = &mut |event: Event| match event {
            Event::Warning(text) | Event::Refused(text) => Reply::say(&format!("heddle: {text}\n")),
            _ => {}
        };
        let interrupt = || IS_ABANDONED.load(Ordering::SeqCst).then_some(SIGKILL);
        match program.run(&words, json, device, listener, interrupt) {
            Ok(ended) => Conclusion {
                text: format!(
                    "{}The program has ended, with {}.",
                    String::from_utf8_lossy(&ended.output),
                    ended.status
                ),
                has_failed: !ended.status.success(),
            },
            Err(error) => Conclusion { text: format!("error: {error}"), has_failed: true },
        }
    });
    setup.abandon = |is_abandoned| IS_ABANDONED.store(is_abandoned, Ordering::SeqCst);
    setup.inputs.extend(nvcc.iter().map(Into::into));
    Ok(setup)
}
