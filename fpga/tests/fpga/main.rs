//! Tests of the shell's way to a bitstream.

mod bitstream;
