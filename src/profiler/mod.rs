//! Explains recorded [profiles](crate::profile): where the cycles went, line by line, and what to
//! do about it. `heddle profile` prints this, and `docs/profiling.md` is the guide.

mod advice;
mod html;
mod kernels;
mod legend;
mod lines;
mod perfetto;
mod sources;
mod summary;
mod text;
mod units;

use std::path::Path;

pub use self::kernels::{MOST_LISTED, Summed, by_kernel};
pub(crate) use self::sources::{Sources, is_toolkits};
use self::summary::Summary;
use crate::profile::Profile;
use crate::{Config, Report};

/// What the profiles of some launches show.
pub struct Analysis<'a> {
    launches: Vec<Summary<'a>>,
}

impl<'a> Analysis<'a> {
    /// Analyses launches that ran on `config`. Each comes with the number that it is shown under.
    pub fn new<'b: 'a>(
        config: &'a Config,
        launches: impl IntoIterator<Item = (u32, (&'b Report, &'b Profile))>,
    ) -> Self {
        let summarise = |(number, (report, profile))| Summary::new(number, report, profile, config);
        Self { launches: launches.into_iter().map(summarise).collect() }
    }

    /// Analyses [sums](by_kernel) of launches, each as if it were one launch.
    pub fn of_kernels(config: &'a Config, kernels: &'a [Summed]) -> Self {
        let summarise =
            |Summed { longest: (number, cycles), launches, report, profile }: &'a Summed| {
                let summary = Summary::new(*number, report, profile, config);
                Summary { launches: *launches, timeline_cycles: *cycles, ..summary }
            };
        Self { launches: kernels.iter().map(summarise).collect() }
    }

    /// The report for a terminal, which calls the machine by this name.
    pub fn text(&self, machine: &str) -> String {
        text::render(machine, &self.launches)
    }

    /// A list with an object for each launch.
    pub fn json(&self) -> serde_json::Value {
        serde_json::json!(self.launches)
    }

    /// A page with a roofline, the annotated source and a timeline. It needs no other file.
    pub fn html(&self, title: &str) -> String {
        html::render(title, &self.launches)
    }

    /// The timeline, as a trace that Perfetto opens.
    pub fn perfetto(&self) -> String {
        perfetto::render(&self.launches)
    }

    /// The source files that were read for their lines. A file may be listed more than once.
    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        let lines = self.launches.iter().flat_map(|launch| &launch.lines);
        let callers = lines.clone().flat_map(|line| &line.inlined).flat_map(|it| &it.callers);
        lines.map(|line| &line.place).chain(callers).filter_map(|place| place.path.as_deref())
    }
}
