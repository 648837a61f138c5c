//! The README repeats a few figures, each as its page has it.

use crate::{settle, stated};

/// The README's phrase, and the page and the phrase that it takes its numbers from.
const COPIES: [(&str, &str, &str); 12] = [
    ("for all {} recorded jobs", "testbenches/silicon/README.md", "hold {} jobs"),
    ("reaches {}% of that card's FP32 peak", "docs/chip.md", "| {}% of 1030.4 |"),
    ("{}% of its FP64 peak", "docs/chip.md", "| {}% of 515.2 |"),
    ("{}% of its memory bandwidth", "docs/chip.md", "| {}% of 148.8 |"),
    ("{}% of its peak on `sgemm`", "docs/sm.md", "{}% of the FP32 peak, in a matrix product"),
    (
        "takes {}% of an ECP5-85F, and reaches {} MHz",
        "docs/fpga.md",
        "or {}% | 40 MHz | {} MHz | Bitstreams at",
    ),
    (
        "takes {}% of an ECP5-25F, and reaches {} MHz",
        "docs/fpga.md",
        "or {}% | 40 MHz | {} MHz | A bitstream | | `colorlight-i5`",
    ),
    ("is {} times as fast as Verilator on `fermi`", "docs/speed.md", "and {} on `fermi`. Heddle"),
    ("and {} times on the FPGA", "docs/speed.md", "is {} on `ulx3s`"),
    ("It builds `fermi` in {} s", "docs/speed.md", "`--set` on `fermi` | A simulator | {} s"),
    ("{} million thread instructions", "docs/speed.md", "{} million thread instructions"),
    ("{} random kernels on {} machines", "docs/fuzzing.md", "runs {} kernels on {} machines"),
];

pub(crate) fn settle_copies() {
    for (copy, page, original) in COPIES {
        settle("README.md", copy, &stated(page, original));
    }
}

#[test]
fn the_readme_says_what_the_manual_says() {
    let _turn = crate::take_turn();
    settle_copies();
}
