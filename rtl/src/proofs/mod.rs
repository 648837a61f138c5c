//! Harnesses for proving units, which are no part of the GPU. `docs/proofs.md` is the guide.
//!
//! A harness is a top module around the real unit. Its inputs are free, and gated so that whatever
//! they do is legal; so a proof assumes nothing that is not built here. *Ghost* registers remember
//! what the unit ought to do, assertions compare, and covers show that something happens at all.

mod atomic;
mod axi_lite;
mod axi_master;
mod barrier;
mod crossbar;
mod divergence;
mod ghost;
mod issue;
mod l1;
mod l2;
mod links;
mod load_store;
mod scheduler;
mod scoreboard;
mod streams;

use heddle_hdl::Error;

use crate::common::*;

/// A claim about a unit, which holds if no assertion of its harness can ever fail.
#[derive(Clone, Copy, Debug)]
pub struct Proof {
    /// What `heddle prove` calls it.
    pub name: &'static str,
    /// What it shows.
    pub claim: &'static str,
    /// Changes to `tiny` that make the proof quick.
    small: fn(&mut Config),
    /// Builds the harness, and describes its sizes.
    harness: fn(&Module, &Config) -> String,
}

/// What a model checker is given for a [`Proof`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Harness {
    /// The harness, around its unit.
    pub design: Design,
    /// Unreset registers and memories may be taken to start with zeros. Otherwise they have any value.
    pub starts_at_zero: bool,
    /// Covers inside the unit that the harness makes no attempt to reach.
    pub covers_left_out: &'static [&'static str],
    /// The sizes of the unit in it, in words.
    pub sizes: String,
}

impl Proof {
    /// Every proof.
    pub const ALL: &[Self] = &[
        scheduler::ROUND_ROBIN,
        scheduler::GREEDY_THEN_OLDEST,
        scheduler::TWO_LEVEL,
        issue::PROOF,
        scoreboard::PROOF,
        crossbar::PROOF,
        streams::QUEUES,
        streams::ARBITER,
        links::PROOF,
        divergence::PROOF,
        barrier::PROOF,
        load_store::PROOF,
        atomic::PROOF,
        l1::SETS,
        l1::WAYS,
        l2::DATA,
        l2::FLOW,
        axi_master::PROOF,
        axi_lite::PROOF,
    ];

    /// Whether it is about how one scheduler chooses, which another need not share.
    pub fn is_of_one_policy(&self) -> bool {
        [scheduler::ROUND_ROBIN, scheduler::GREEDY_THEN_OLDEST, scheduler::TWO_LEVEL]
            .iter()
            .any(|it| it.name == self.name)
    }

    /// Builds it at the sizes of a machine that has passed [`Config::check`], or else small.
    pub fn harness(&self, machine: Option<&Config>) -> Result<Harness, Error> {
        let mut config = machine.cloned().unwrap_or_else(|| {
            let mut config = Config::tiny();
            (self.small)(&mut config);
            config
        });
        // Check bits would tie the one bit that a harness watches to all the others, and there is no array to borrow.
        (config.ecc, config.small_shared_bytes) = (false, 0);
        let mut sizes = String::new();
        let proof = if machine.is_some() { l1::at_full_width(*self) } else { *self };
        let design = elaborate("proof", |m| sizes = (proof.harness)(m, &config))?;
        let starts_at_zero = [l2::DATA.name, l2::FLOW.name].contains(&self.name);
        let covers_left_out = l2::covers_out_of_reach(self).unwrap_or_default();
        Ok(Harness { design, starts_at_zero, covers_left_out, sizes })
    }
}
