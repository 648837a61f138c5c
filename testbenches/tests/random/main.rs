//! Random input: generated PTX against silicon, and damaged files against the parsers.

mod damage;
mod parsers;
mod recorded;
