//! Comparing a buffer with its `expect` file, and finding the launches behind its differences.

use std::collections::BTreeSet;
use std::fmt;

use super::{Buffer, Expectation, JobLaunch};
use crate::error::counted;
use crate::{Array, Element};

/// How many differences a comparison keeps.
const SHOWN: usize = 8;

/// How a buffer compares with its `expect` file. Its `Display` lists the first differences.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The buffer's name.
    pub buffer: String,
    /// Its elements.
    pub elements: usize,
    /// How many of them are wrong.
    pub wrong: usize,
    /// The first few of those.
    pub first: Vec<Difference>,
    /// The launches, from 0, that last changed a wrong element. For one that nothing changed, those
    /// that were given the buffer.
    pub suspects: BTreeSet<usize>,
}

/// A wrong element.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// Its place in the buffer, in row-major order.
    pub index: usize,
    /// What it is.
    pub got: Element,
    /// What it should be.
    pub expected: Element,
    /// The launch, from 0, that last changed it, and that launch's kernel.
    pub changed_by: Option<(usize, String)>,
}

impl Comparison {
    /// Whether no element is wrong.
    pub fn passed(&self) -> bool {
        self.wrong == 0
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (buffer, elements) = (&self.buffer, counted(self.elements, "element"));
        if self.passed() {
            return write!(f, "buffer `{buffer}`: {elements} as expected");
        }
        write!(f, "buffer `{buffer}`: {} of {elements} wrong", self.wrong)?;
        for Difference { index, got, expected, changed_by } in &self.first {
            write!(f, "\n  {buffer}[{index}] is {got}, expected {expected}; ")?;
            match changed_by {
                Some((launch, kernel)) => write!(f, "written by launch {} `{kernel}`", launch + 1)?,
                None => write!(f, "no launch changed it")?,
            }
        }
        match self.wrong - self.first.len() {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}

/// Follows a buffer from launch to launch.
pub(super) struct Checker<'a> {
    buffer: &'a Buffer,
    expectation: &'a Expectation,
    contents: Vec<u8>,
    /// For each element, one more than the last launch that changed it, or 0.
    changed_by: Vec<u32>,
}

impl<'a> Checker<'a> {
    /// A checker for a buffer that has an `expect` file.
    pub fn new(buffer: &'a Buffer) -> Option<Self> {
        let expectation = buffer.expectation.as_ref()?;
        let contents = match &buffer.initial {
            Some(array) => array.bytes().to_vec(),
            None => vec![0; buffer.bytes()],
        };
        let changed_by = vec![0; expectation.array.elements().len()];
        Some(Self { buffer, expectation, contents, changed_by })
    }

    pub fn bytes(&self) -> usize {
        self.contents.len()
    }

    pub fn after_launch(&mut self, launch: usize, contents: &[u8]) {
        if self.contents == contents {
            return;
        }
        let size = self.buffer.element_type.size();
        let elements = self.contents.chunks(size).zip(contents.chunks(size));
        for (changed_by, (before, after)) in self.changed_by.iter_mut().zip(elements) {
            if before.iter().ne(after) {
                *changed_by = launch as u32 + 1;
            }
        }
        self.contents.copy_from_slice(contents);
    }

    /// Compares the final contents of the job's buffer number `buffer`.
    pub fn compare(self, result: &Array, buffer: usize, launches: &[JobLaunch]) -> Comparison {
        let Expectation { array, tolerance } = self.expectation;
        let (mut wrong, mut first, mut suspects) = (0, Vec::new(), BTreeSet::new());
        let mut any_unchanged = false;
        let doubtful = if result.bytes() == array.bytes() { 0 } else { usize::MAX };
        for (index, (got, expected)) in
            result.elements().zip(array.elements()).enumerate().take(doubtful)
        {
            if tolerance.accepts(got, expected) {
                continue;
            }
            wrong += 1;
            let launch = (self.changed_by[index] as usize).checked_sub(1);
            suspects.extend(launch);
            any_unchanged |= launch.is_none();
            if first.len() < SHOWN {
                let changed_by = launch.map(|launch| (launch, launches[launch].kernel.clone()));
                first.push(Difference { index, got, expected, changed_by });
            }
        }
        if any_unchanged {
            suspects.extend((0..launches.len()).filter(|&launch| launches[launch].takes(buffer)));
        }
        if any_unchanged && suspects.is_empty() {
            suspects.extend(0..launches.len());
        }
        let elements = self.changed_by.len();
        Comparison { buffer: self.buffer.name.clone(), elements, wrong, first, suspects }
    }
}
