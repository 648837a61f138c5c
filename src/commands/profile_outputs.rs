//! `--html` and `--perfetto`, which `profile` and `exec` take.

use std::path::{Path, PathBuf};

use heddle_gpu::profile::Profile;
use heddle_gpu::profiler::{Analysis, MOST_LISTED, by_kernel};
use heddle_gpu::{Config, InputError, Report, files};
use serde_json::json;

use super::reply::Reply;

#[derive(clap::Args)]
pub struct Outputs {
    /// Write the profile as a page, with a roofline, the annotated source and a timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the profile's timeline as a trace that Perfetto opens
    #[arg(long, value_name = "FILE.json")]
    perfetto: Option<PathBuf>,
}

/// The job or the program that was profiled, and on what.
pub struct Subject<'a> {
    pub path: &'a Path,
    pub machine: &'a str,
    pub config: &'a Config,
}

impl Outputs {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.html.iter().chain(&self.perfetto)
    }

    /// Makes sure that the files can be written, and would replace no input.
    pub fn prepare(&self, inputs: &[&Path]) -> Result<(), InputError> {
        if self.html.is_some() && self.html == self.perfetto {
            return Err(InputError::new("--html and --perfetto name the same file"));
        }
        self.files().try_for_each(|output| {
            files::keep_inputs(output, inputs.iter().copied())?;
            output.parent().map_or(Ok(()), files::create_folder)
        })
    }

    /// Writes the files. The JSON has the numbered launches under `key`.
    pub fn report<'a>(
        &self,
        &Subject { path, machine, config }: &Subject<'_>,
        launches: impl Iterator<Item = (u32, (&'a Report, &'a Profile))>,
        key: &str,
    ) -> Reply {
        let launches = Vec::from_iter(launches);
        let analysis = Analysis::new(config, launches.iter().copied());
        let kernels = (launches.len() > MOST_LISTED).then(|| by_kernel(launches));
        let summed = kernels.as_ref().map(|kernels| Analysis::of_kernels(config, kernels));
        let for_people = summed.as_ref().unwrap_or(&analysis);
        let mut reply = Reply::new(for_people.text(machine), json!({ key: analysis.json() }));

        let title = format!("{} on {machine}", path.display());
        let page = self.html.as_ref().map(|path| (path, for_people.html(&title)));
        let trace = self.perfetto.as_ref().map(|path| (path, analysis.perfetto()));
        for (path, contents) in page.into_iter().chain(trace) {
            let kept = files::keep_inputs(path, analysis.sources());
            if let Err(error) = kept.and_then(|()| files::write(path, contents.as_bytes())) {
                reply.refuse(&error);
            }
        }
        reply
    }
}
