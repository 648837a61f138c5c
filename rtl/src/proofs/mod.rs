//! Harnesses for proving units, which are no part of the GPU. `docs/proofs.md` is the guide.
//!
//! A harness is a top module around the real unit. Its inputs are free, and gated so that whatever
//! they do is legal; so a proof assumes nothing that is not built here. *Ghost* registers remember
//! what the unit ought to do, assertions compare, and covers show that something happens at all.

mod axi_lite;
mod axi_master;
mod barrier;
mod crossbar;
mod divergence;
mod ghost;
mod issue;
mod l1;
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
    /// Unreset registers and memories must be taken to start with any value.
    pub design: Design,
    /// The sizes of the unit in it, in words.
    pub sizes: String,
}

impl Proof {
    /// Every proof.
    pub const ALL: &[Self] = &[
        scheduler::ROUND_ROBIN,
        scheduler::GREEDY_THEN_OLDEST,
        issue::PROOF,
        scoreboard::PROOF,
        crossbar::PROOF,
        streams::QUEUES,
        streams::ARBITER,
        divergence::PROOF,
        barrier::PROOF,
        l1::SETS,
        l1::WAYS,
        axi_master::PROOF,
        axi_lite::PROOF,
    ];

    /// Builds it at the sizes of a machine that has passed [`Config::check`], or else small.
    pub fn harness(&self, machine: Option<&Config>) -> Result<Harness, Error> {
        let mut config = machine.cloned().unwrap_or_else(|| {
            let mut config = Config::tiny();
            (self.small)(&mut config);
            config
        });
        // The harnesses' data is too narrow for check bits, and there is no array to borrow.
        (config.ecc, config.small_shared_bytes) = (false, 0);
        let mut sizes = String::new();
        let design = elaborate("proof", |m| sizes = (self.harness)(m, &config))?;
        Ok(Harness { design, sizes })
    }
}
