//! Runs Icarus, Verilator and Yosys on exported Verilog.

use heddle_hdl::{Design, VerilogOptions};
use heddle_runtime::tools::Tool;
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
    fn run(&self, tool: Tool, arguments: &[&str], files: &[String]) -> Result<String, String> {
        let mut command = tool.command().unwrap_or_else(|missing| panic!("{missing}"));
        let output =
            command.args(arguments).args(files).current_dir(&self.folder).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() { Ok(text) } else { Err(text) }
    }

    /// What `bench` prints under Icarus, with assertions on.
    pub fn icarus(mut self, bench: &str) -> String {
        self.add("bench.v", bench);
        let arguments = ["-g2005", "-DHEDDLE_CHECKS", "-DHEDDLE_UNKNOWNS", "-o", "bench"];
        self.run(Tool::Icarus, &arguments, &self.files).unwrap();
        self.run(Tool::Vvp, &["-n", "bench"], &[]).unwrap()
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
        self.run(Tool::Verilator, &arguments, &self.files)
    }

    /// Runs a Yosys script after reading the files with `flags`.
    pub fn yosys(&self, flags: &str, script: &str) -> Result<String, String> {
        let (files, top) = (self.files.join(" "), &self.top);
        self.run(
            Tool::Yosys,
            &["-p", &format!("read_verilog {flags} {files}; hierarchy -top {top}; {script}")],
            &[],
        )
    }
}
