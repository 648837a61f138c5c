//! Signals and sudden deaths: a run says where it was, and leaves no process or folder behind.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use rustix::pty::{self, OpenptFlags};
use tempfile::TempDir;

use crate::support::{Finished, Folder, SHARED, repository};

/// With no L2, the host sees at once that a kernel has begun.
const EXEC: [&str; 6] = ["exec", "program", "--config", "tiny", "--set", "l2_bytes=0"];
const GOLDEN: [&str; 2] = ["--engine", "golden"];

/// Gives up only after far longer than any machine needs.
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let tries = (0..6000).inspect(|_| sleep(Duration::from_millis(10)));
    assert!(tries.into_iter().any(|_| holds()), "{what}");
}

/// A `heddle` with a process group and a temporary folder of its own.
struct Run {
    heddle: Child,
    temporary: TempDir,
}

impl Run {
    fn start(mut command: Command, stderr: impl Into<Stdio>) -> Self {
        let temporary = TempDir::new().unwrap();
        command.env("TMPDIR", temporary.path()).env("THIS_RUN", temporary.path()).process_group(0);
        Self { heddle: command.stdout(Stdio::piped()).stderr(stderr).spawn().unwrap(), temporary }
    }

    /// Starts `endless.cu`, and waits until its kernel runs.
    fn endless(folder: &Folder, options: &[&str]) -> Self {
        let mut run = Self::start(folder.command(&[&EXEC, options].concat()), Stdio::piped());
        BufReader::new(run.heddle.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        run
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.heddle)
    }

    /// Gives how Heddle ended, as a shell would number it, and what it said.
    fn finish(mut self) -> (i32, String) {
        let (status, mut said) = (self.heddle.wait().unwrap(), String::new());
        let mark = format!("THIS_RUN={}", self.temporary.path().display());
        let is_clean = || {
            let mut processes = fs::read_dir("/proc").unwrap().flatten();
            let variables =
                |it: fs::DirEntry| fs::read(it.path().join("environ")).unwrap_or_default();
            !processes.any(|it| String::from_utf8_lossy(&variables(it)).contains(&mark))
                && fs::read_dir(&self.temporary).unwrap().next().is_none()
        };
        match status.signal() == Some(Signal::KILL.as_raw()) {
            true => eventually("the janitor cleans up", is_clean),
            false => assert!(is_clean(), "{status} left something behind"),
        }
        self.heddle.stderr.iter_mut().for_each(|it| _ = it.read_to_string(&mut said).unwrap());
        (status.code().or(status.signal().map(|signal| 128 + signal)).unwrap(), said)
    }
}

fn endless() -> Folder {
    let folder = Folder::new();
    folder.nvcc(repository("tests/cli/sources/endless.cu"), SHARED);
    folder
}

#[test]
fn ctrl_c_says_on_one_screen_where_the_warps_are_and_keeps_what_was_recorded() {
    let folder = endless();
    let recording = ["--wave", "a.vcd", "--wave-cycles", "..100", "--html", "a.html"];
    for options in [&["--engine", "golden", "--set", "sms=8"][..], &recording] {
        let run = Run::endless(&folder, options);
        kill_process_group(run.pid(), Signal::INT).unwrap();
        let (status, said) = run.finish();
        assert!(status == 130 && said.contains("launch 2: kernel"), "{status}: {said}");
        assert!(said.contains("endless.cu:1") && said.contains("from the kernel"), "{said}");
        assert!(said.lines().filter(|line| line.contains("near pc")).count() <= 12, "{said}");
        assert!(!options.contains(&"golden") || said.contains("more: running"), "{said}");
    }
    assert!(folder.read("a.html").contains("spin"));
    let waveform = folder.read("a.vcd");
    assert!(waveform.ends_with('\n') && waveform.matches("\n#").count() > 100);
}

#[test]
fn a_terminal_shows_progress_past_the_limit_of_a_job_and_the_json_tells_of_the_interrupt() {
    let folder = endless();
    let screen =
        pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&screen).unwrap();
    let terminal =
        pty::ioctl_tiocgptpeer(&screen, OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    let mut command = folder.command(&[&EXEC[..], &GOLDEN, &["--json"]].concat());
    command.env("TERM", "xterm");
    let mut run = Run::start(command, terminal);
    let mut shown = BufReader::new(File::from(screen)).split(0x1b).map(Result::unwrap);
    let count = |text: Vec<u8>| -> Option<u64> {
        let text = String::from_utf8(text).unwrap();
        text.split_once("launch 2, ")?.1.split(' ').next()?.replace(',', "").parse().ok()
    };
    assert!(shown.any(|text| count(text) > Some(heddle_gpu::DEFAULT_MAX_CYCLES)));

    kill_process(run.pid(), Signal::INT).unwrap();
    let json: serde_json::Value =
        serde_json::from_reader(run.heddle.stdout.take().unwrap()).unwrap();
    assert!(json["ok"] == false && json["error"]["kind"] == "interrupted", "{json}");
    assert!(json["error"]["warps"][0]["source_line"] == 13, "{json}");
    assert!(json["launches"][1]["result"] == "interrupted", "{json}");
    assert_eq!(json["stdout"].as_str().unwrap().lines().count(), 1, "{json}");
    assert_eq!(run.finish().0, 130);
}

#[test]
fn no_signal_or_death_leaves_a_simulation_a_process_or_a_folder() {
    let folder = endless();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT, Signal::KILL] {
        let run = Run::endless(&folder, &["--engine", "golden", "--", "stubborn"]);
        kill_process(run.pid(), signal).unwrap();
        assert_eq!(run.finish().0, 128 + signal.as_raw());
    }
    let run = Run::endless(&folder, &["--engine", "golden", "--", "stubborn"]);
    kill_process_group(run.pid(), Signal::KILL).unwrap();
    run.finish();

    for (death, status) in [("exit", 3), ("die", 137)] {
        let ended = Run::endless(&folder, &["--", death]).finish();
        assert!(
            ended.0 == status && ended.1.contains("process of launch 2 has ended"),
            "{ended:?}"
        );
    }
    let mut run = Run::endless(&folder, &["--engine", "golden", "--", "chatter"]);
    drop(run.heddle.stdout.take());
    assert_eq!(run.finish().0, 141);

    fs::rename(folder.path("program"), folder.path("inner")).unwrap();
    folder.script("program", "./inner | (read line; echo $line; kill -9 $$; cat)");
    assert_eq!(Run::endless(&folder, &GOLDEN).finish().0, 137);
}

#[test]
fn a_signal_during_a_build_leaves_no_compiler_and_none_of_its_files() {
    let folder = Folder::new();
    // The preprocessor waits for ever to read this header.
    Finished::of(Command::new("mkfifo").arg(folder.path("slow.h"))).succeeds();
    folder.write("a.cu", "#include \"slow.h\"\n");
    for (command, signal) in
        [("exec", Signal::TERM), ("exec", Signal::KILL), ("compile", Signal::INT)]
    {
        let options: &[&str] = if command == "exec" { &GOLDEN } else { &[] };
        let run =
            Run::start(folder.command(&[&[command, "a.cu"], options].concat()), Stdio::piped());
        let _header = File::options().write(true).open(folder.path("slow.h")).unwrap();
        kill_process(run.pid(), signal).unwrap();
        assert_eq!(run.finish(), (128 + signal.as_raw(), String::new()));
    }
}

#[test]
fn a_signal_during_synthesis_leaves_no_tool_and_no_folder() {
    let folder = Folder::new();
    let run = Run::start(folder.command(&["synth", "--module", "fma32"]), Stdio::piped());
    let within = |path| fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path());
    let has_log = || {
        let mut files = within(run.temporary.path().to_owned()).flat_map(within).flat_map(within);
        files.any(|it| it.ends_with("synthesize.log") && it.metadata().is_ok_and(|it| it.len() > 0))
    };
    eventually("Yosys starts", has_log);
    kill_process(run.pid(), Signal::TERM).unwrap();
    assert_eq!(run.finish().0, 143);
}
