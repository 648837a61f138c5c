//! The Heddle GPU as synthesizable hardware.
