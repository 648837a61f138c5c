//! Compiles PTX to Heddle machine code.
