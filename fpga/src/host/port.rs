//! The serial port, as frames.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

use serialport::SerialPort;

use crate::protocol::{BAUD, FLAG};

/// How long one call to the system may wait.
const TICK: Duration = Duration::from_millis(20);

pub struct Port {
    port: Box<dyn SerialPort>,
    unread: Vec<u8>,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

impl Port {
    pub fn open(path: &Path) -> serialport::Result<Self> {
        let builder = serialport::new(path.to_string_lossy(), BAUD).timeout(TICK);
        #[cfg(unix)]
        let port = {
            // The lock that this leaves still keeps a second Heddle out. A terminal's exclusive mode
            // would outlive the process on a virtual board, and keep the next run out too.
            let mut port = builder.open_native()?;
            port.set_exclusive(false)?;
            Box::new(port)
        };
        #[cfg(not(unix))]
        let port = builder.open()?;
        Ok(Self { port, unread: Vec::new(), bytes_sent: 0, bytes_received: 0 })
    }

    /// Bytes that the line has no room for are lost, like any others that get no reply.
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.bytes_sent += bytes.len() as u64;
        match self.port.write_all(bytes) {
            Err(error) if error.kind() == ErrorKind::TimedOut => Ok(()),
            result => result,
        }
    }

    /// The bytes up to the next flag, if it comes before `deadline`.
    pub fn receive(&mut self, deadline: Instant) -> io::Result<Option<Vec<u8>>> {
        let mut searched = 0;
        loop {
            if let Some(flag) = self.unread[searched..].iter().position(|&byte| byte == FLAG) {
                let mut frame: Vec<u8> = self.unread.drain(..=searched + flag).collect();
                frame.pop();
                return Ok(Some(frame));
            }
            if Instant::now() >= deadline {
                return Ok(None);
            }
            searched = self.unread.len();
            let mut bytes = [0; 4096];
            match self.port.read(&mut bytes) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(count) => {
                    self.bytes_received += count as u64;
                    self.unread.extend(&bytes[..count]);
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted) => {}
                Err(error) => return Err(error),
            }
        }
    }
}
