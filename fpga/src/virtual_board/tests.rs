//! The link's guarantees, frame by frame, on the exported shell.

use std::thread;
use std::time::{Duration, Instant};

use heddle_isa::Config;
use heddle_isa::control::{Control, STATUS_DONE};

use super::*;
use crate::host::Port;
use crate::protocol::{self, Action, DAMAGED, FLAG, Header, MAX_WORDS, RESTARTED, Space};
use crate::{Board, BoardEngine, MemoryKind};

/// A host that sends exactly what it is told to.
struct Host {
    port: Port,
    _board: VirtualBoard,
}

impl Host {
    /// The tests of the command use the same machine, so that it is built once.
    fn new() -> Self {
        let mut config = Config::tiny();
        (config.fp64_lanes, config.sfu_lanes) = (0, 0);
        let board = Board::find("ulx3s-85f").unwrap();
        let system = System::new(&board, &config, MemoryKind::BlockRam, board.mhz()).unwrap();
        let board = VirtualBoard::start(&system, &heddle_rtl::gpu(&config).unwrap(), None).unwrap();
        Self { port: Port::open(board.port()).unwrap(), _board: board }
    }

    fn greeted() -> Self {
        let mut host = Self::new();
        assert_eq!(host.read(Space::Description, 0, 1), [protocol::IDENTITY]);
        host
    }

    fn exchange(&mut self, line: &[u8]) -> Vec<u32> {
        self.port.send(line).unwrap();
        let reply = self.port.receive(Instant::now() + Duration::from_secs(60)).unwrap();
        protocol::decode(&reply.expect("the board replies")).unwrap()
    }

    fn read(&mut self, space: Space, at: u32, count: u16) -> Vec<u32> {
        let header = Header { count, space, action: Action::Read, number: 0 }.word();
        let reply = self.exchange(&protocol::encode(&[header, at]));
        reply.strip_prefix(&[header]).unwrap().to_vec()
    }
}

fn write(number: u8, space: Space, at: u32, words: &[u32]) -> Vec<u8> {
    let header = Header { count: words.len() as u16, space, action: Action::Write, number };
    protocol::encode(&[&[header.word(), at], words].concat())
}

#[test]
fn a_frame_with_any_byte_changed_or_lost_writes_nothing() {
    let mut host = Host::greeted();
    let special = [0x7e7d_7d7e, 0x5e5d_2000];
    host.exchange(&write(1, Space::Memory, 5, &special));
    let line = write(2, Space::Memory, 5, &[1, 0x7e]);
    for at in 1..line.len() - 1 {
        let (mut changed, mut short) = (line.clone(), line.clone());
        changed[at] ^= 0x81;
        short.remove(at);
        for damaged in [changed, short] {
            assert_eq!(host.exchange(&damaged), [DAMAGED], "byte {at}");
        }
    }
    assert_eq!(host.read(Space::Memory, 5, 2), special);
    host.exchange(&line);
    assert_eq!(host.read(Space::Memory, 5, 2), [1, 0x7e]);
}

#[test]
fn the_longest_frame_is_taken_and_a_longer_one_is_not() {
    let mut host = Host::greeted();
    host.exchange(&write(1, Space::Memory, 0, &[7; MAX_WORDS]));
    assert_eq!(host.exchange(&write(2, Space::Memory, 0, &[9; MAX_WORDS + 1])), [DAMAGED]);
    assert_eq!(host.read(Space::Memory, MAX_WORDS as u32 - 1, 1), [7]);
}

#[test]
fn a_repeated_start_is_answered_and_launches_nothing() {
    let mut host = Host::greeted();
    let word = |register: Control| register as u32 / 4;
    let done =
        |host: &mut Host| host.read(Space::Control, word(Control::Status), 1)[0] & STATUS_DONE != 0;
    // The retry of a request has its number; one that differs shows whether it was carried out.
    let start = |number| write(number, Space::Control, word(Control::Start), &[1]);
    host.exchange(&write(1, Space::Control, word(Control::GridX), &[1, 1, 1, 1024]));
    let answer = host.exchange(&write(2, Space::Control, word(Control::Start), &[0]));
    assert_eq!(host.exchange(&start(2)), answer);
    assert_eq!(host.read(Space::Control, word(Control::Status), 1), [0]);
    // The block is too large for the machine, so a launch ends at once.
    host.exchange(&start(3));
    assert!(done(&mut host));
}

#[test]
fn a_board_that_has_not_been_greeted_says_so() {
    assert_eq!(Host::new().exchange(&write(1, Space::Memory, 0, &[1])), [RESTARTED]);
}

/// Why an engine cannot be opened on a device that gives this reply to every request's header.
fn refusal(reply: fn(u32) -> Vec<u8>) -> String {
    let [mut device, host_end] = pseudo_terminal().unwrap();
    let path = PathBuf::from(host_end.name().unwrap());
    let engine = thread::spawn(move || BoardEngine::open(&path).err().unwrap().to_string());
    let mut line = Vec::new();
    while !engine.is_finished() {
        let mut byte = [0];
        match device.read(&mut byte).map(|_| byte) {
            Ok([FLAG]) if line.is_empty() => {}
            Ok([FLAG]) => {
                let request = protocol::decode(&std::mem::take(&mut line)).unwrap();
                device.write_all(&reply(request[0])).unwrap();
            }
            Ok(byte) => line.extend(byte),
            Err(error) => assert_eq!(error.kind(), ErrorKind::TimedOut),
        }
    }
    engine.join().unwrap()
}

#[test]
fn a_device_that_is_no_working_board_is_refused_with_advice() {
    let silent = refusal(|_| Vec::new());
    assert!(
        silent.contains("has not answered for 6 seconds") && silent.contains("LED 0"),
        "{silent}"
    );
    let garbled = refusal(|_| b"login: ~".to_vec());
    assert!(garbled.contains("nothing arrives whole"), "{garbled}");
    let newer =
        refusal(|header| protocol::encode(&[header, protocol::IDENTITY + 1, 0, 0])[1..].into());
    assert!(newer.contains("speaks protocol 0x48444202"), "{newer}");
}
