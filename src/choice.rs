//! Choosing the launches that run on the RTL, as Nsight Compute chooses those that it profiles.

use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::str::FromStr;

use heddle_runtime::{Engine, Routing};
use regex_lite::Regex;

use crate::names::demangled;

/// A kernel's name, or after `regex:` a regular expression that matches part of it.
#[derive(Clone, Debug)]
pub struct KernelName {
    text: String,
    pattern: Option<Regex>,
}

impl FromStr for KernelName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pattern = text.strip_prefix("regex:").map(Regex::new).transpose();
        Ok(Self { text: text.to_owned(), pattern: pattern.map_err(|error| error.to_string())? })
    }
}

impl Hash for KernelName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl KernelName {
    /// `image::blur<3>` also goes by `image::blur`, by `blur<3>`, by `blur`, and by its mangled name.
    fn matches(&self, mangled: &str) -> bool {
        let whole = demangled(mangled);
        let plain = whole.split('<').next().unwrap_or_default();
        let own = plain.rfind("::").map_or(0, |at| at + 2);
        let names = [mangled, &whole, plain, &whole[own..], &plain[own..]];
        match &self.pattern {
            Some(pattern) => names[1..].iter().any(|name| pattern.is_match(name)),
            None => names.contains(&&*self.text),
        }
    }
}

/// Which launches to study. The others run on the golden model, in the same memory.
#[derive(Clone, Debug, Default, Hash)]
#[non_exhaustive]
pub struct Choice {
    /// Only launches of this kernel.
    pub kernel_name: Option<KernelName>,
    /// How many of those to pass over.
    pub launch_skip: u64,
    /// How many to choose after that.
    pub launch_count: Option<u64>,
    /// None until the program calls `cudaProfilerStart`.
    pub waits_for_start: bool,
    /// Runs only the first blocks of a large grid on the RTL, and estimates the cycles of the whole.
    pub sample: bool,
    /// Writes each chosen launch as a job, in a folder of its own below this one.
    pub capture: Option<PathBuf>,
}

impl Choice {
    /// Whether it asks for anything but every launch, whole.
    pub fn is_made(&self) -> bool {
        let Self { kernel_name, launch_skip, launch_count, waits_for_start, sample, capture } =
            self;
        kernel_name.is_some()
            || *launch_skip > 0
            || launch_count.is_some()
            || *waits_for_start
            || *sample
            || capture.is_some()
    }

    pub(crate) fn routing(&self, stand_in: Option<Box<dyn Engine>>) -> Routing {
        let Self { kernel_name, launch_skip, launch_count, .. } = self.clone();
        let (wanted, mut numbers) =
            (launch_skip..launch_skip.saturating_add(launch_count.unwrap_or(u64::MAX)), 0..);
        let mut routing = Routing::default();
        routing.chooses = Box::new(move |kernel| {
            kernel_name.as_ref().is_none_or(|name| name.matches(kernel))
                && numbers.next().is_some_and(|it| wanted.contains(&it))
        });
        (routing.is_on, routing.samples) = (!self.waits_for_start, self.sample);
        (routing.stand_in, routing.capture) = (stand_in, self.capture.clone());
        routing
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_goes_by_each_of_its_names_and_by_no_part_of_one() {
        let matches =
            |text: &str| text.parse::<KernelName>().unwrap().matches("_ZN5image4blurILi3EEEvPf");
        let names = [
            "_ZN5image4blurILi3EEEvPf",
            "image::blur<3>",
            "image::blur",
            "blur<3>",
            "blur",
            "regex:^bl",
            "regex:age",
        ];
        assert!(names.into_iter().all(matches));
        assert!(
            !["blu", "image", "blur<4>", "regex:^lur", "regex:_ZN", ""].into_iter().any(matches)
        );
    }
}
