//! The options that choose the launches which run on the RTL.

use heddle_gpu::{Choice, KernelName};

#[derive(clap::Args)]
pub struct ChoiceOptions {
    /// Run only this kernel's launches on the RTL, and the others on the golden model
    #[arg(long, value_name = "NAME|regex:PATTERN")]
    kernel_name: Option<KernelName>,
    /// Leave the first N launches that match to the golden model
    #[arg(long, value_name = "N", default_value_t = 0)]
    launch_skip: u64,
    /// Run only N launches on the RTL
    #[arg(long, value_name = "N")]
    launch_count: Option<u64>,
    /// With `off`, run no launch on the RTL before the program calls cudaProfilerStart
    #[arg(long, value_name = "on|off", default_value = "on", action = clap::ArgAction::Set, value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    profile_from_start: bool,
    /// Run only the start of a large grid on the RTL, and estimate the cycles of the whole
    #[arg(long)]
    sample: bool,
}

impl ChoiceOptions {
    pub fn choice(&self) -> Choice {
        let mut choice = Choice::default();
        choice.kernel_name.clone_from(&self.kernel_name);
        (choice.launch_skip, choice.launch_count) = (self.launch_skip, self.launch_count);
        (choice.waits_for_start, choice.sample) = (!self.profile_from_start, self.sample);
        choice
    }
}
