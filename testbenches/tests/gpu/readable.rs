//! A person can read the GPU's Verilog, and find its names in a waveform.

use std::collections::HashSet;

use heddle_hdl::{Options, Simulator, Trace, VerilogFile};
use heddle_isa::Config;
use vcd::{Parser, ScopeItem};

use crate::support::design;

fn files(config: &Config) -> Vec<VerilogFile> {
    design(config).verilog(&Default::default())
}

/// The wire or register that a line declares, and the comment after it.
fn declaration(line: &str) -> Option<(&str, &str)> {
    let (code, comment) = line.split_once("//").unwrap_or((line, ""));
    let mut words = code.split_whitespace().skip_while(|word| ["input", "output"].contains(word));
    words.next().filter(|word| ["wire", "reg"].contains(word))?;
    Some((words.find(|word| !word.starts_with('['))?.trim_end_matches([',', ';']), comment))
}

fn is_temporary(name: &str) -> bool {
    name.starts_with("_t")
}

#[test]
fn at_most_a_tenth_of_the_declared_signals_are_temporaries() {
    let files = files(&Config::tiny());
    let lines = files.iter().flat_map(|file| file.text.lines());
    let names = Vec::from_iter(lines.filter_map(declaration).map(|(name, _)| name));
    let temporaries = names.iter().filter(|name| is_temporary(name)).count();
    assert!(temporaries > 0 && 10 * temporaries <= names.len(), "{temporaries} of {}", names.len());
}

#[test]
fn every_module_says_what_it_does_and_no_line_passes_column_120() {
    for file in [Config::tiny(), Config::fermi()].iter().flat_map(files) {
        let (above, _) = file.text.split_once("\nmodule ").unwrap();
        let comment = above.lines().skip(1).filter_map(|line| line.strip_prefix("// "));
        let sentences = comment.filter(|line| !line.starts_with("From rtl/"));
        assert!(sentences.flat_map(str::split_whitespace).count() >= 5, "{}", file.name);
        let long = file.text.lines().find(|line| line.chars().count() > 120);
        assert_eq!(long, None, "{}", file.name);
    }
}

#[test]
fn no_name_has_a_tuple_index_but_the_documented_ports_of_the_write_crossbar() {
    for config in [Config::tiny(), Config::fermi(), Config::ulx3s()] {
        let mut names = design(&config).named_by_tuple_index();
        names.retain(|name| !name.starts_with("crossbar_1."));
        assert_eq!(names, [""; 0]);
    }
}

#[test]
fn opcodes_are_decoded_by_name_and_never_by_shifting_a_constant() {
    let files = files(&Config::tiny());
    let has_case = |file: &VerilogFile| file.text.contains("\n      OPCODE_FADD, OPCODE_FMUL");
    assert!(files.iter().any(|file| file.text.contains("localparam [6:0] OPCODE_FFMA")));
    assert!(files.iter().any(has_case));
    for line in files.iter().flat_map(|file| file.text.lines()) {
        let words = Vec::from_iter(line.split([' ', '(']));
        assert!(!words.windows(2).any(|it| it[0].starts_with("128'h") && it[1] == ">>"), "{line}");
    }
}

fn variables(items: &[ScopeItem], prefix: &str, found: &mut HashSet<String>) {
    for item in items {
        match item {
            ScopeItem::Scope(it) => {
                variables(&it.items, &format!("{prefix}{}.", it.identifier), found)
            }
            ScopeItem::Var(it) => _ = found.insert(format!("{prefix}{}", it.reference)),
            _ => {}
        }
    }
}

#[test]
fn every_name_that_an_author_gave_is_in_the_waveform() {
    let (gpu, folder) = (design(&Config::tiny()), tempfile::tempdir().unwrap());
    let path = folder.path().join("gpu.vcd");
    let options = Options { trace: Some(Trace::new(&path)), ..Options::default() };
    Simulator::new(&gpu, options).unwrap().finish_trace().unwrap();
    let header = Parser::new(&std::fs::read(path).unwrap()[..]).parse_header().unwrap();
    let mut recorded = HashSet::new();
    variables(&header.items, "", &mut recorded);
    for signal in gpu.signals() {
        assert!(recorded.contains(&format!("gpu.{}", signal.path)), "{}", signal.path);
    }

    // The Verilog is a second witness: of each wire that it works out, and of the other variables
    // that it lists.
    let mut checked = 0;
    for (module, file) in gpu.modules().iter().zip(gpu.verilog(&Default::default())) {
        let scope = format!("gpu.{}.", gpu.instances_of(&module.name)[0]).replace("..", ".");
        let statements = file.text.lines().filter(|line| line.contains(" = "));
        for (name, comment) in statements.filter_map(declaration) {
            let others = comment.split_once("also ").into_iter().flat_map(|it| it.1.split(", "));
            let own = Some(name).filter(|name| !is_temporary(name) && !name.ends_with("_chain"));
            for name in own.into_iter().chain(others) {
                let is_there = |name| recorded.contains(&format!("{scope}{name}"));
                assert!(is_there(name) || is_there(name.trim_end_matches('_')), "{scope}{name}");
                checked += 1;
            }
        }
    }
    assert!(checked > 1000, "{checked}");
}
