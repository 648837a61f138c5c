//! Serves a running program: each of its processes that calls CUDA.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use heddle_runtime::Device;
use heddle_runtime::cleanup::janitor;
use rustix::process::{Pid, Signal, kill_process};

use crate::api::{Event, Listener, Process, Voice};
use crate::host::{Host, Interrupt, TICK, readable};

/// How long a program has to act on a signal, and a process that it leaves behind to call CUDA.
const GRACE: Duration = Duration::from_secs(1);

/// How a program ended.
#[non_exhaustive]
pub struct Ended {
    /// Its exit status.
    pub status: ExitStatus,
    /// Its standard output, if that was captured.
    pub output: Vec<u8>,
    /// Whether it ever called CUDA.
    pub used_cuda: bool,
}

/// The process that Heddle started.
struct Running {
    pid: Pid,
    waiter: JoinHandle<io::Result<ExitStatus>>,
    /// Its status, as soon as it has one.
    news: Receiver<Option<ExitStatus>>,
    output: Receiver<Vec<u8>>,
}

impl Running {
    fn watch(mut child: Child, socket: &Path) -> Self {
        let ((pieces, output), (tell, news)) = (mpsc::channel(), mpsc::channel());
        if let Some(mut pipe) = child.stdout.take() {
            thread::spawn(move || {
                let mut piece = [0; 1 << 16];
                while let Ok(length @ 1..) = pipe.read(&mut piece) {
                    _ = pieces.send(piece[..length].to_vec());
                }
            });
        }
        let (pid, socket) = (Pid::from_child(&child), socket.to_owned());
        let waiter = thread::spawn(move || {
            let status = child.wait();
            // A script that is killed leaves its program running, perhaps in a launch with no end.
            if status.as_ref().is_ok_and(|it| it.signal().is_some()) {
                janitor::end_children();
            }
            _ = tell.send(status.as_ref().ok().copied());
            // This wakes the server.
            drop(UnixStream::connect(socket));
            status
        });
        Self { pid, waiter, news, output }
    }

    /// Passes a signal on, and kills the program if that does not end it.
    fn end(&self, signal: i32) {
        for signal in Signal::from_named_raw(signal).into_iter().chain([Signal::KILL]) {
            if !self.waiter.is_finished() && kill_process(self.pid, signal).is_ok() {
                _ = self.news.recv_timeout(GRACE);
            }
        }
    }
}

struct Server<'a> {
    door: UnixListener,
    device: &'a mut Device,
    voice: Voice<'a>,
    interrupt: Interrupt,
    /// Connections that have not greeted. Each process keeps one so, which its forks inherit: they
    /// may want the GPU after it has gone.
    silent: Vec<Host>,
    processes: Vec<Process>,
    used_cuda: bool,
}

impl Server<'_> {
    /// Waits a moment for a connection, a greeting or a call, and deals with those that come.
    fn turn(&mut self) -> io::Result<()> {
        let mut files = Vec::from_iter(self.silent.iter().map(Host::as_fd));
        files.push(self.door.as_fd());
        files.extend(self.processes.iter().flat_map(Process::files));
        let patience = self.processes.iter().map(Process::patience).fold(TICK, Duration::min);
        let mut ready = readable(&files, patience)?.into_iter();
        let mut is_ready = || ready.next() == Some(true) && (self.interrupt)().is_none();

        for host in self.silent.extract_if(.., |_| is_ready()) {
            let process = Process::greet(host, self.device)?;
            self.used_cuda |= process.is_some();
            self.processes.extend(process);
        }
        if is_ready() {
            self.silent.push(Host::new(self.door.accept()?.0, self.interrupt)?);
        }
        self.processes.retain_mut(|process| process.serve(self.device, &mut self.voice));
        Ok(())
    }

    /// Serves until the program has ended, with all its processes that have the library.
    fn run(&mut self, running: &Running, output: &mut Vec<u8>) -> io::Result<()> {
        let (mut has_ended, mut last_busy) = (false, Instant::now());
        while (self.interrupt)().is_none() {
            self.turn()?;
            match running.news.try_recv() {
                Ok(Some(status)) if status.signal().is_some() => break,
                news => has_ended |= news != Err(TryRecvError::Empty),
            }
            if !has_ended || !self.processes.is_empty() || !self.silent.is_empty() {
                last_busy = Instant::now();
                continue;
            }
            output.extend(running.output.try_iter().flatten());
            match running.output.try_recv() {
                Ok(piece) => output.extend(piece),
                Err(TryRecvError::Empty) => {}
                Err(TryRecvError::Disconnected) if janitor::children() == 0 => break,
                Err(TryRecvError::Disconnected) if last_busy.elapsed() < GRACE => {}
                Err(TryRecvError::Disconnected) => {
                    let warning = "the program has left a process running, which gets no GPU";
                    (self.voice.listener)(Event::Warning(warning.to_owned()));
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Starts a program, whose library will connect to `socket`.
pub fn serve(
    command: &mut Command,
    socket: &Path,
    device: &mut Device,
    listener: Listener,
    interrupt: Interrupt,
) -> io::Result<Ended> {
    let door = UnixListener::bind(socket)?;
    janitor::adopt(command);
    let running = Running::watch(command.spawn()?, socket);
    let voice = Voice::new(listener);
    let (silent, processes, mut output) = (Vec::new(), Vec::new(), Vec::new());
    let mut server = Server { door, device, voice, interrupt, silent, processes, used_cuda: false };

    let served = server.run(&running, &mut output);
    if let Some(signal) = interrupt().or(served.is_err().then_some(Signal::KILL.as_raw())) {
        running.end(signal);
        janitor::end_children();
    }
    for mut process in server.processes {
        process.abandon(&mut server.voice);
    }
    let status = running.waiter.join().expect("waiting does not panic")?;
    output.extend(std::iter::from_fn(|| running.output.recv_timeout(GRACE).ok()).flatten());
    served.map(|()| Ended { status, output, used_cuda: server.used_cuda })
}
