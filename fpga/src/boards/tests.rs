use super::*;

/// Why the ULX3S's file is refused with one piece of it changed.
fn refusal(old: &str, new: &str) -> String {
    let text = SHIPPED[0].1;
    assert!(text.contains(old), "{old}");
    BoardFile::parse(&text.replacen(old, new, 1)).unwrap_err().to_string()
}

#[test]
fn every_file_in_boards_is_shipped_and_names_a_preset() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../boards");
    assert_eq!(folder.read_dir().unwrap().count(), SHIPPED.len());
    for name in Board::names() {
        let machine = Board::find(name).unwrap().machine();
        assert!(Config::preset(machine.to_str().unwrap()).is_some(), "{name}");
    }
}

#[test]
fn each_mistake_is_named_with_its_line() {
    for (old, new, message) in [
        ("LFE5U-85F-6BG381C", "iCE40UP5K", "3:8: `iCE40UP5K` is no part"),
        ("loader", "leader", "4:1: unknown field `leader`"),
        ("serial_in = \"M1\"\n", "", "missing field `serial_in`"),
        ("\"G2\"", "\"G2\\\"; x\"", "is not the name of a pin"),
        ("\"G2\"", "G2", "10:7: this is not valid TOML"),
        ("\"M1\"", "\"g2\"", "13:13: pin G2 is given twice: for `oscillator` and `serial_in`"),
        ("\"D2\"", "\"D2\", \"D1\"", "at most 4 LEDs"),
        (
            "mhz = 25",
            "mhz = 25000000",
            "9:7: the PLL of this part needs an oscillator of 10 to 400",
        ),
        ("mhz = 25", "mhz = nan", "needs an oscillator"),
        ("\nmhz = ", "\nmhz = 1", "it must be from 16 to 60 with SDRAM"),
        ("block_ram_kb = 128", "block_ram_kb = 100", "a multiple of 8"),
        ("\"sdram\"", "\"ddr\"", "expected `bram` or `sdram`"),
        (", \"G19\"", "", "`address` needs 13 pins, and has 12"),
        ("\"N20\"", "\"N20\", \"A1\"", "`bank` needs 2 pins, and has 3"),
        ("LFE5U-85F-6BG381C", "xc7a35tcpg236-1", "only from an ECP5"),
    ] {
        let found = refusal(old, new);
        assert!(found.contains(message), "{found}");
    }
    let no_sdram = SHIPPED[0].1.split("[memory.sdram]").next().unwrap();
    assert!(BoardFile::parse(no_sdram).unwrap_err().message.contains("must give its pins"));
}

#[test]
fn a_pin_may_be_a_bare_number() {
    let board = Board::find("tang-nano-20k").unwrap();
    let file = BoardFile::parse(&SHIPPED[3].1.replace("\"69\"", "69")).unwrap();
    let constraints = |board: &Board| board.constraints(MemoryKind::BlockRam).text;
    assert_eq!(constraints(&Board { file, ..board.clone() }), constraints(&board));
    assert!(constraints(&board).contains("IO_LOC \"serial_out\" 69;"));
}
