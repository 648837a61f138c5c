//! The host side of the Heddle GPU.
