//! The golden model, lockstep and the generator, through their public interfaces.

mod barriers;
mod calls;
mod campaign;
mod evaluate;
mod generate;
mod golden;
mod hang;
mod lockstep;
mod lockstep_barriers;
mod lockstep_operands;
mod mutate;
mod planted;
mod racing;
mod rig;
mod store;
