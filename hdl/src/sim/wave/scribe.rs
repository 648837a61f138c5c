//! The thread that turns a log of values into a file, so that the simulation need not wait for that.

use std::io;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use super::file::WaveFile;
use super::{CLOCK, CYCLE, FIRST_CAPTION, Recorded, Trace};

/// The log is handed over when it has so many words.
const PAGE_WORDS: usize = 1 << 16;
/// The simulation waits when it is so many pages ahead.
const MOST_PAGES: usize = 256;

/// The start of a cycle.
pub(super) struct Heading {
    pub time: u64,
    pub cycle: u64,
    /// The number and the text of each that is new.
    pub captions: Vec<(usize, String)>,
}

/// Some cycles.
#[derive(Default)]
pub(crate) struct Page {
    /// Each with the place where its words end.
    headings: Vec<(Heading, usize)>,
    /// The number of each value that may have changed, and then its limbs.
    pub words: Vec<u64>,
}

pub(super) struct Scribe {
    pub page: Page,
    /// Absent once the file is to be closed.
    pages: Option<SyncSender<Page>>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

struct Desk {
    file: WaveFile,
    values: Vec<Recorded>,
    /// The limbs that the file last got for each value, where it has got any.
    last: Vec<u64>,
    /// The numbers of the values that have changed in this cycle.
    changed: Vec<usize>,
    caption_lengths: Vec<usize>,
    end: u64,
}

impl Desk {
    fn cycle(
        &mut self,
        Heading { time, cycle, captions }: Heading,
        mut words: &[u64],
    ) -> io::Result<()> {
        self.file.advance(time)?;
        self.file.bits(CLOCK, 1, &[1])?;
        self.file.bits(CYCLE, 64, &[cycle])?;
        for (index, text) in captions {
            self.file.text(FIRST_CAPTION + index, self.caption_lengths[index], &text)?;
        }
        while let Some(&value) = words.split_off_first() {
            let Recorded { width, place, is_written, .. } = &mut self.values[value as usize];
            let limbs = words.split_off(..width.div_ceil(64)).expect("the log has a value's limbs");
            let last = self.last[*place..].iter_mut().zip(limbs);
            let changes = last
                .fold(0, |changes, (last, &limb)| changes | (std::mem::replace(last, limb) ^ limb));
            if !std::mem::replace(is_written, true) || changes != 0 {
                self.changed.push(value as usize);
            }
        }
        // So every engine writes the same text, which `diff` can compare.
        if matches!(self.file, WaveFile::Vcd(..)) {
            self.changed.sort_unstable();
        }
        for value in self.changed.drain(..) {
            let Recorded { variable, width, texts, place, .. } = &mut self.values[value];
            let limbs = &self.last[*place..][..width.div_ceil(64)];
            self.file.bits(*variable, *width, limbs)?;
            for (variable, wording) in texts {
                self.file.text(*variable, wording.length(), &wording.text(limbs))?;
            }
        }
        self.end = time + Trace::PERIOD;
        self.file.advance(time + Trace::PERIOD / 2)?;
        self.file.bits(CLOCK, 1, &[0])
    }

    fn copy(mut self, pages: impl Iterator<Item = Page>) -> io::Result<()> {
        for Page { headings, words } in pages {
            let mut start = 0;
            for (heading, end) in headings {
                self.cycle(heading, &words[std::mem::replace(&mut start, end)..end])?;
            }
        }
        self.file.advance(self.end)?;
        self.file.finish()
    }
}

impl Scribe {
    pub fn new(file: WaveFile, values: Vec<Recorded>, trace: &Trace) -> Self {
        let last = vec![0; values.last().map_or(0, |it| it.place + it.width.div_ceil(64))];
        let caption_lengths = trace.captions.iter().map(|&(_, length)| length).collect();
        // Even a waveform with no cycle in it needs a length, or viewers refuse it.
        let desk =
            Desk { file, values, last, changed: Vec::new(), caption_lengths, end: Trace::PERIOD };
        let (pages, received) = sync_channel(MOST_PAGES);
        let thread = thread::spawn(move || desk.copy(received.into_iter()));
        Self { page: Page::default(), pages: Some(pages), thread: Some(thread) }
    }

    /// Whether nothing has gone wrong yet.
    pub fn is_writing(&self) -> bool {
        self.pages.is_some()
    }

    /// Ends a cycle, whose values are on the page.
    pub fn end_cycle(&mut self, heading: Heading) {
        self.page.headings.push((heading, self.page.words.len()));
        if self.page.words.len() + self.page.headings.len() >= PAGE_WORDS {
            self.turn_page();
        }
    }

    fn turn_page(&mut self) {
        let fresh =
            Page { words: Vec::with_capacity(self.page.words.capacity()), ..Page::default() };
        let full = std::mem::replace(&mut self.page, fresh);
        self.pages = self.pages.take().filter(|pages| pages.send(full).is_ok());
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.turn_page();
        self.pages = None;
        let ended = self.thread.take().map_or(Ok(Ok(())), JoinHandle::join);
        ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Scribe {
    fn drop(&mut self) {
        drop(self.finish());
    }
}
