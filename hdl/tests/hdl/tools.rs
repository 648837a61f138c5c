//! Runs Icarus, Verilator and Yosys on exported Verilog.

use std::process::Command;

use heddle_hdl::{Design, VerilogOptions};
use tempfile::TempDir;

/// A folder of Verilog files.
pub struct Export {
    folder: TempDir,
    files: Vec<String>,
    top: String,
}

impl Export {
    pub fn new(design: &Design, options: &VerilogOptions) -> Self {
        let files = design.verilog(options);
        let top = files[0].name.trim_end_matches(".v").to_owned();
        let mut export = Export { folder: TempDir::new().unwrap(), files: Vec::new(), top };
        files.iter().for_each(|file| export.add(&file.name, &file.text));
        export
    }

    fn add(&mut self, name: &str, text: &str) {
        std::fs::write(self.folder.path().join(name), text).unwrap();
        self.files.push(name.to_owned());
    }

    /// What the tool printed, as an error if it failed.
    fn run(&self, tool: &str, arguments: &[&str], files: &[String]) -> Result<String, String> {
        let output =
            Command::new(tool).args(arguments).args(files).current_dir(&self.folder).output();
        let output = output.unwrap_or_else(|error| panic!("`{tool}` must be on PATH: {error}"));
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() { Ok(text) } else { Err(text) }
    }

    /// What `bench` prints under Icarus, with assertions on.
    pub fn icarus(mut self, bench: &str) -> String {
        self.add("bench.v", bench);
        let arguments = ["-g2005", "-DHEDDLE_CHECKS", "-DHEDDLE_UNKNOWNS", "-o", "bench"];
        self.run("iverilog", &arguments, &self.files).unwrap();
        self.run("vvp", &["-n", "bench"], &[]).unwrap()
    }

    pub fn lint(&self) -> Result<String, String> {
        let arguments = [
            "--lint-only",
            "-Wall",
            "-DHEDDLE_CHECKS",
            "-DHEDDLE_COVERS",
            "--top-module",
            &self.top,
        ];
        self.run("verilator", &arguments, &self.files)
    }

    /// Runs a Yosys script after reading the files with `flags`.
    pub fn yosys(&self, flags: &str, script: &str) -> Result<String, String> {
        let (files, top) = (self.files.join(" "), &self.top);
        self.run(
            "yosys",
            &["-p", &format!("read_verilog {flags} {files}; hierarchy -top {top}; {script}")],
            &[],
        )
    }
}
