//! The manual's tables of what a command prints.

use heddle_figures::{grouped, hold};
use heddle_tiers::full_test;

use crate::support::{Folder, repository};

const KERNELS: [&str; 10] = [
    "bfs",
    "black_scholes",
    "histogram",
    "mandelbrot",
    "matmul_tiled",
    "nbody",
    "reduce",
    "saxpy",
    "sgemm",
    "stencil_3d",
];

#[full_test]
fn the_three_schedulers_compare_as_the_manual_says() {
    const PAGE: &str = "docs/sweeps.md";
    let jobs = KERNELS.map(|it| repository(&format!("testbenches/silicon/kernels/{it}/job.toml")));
    let options = "sweep --vary scheduler=round-robin,greedy-then-oldest,two-level \
                   --area=warp_scheduler --out grid --json";
    let words = Vec::from_iter(options.split(' ').chain(jobs.iter().map(String::as_str)));
    let json = Folder::new().heddle(&words).succeeds().json();
    let figures = |job: &str, key: &str| {
        let rows = json["rows"].as_array().unwrap().iter().filter(|row| row["job"] == job);
        let figures = Vec::from_iter(rows.map(|row| row["figures"][key].as_u64().unwrap()));
        <[u64; 3]>::try_from(figures).unwrap()
    };

    let mut means = [1.0; 2];
    for (kernel, job) in KERNELS.iter().zip(&jobs) {
        let [first, others @ ..] = figures(job, "cycles");
        let ratios = others.map(|cycles| cycles as f64 / first as f64);
        let [greedy, two_level] = ratios.map(|ratio| format!("{ratio:.3}"));
        let row = format!("| `{kernel}` | {{}} | {{}} | {{}} |");
        hold(PAGE, &row, &[grouped(first), greedy, two_level]);
        means = [0, 1].map(|at| means[at] * ratios[at].powf(1.0 / KERNELS.len() as f64));
    }
    hold(PAGE, "| Geometric mean | | {} | {} |", &means.map(|mean| format!("{mean:.3}")));
    let luts = figures(&jobs[0], "lut4");
    hold(PAGE, "| LUT4 of one scheduler | {} | {} | {} |", &luts.map(grouped));
    assert!(means[0] < means[1].min(1.0), "the page says that greedy has the best mean");
}
