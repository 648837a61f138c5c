//! Benches for Heddle's components and for the whole GPU.
