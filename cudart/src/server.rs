//! Serves a running program: each of its processes that calls CUDA, a call at a time.

use std::collections::HashSet;
use std::io::{self, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use heddle_runtime::Device;
use heddle_runtime::cleanup::janitor;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use crate::api::{Event, Gpu, Listener, Process};
use crate::host::{Host, Interrupt, TICK};

/// How long a program has to act on a signal, and a process that it leaves behind to call CUDA.
const GRACE: Duration = Duration::from_secs(1);

/// How a program ended.
#[non_exhaustive]
pub struct Ended {
    /// Its exit status.
    pub status: ExitStatus,
    /// Its standard output, if that was captured.
    pub output: Vec<u8>,
    /// Whether it ever called the runtime.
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
    gpu: Gpu<'a>,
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
        let hosts = self.processes.iter().map(Process::host).chain(&self.silent);
        let mut polled: Vec<_> = hosts.map(|host| PollFd::new(host, PollFlags::IN)).collect();
        polled.push(PollFd::new(&self.door, PollFlags::IN));
        match poll(&mut polled, Timespec::try_from(TICK).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready: Vec<_> = polled.iter().map(|it| !it.revents().is_empty()).collect();
        let mut ready = ready.into_iter();
        let mut is_ready = || ready.next() == Some(true) && (self.interrupt)().is_none();

        self.processes.retain_mut(|process| !is_ready() || process.serve(&mut self.gpu));
        for host in self.silent.extract_if(.., |_| is_ready()) {
            let process = Process::greet(host, &mut self.gpu)?;
            self.used_cuda |= process.is_some();
            self.processes.extend(process);
        }
        if is_ready() {
            self.silent.push(Host::new(self.door.accept()?.0, self.interrupt)?);
        }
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
                    (self.gpu.listener)(Event::Warning(warning.to_owned()));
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
    let gpu = Gpu { device, listener, said: HashSet::new() };
    let (silent, processes, mut output) = (Vec::new(), Vec::new(), Vec::new());
    let mut server = Server { door, gpu, interrupt, silent, processes, used_cuda: false };

    let served = server.run(&running, &mut output);
    if let Some(signal) = interrupt().or(served.is_err().then_some(Signal::KILL.as_raw())) {
        running.end(signal);
        janitor::end_children();
    }
    for mut process in server.processes {
        process.abandon(&mut server.gpu);
    }
    let status = running.waiter.join().expect("waiting does not panic")?;
    output.extend(std::iter::from_fn(|| running.output.recv_timeout(GRACE).ok()).flatten());
    served.map(|()| Ended { status, output, used_cuda: server.used_cuda })
}
