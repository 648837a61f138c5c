//! Sums the profiles of a kernel's launches.

use crate::profile::Profile;
use crate::{Counter, Report};

/// With more launches than this, reports for people have a sum for each kernel in their place.
pub const MOST_LISTED: usize = 10;

/// The launches that ran one piece of machine code in blocks of one shape.
pub struct Summed {
    /// The number and the cycles of the longest of them, whose grid and timeline it has.
    pub(super) longest: (u32, u64),
    pub(super) launches: usize,
    pub(super) report: Report,
    pub(super) profile: Profile,
}

/// In the order of their first launches. Each launch comes with its number.
pub fn by_kernel<'a>(
    launches: impl IntoIterator<Item = (u32, (&'a Report, &'a Profile))>,
) -> Vec<Summed> {
    let mut all = Vec::<Summed>::new();
    for (number, (report, profile)) in launches {
        let this = (number, report.outcome.counters.get(Counter::Cycles).unwrap_or(0));
        let kind = |it: &Report| (it.shape.block, it.shape.shared_bytes, it.lent_bytes);
        let is_alike = |it: &&mut Summed| {
            kind(&it.report) == kind(report) && it.report.kernel == report.kernel
        };
        let Some(sum) = all.iter_mut().find(is_alike) else {
            all.push(Summed {
                longest: this,
                launches: 1,
                report: report.clone(),
                profile: profile.clone(),
            });
            continue;
        };
        sum.launches += 1;
        sum.report.include(report);
        sum.profile.include(profile);
        if this.1 > sum.longest.1 {
            (sum.longest, sum.report.shape, sum.profile.truncated) =
                (this, report.shape, profile.truncated);
            sum.profile.timeline.clone_from(&profile.timeline);
        }
    }
    all
}
