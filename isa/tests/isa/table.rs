//! The instruction table, and the questions that can be asked of an instruction.

use heddle_isa::field;
use heddle_isa::{Instruction, Opcode, Operand, Predicate, assemble};

use crate::check;
use crate::random::AnyWord;

fn word(text: &str) -> Instruction {
    assemble(&format!(".kernel test\n{text}")).unwrap().kernels[0].code[0]
}

#[test]
fn no_two_fields_of_an_instruction_overlap() {
    for opcode in Opcode::ALL {
        opcode.spec().fields().fold(0, |used, span| {
            assert!(used & span.mask() == 0, "`{}` overlaps in {opcode:?}", span.name);
            assert!(span.range().end <= 64 && span.names.len() <= 1 << span.width);
            used | span.mask()
        });
    }
}

#[test]
fn a_field_gives_back_what_was_put_in_it_and_changes_no_other() {
    fn property(AnyWord(word): AnyWord, value: u32) {
        let spans = || word.opcode().unwrap().spec().fields();
        for span in spans() {
            let value = value & u32::MAX >> (32 - span.mask().count_ones());
            let changed = word.with_bits(span, value);
            let expected = |other| if other == span { value } else { word.bits(other) };
            assert!(spans().all(|other| changed.bits(other) == expected(other)), "{}", span.name);
        }
    }
    check(2000, property as fn(_, _));
}

#[test]
fn an_immediate_or_an_offset_is_encoded_exactly_or_refused() {
    fn property(AnyWord(any): AnyWord, number: i32, shift: u8) {
        let (small, round) = (number >> (shift % 32), (number as u32) << (shift % 32));
        for immediate in [small as u32, round].map(Operand::Immediate) {
            assert!(any.with_b(immediate).is_none_or(|word| word.b() == immediate));
        }
        let offset = word("ld r0, [r0]").with_offset(small).map(Instruction::offset);
        assert_eq!(offset, (-(1 << 19)..1 << 19).contains(&small).then_some(small));
    }
    check(2000, property as fn(_, _, _));
}

#[test]
fn no_mnemonic_or_suffix_has_two_meanings() {
    let mut mnemonics = std::collections::HashSet::new();
    for spec in Opcode::ALL.iter().map(|opcode| opcode.spec()) {
        assert!(mnemonics.insert(spec.mnemonic));
        let mut suffixes = std::collections::HashSet::new();
        for span in spec.modifiers {
            assert!(span.names.iter().chain([&span.name]).all(|name| suffixes.insert(name)));
        }
    }
}

#[test]
fn vectors_are_expanded_and_rz_and_pt_left_out() {
    let flow = |text| {
        let word = word(text);
        let read = word.registers_read().map(|each| each.to_string());
        let read = read.chain(word.predicates_read().map(|each| each.to_string()));
        let written = word.registers_written().map(|each| each.to_string());
        let written = written.chain(word.predicate_written().as_ref().map(Predicate::to_string));
        [read.collect::<Vec<_>>().join(" "), written.collect::<Vec<_>>().join(" ")]
    };
    assert_eq!(flow("@p2 imad r0, p1, r1, r2, r3, !p4"), ["r1 r2 r3 p2 p4", "r0 p1"]);
    assert_eq!(flow("ffma rz, r1, r2, c[0][0]"), ["r1 r2", ""]);
    assert_eq!(flow("ld.b128 r4, [r1]"), ["r1", "r4 r5 r6 r7"]);
    assert_eq!(flow("st.b64 [r1], r2"), ["r1 r2 r3", ""]);
    assert_eq!(flow("st.b128 [8], rz"), ["", ""]);
    assert_eq!(flow("dfma r0, r2, -r4, |r6|"), ["r2 r3 r4 r5 r6 r7", "r0 r1"]);
    assert_eq!(flow("d2f r1, r2"), ["r2 r3", "r1"]);
    assert_eq!(flow("i2d r2, r1"), ["r1", "r2 r3"]);
    assert_eq!(flow("psetp pt, p1, p2"), ["p1 p2", ""]);
}

#[test]
fn an_fp64_number_is_its_upper_word_or_is_refused() {
    assert_eq!(word("dadd r0, r2, -2.5").b(), Operand::Immediate(0xc004_0000));
    assert_eq!(word("dmul r0, r2, 3").to_string(), "dmul r0, r2, 3.0");
    let refusal = |text| assemble(&format!(".kernel test\n{text}")).unwrap_err().message;
    assert!(refusal("dadd r0, r2, 0.1").contains("needs both words"));
    assert!(refusal("dadd r0, r2, r5").contains("multiple of 2"));
    assert!(refusal("fadd r0, r2, 1e39").contains("too large for a 32-bit float"));
}

#[test]
fn each_kind_of_illegal_word_is_known() {
    let load = word("ld.b128 r4, [r0]");
    assert!(load.is_legal(8) && !load.is_legal(7));
    assert!(word("ld.b128 rz, [rz]").is_legal(0));
    assert!(Instruction(word("exit").0 | !0 << 11).is_legal(0));
    let constant = word("mov r0, c[0][0]");
    for illegal in [
        Instruction(0),
        load.with_bits(field::SIZE.span, 7),
        load.with_bits(field::D.span, 2),
        load.with_bits(field::D.span, 60),
        word("s2r r0, lane").with_bits(field::SPECIAL.span, 31),
        constant.with(field::B_KIND, field::OperandKind::SwappedConstant),
        constant.with(field::B_CONSTANT, 3 << 16),
        word("mov r63, r0"),
        word("mma.f16 r0, r4, r8, r0").with(field::B_KIND, field::OperandKind::Immediate),
    ] {
        assert!(!illegal.is_legal(63), "{:#x}", illegal.0);
    }
}
