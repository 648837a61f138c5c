//! The host's end of the serial link: one request at a time, sent again until it is answered.
//!
//! Frames grow while they pass quickly and whole, and shrink when they do not. So one link suits a
//! clean USB adapter, a noisy wire and a simulation that is a thousand times slower.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use heddle_runtime::EngineError;

use super::port::Port;
use crate::protocol::{Action, DAMAGED, Header, MAX_WORDS, RESTARTED, Space, decode, encode};

/// The wait for a reply, which doubles with each of [`MAX_TIMEOUTS`].
const FIRST_WAIT: Duration = Duration::from_millis(200);
const MAX_TIMEOUTS: u32 = 5;
/// The damaged frames after which a request is given up.
const MAX_DAMAGED: u32 = 100;
/// The words in the shortest frames. A write to the control port has no more, so it is never split
/// under a new number, and never happens twice.
const MIN_WORDS: usize = 16;
/// How many words the board fills in the time that one takes to cross the line, at the least.
const FILL_SPEED: usize = 32;

/// What has crossed a serial line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Bytes to the board.
    pub bytes_sent: u64,
    /// Bytes from the board.
    pub bytes_received: u64,
    /// Requests that were sent again.
    pub retries: u64,
}

pub struct Link {
    path: PathBuf,
    port: Port,
    number: u8,
    frame_words: usize,
    retries: u64,
}

enum Attempt {
    Answered(Vec<u32>),
    Damaged,
    TimedOut,
}

impl Link {
    pub fn open(path: &Path) -> Result<Self, EngineError> {
        let port = Port::open(path).map_err(|error| {
            EngineError::Host(format!(
                "{}: cannot open the serial port: {error}; check its name, that you may use it (on \
                 Linux, the group `dialout` may), and that no other program has it open",
                path.display()
            ))
        })?;
        Ok(Self { path: path.to_owned(), port, number: 0, frame_words: MIN_WORDS, retries: 0 })
    }

    pub fn traffic(&self) -> Traffic {
        let Port { bytes_sent, bytes_received, .. } = self.port;
        Traffic { bytes_sent, bytes_received, retries: self.retries }
    }

    pub fn failure(&self, message: impl Display) -> EngineError {
        EngineError::Host(format!("{}: {message}", self.path.display()))
    }

    pub fn load(&mut self, space: Space, at: usize, count: usize) -> Result<Vec<u32>, EngineError> {
        self.transfer(space, Action::Read, at, count, &[])
    }

    pub fn store(&mut self, space: Space, at: usize, words: &[u32]) -> Result<(), EngineError> {
        self.transfer(space, Action::Write, at, words.len(), words).map(drop)
    }

    pub fn clear(&mut self, space: Space, at: usize, count: usize) -> Result<(), EngineError> {
        self.transfer(space, Action::Fill, at, count, &[0]).map(drop)
    }

    fn transfer(
        &mut self,
        space: Space,
        action: Action,
        at: usize,
        total: usize,
        data: &[u32],
    ) -> Result<Vec<u32>, EngineError> {
        let mut answers = Vec::new();
        let (mut done, mut damaged, mut timeouts, mut last_count) = (0, 0, 0, 0);
        while done < total {
            let most = self.frame_words * if action == Action::Fill { FILL_SPEED } else { 1 };
            let count = most.min(total - done);
            if std::mem::replace(&mut last_count, count) != count {
                self.number = self.number.wrapping_add(1);
            }
            let header = Header { count: count as u16, space, action, number: self.number }.word();
            let data = if action == Action::Write { &data[done..][..count] } else { data };
            let request = [&[header, (at + done) as u32], data].concat();
            let reply_words = if action == Action::Read { count } else { 0 };

            let sent = Instant::now();
            let deadline = sent + FIRST_WAIT * (1 << timeouts);
            match self.attempt(space, &request, reply_words, deadline)? {
                Attempt::Answered(words) => {
                    if timeouts > 0 {
                        self.shrink();
                    } else if damaged == 0 && count == most && sent.elapsed() < FIRST_WAIT / 4 {
                        self.frame_words = (2 * self.frame_words).min(MAX_WORDS);
                    }
                    answers.extend(words);
                    (done, damaged, timeouts, last_count) = (done + count, 0, 0, 0);
                    continue;
                }
                Attempt::Damaged => {
                    damaged += 1;
                    self.shrink();
                }
                Attempt::TimedOut => timeouts += 1,
            }
            if damaged == MAX_DAMAGED || timeouts == MAX_TIMEOUTS {
                return Err(self.give_up(damaged));
            }
            self.retries += 1;
        }
        Ok(answers)
    }

    fn shrink(&mut self) {
        self.frame_words = (self.frame_words / 2).max(MIN_WORDS);
    }

    fn attempt(
        &mut self,
        space: Space,
        request: &[u32],
        reply_words: usize,
        deadline: Instant,
    ) -> Result<Attempt, EngineError> {
        let lost = |link: &Self, error| link.failure(format!("the serial port failed: {error}"));
        self.port.send(&encode(request)).map_err(|error| lost(self, error))?;
        while let Some(frame) = self.port.receive(deadline).map_err(|error| lost(self, error))? {
            match decode(&frame).as_deref() {
                None | Some([DAMAGED]) => return Ok(Attempt::Damaged),
                Some([RESTARTED]) if space != Space::Description => {
                    return Err(self.failure("the board was reset or reloaded; run the job again"));
                }
                Some([header, words @ ..])
                    if *header == request[0] && words.len() == reply_words =>
                {
                    return Ok(Attempt::Answered(words.to_vec()));
                }
                // This answers a request that was sent twice.
                Some(_) => {}
            }
        }
        Ok(Attempt::TimedOut)
    }

    fn give_up(&self, damaged: u32) -> EngineError {
        self.failure(if damaged == MAX_DAMAGED {
            "nothing arrives whole; check the cable, and that this port is the board's".to_owned()
        } else {
            format!(
                "the board has not answered for {:.0} seconds; check that this port is the board's, \
                 and that a bitstream from `heddle bitstream` is loaded, which makes LED 0 blink",
                (FIRST_WAIT * ((1 << MAX_TIMEOUTS) - 1)).as_secs_f64()
            )
        })
    }
}
