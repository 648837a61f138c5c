//! The golden model, lockstep and the generator, through their public interfaces.

mod evaluate;
mod generate;
mod golden;
mod lockstep;
mod racing;
mod rig;
