//! What a signal does to a command: it leaves no child or temporary folder, and a running launch
//! gets to say where it was.

#[cfg(not(target_os = "linux"))]
pub use elsewhere::*;
#[cfg(target_os = "linux")]
pub use linux::*;

#[cfg(target_os = "linux")]
mod linux {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::sync::{Arc, LazyLock, OnceLock};
    use std::time::{Duration, Instant};
    use std::{fs, process, thread};

    use heddle_gpu::Stop;
    use heddle_runtime::cleanup::janitor;
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::iterator::Signals;

    /// `timeout` and some shells send a signal twice. One that comes later than this is meant.
    const ECHO: Duration = Duration::from_secs(1);

    static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
    static STOP: OnceLock<Stop> = OnceLock::new();
    static PAUSE: OnceLock<Stop> = OnceLock::new();

    /// Must come first in `main`.
    pub fn listen() {
        janitor::employ();
        let hang_up = (!is_under_nohup()).then_some(SIGHUP);
        let wanted: Vec<_> = [SIGINT, SIGTERM, SIGQUIT].into_iter().chain(hang_up).collect();
        for &signal in &wanted {
            signal_hook::flag::register_usize(signal, RECEIVED.clone(), signal as usize)
                .expect("these can be caught");
        }
        let mut signals = Signals::new(wanted).expect("these can be caught");
        thread::spawn(move || {
            let mut first = None;
            for signal in signals.forever() {
                if let Some(pause) = PAUSE.get().filter(|_| signal == SIGINT) {
                    pause.set(true);
                    continue;
                }
                let is_patient = first.get_or_insert_with(Instant::now).elapsed() < ECHO;
                match STOP.get() {
                    Some(stop) if is_patient && signal != SIGQUIT => stop.set(true),
                    _ => die(signal),
                }
            }
        });
    }

    fn is_under_nohup() -> bool {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        let ignored = ignored.and_then(|set| u64::from_str_radix(set.trim(), 16).ok());
        ignored.is_some_and(|set| set >> (SIGHUP - 1) & 1 == 1)
    }

    /// From now on, a first signal only sets this, so that the command can write what it has.
    pub fn stop_first(stop: &Stop) {
        _ = STOP.set(stop.clone());
    }

    /// From now on, Ctrl-C only sets this.
    pub fn pause_on_interrupt(pause: &Stop) {
        _ = PAUSE.set(pause.clone());
    }

    /// The last signal, if one has come that is to end the command.
    pub fn received() -> Option<i32> {
        let ends = |&signal: &i32| signal != 0 && (signal != SIGINT || PAUSE.get().is_none());
        Some(RECEIVED.load(Ordering::SeqCst) as i32).filter(ends)
    }

    /// Prints a command's reply, unless that only tells of a tool which the same signal ended.
    /// After a signal it does not return.
    pub fn conclude<T>(print: impl FnOnce() -> T) -> T {
        received().filter(|_| STOP.get().is_none()).inspect(|&signal| die(signal));
        let printed = print();
        received().inspect(|&signal| die(signal));
        janitor::finish();
        printed
    }

    /// A shell leaves its loop only if the command dies of the signal.
    fn die(signal: i32) -> ! {
        janitor::abandon();
        _ = signal_hook::low_level::emulate_default_handler(signal);
        process::exit(128 + signal)
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    pub fn listen() {}

    pub fn stop_first(_: &heddle_gpu::Stop) {}

    pub fn pause_on_interrupt(_: &heddle_gpu::Stop) {}

    pub fn conclude<T>(print: impl FnOnce() -> T) -> T {
        print()
    }
}
