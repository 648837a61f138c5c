//! Writes the tables of `docs/instructions.md` from the instruction table, and checks the page.

use std::fmt::Write;

use heddle_isa::field::{self, Span};
use heddle_isa::{Immediate, Opcode, Spec, Unit};

const PAGE: &str = "docs/instructions.md";
const MARK: &str =
    "<!-- The rest is generated: HEDDLE_BLESS=1 cargo test -p heddle-isa reference -->\n";

fn suffixes(spec: &Spec) -> String {
    let each = spec.modifiers.iter().map(|span| match span.names {
        [] => format!("`.{}`", span.name),
        _ => format!("*{}*", span.name),
    });
    each.collect::<Vec<_>>().join(" ")
}

fn summary(spec: &Spec) -> String {
    let mut text = spec.summary.to_owned();
    if spec.signed_sources() > 0 {
        text += " Takes `-x` and `|x|`.";
    } else if spec.immediate() == Some(Immediate::Float) {
        text += " An immediate is a float.";
    }
    text.replace('|', "\\|")
}

fn tables() -> Result<String, std::fmt::Error> {
    let mut page = String::new();
    let mut fields: Vec<(Span, Vec<&str>)> = Vec::new();
    let units = [
        (Unit::Integer, "Integer lanes"),
        (Unit::Float, "FP32 lanes"),
        (Unit::Convert, "Conversion lanes"),
        (Unit::Special, "Special-function lanes"),
        (Unit::Double, "FP64 lanes"),
        (Unit::Custom, "Custom lanes"),
        (Unit::Tensor, "The tensor unit"),
        (Unit::Warp, "Across a warp"),
        (Unit::Memory, "Loads and stores"),
        (Unit::Atomic, "Atomics"),
        (Unit::Texture, "Textures"),
        (Unit::Control, "Control"),
    ];
    for (unit, title) in units {
        writeln!(
            page,
            "\n## {title}\n\n| Opcode | Form | Suffixes | Meaning |\n| --- | --- | --- | --- |"
        )?;
        for &opcode in Opcode::ALL.iter().filter(|opcode| opcode.spec().unit == unit) {
            let (spec, code) = (opcode.spec(), opcode as u32);
            writeln!(
                page,
                "| {code:#04x} | `{}` | {} | {} |",
                spec.form(),
                suffixes(spec),
                summary(spec)
            )?;
            for span in spec.fields() {
                match fields.iter_mut().find(|(known, _)| *known == span) {
                    Some((_, users)) => users.push(spec.mnemonic),
                    None => fields.push((span, vec![spec.mnemonic])),
                }
            }
        }
    }
    fields.extend([field::B_REGISTER.span, field::B_CONSTANT.span].map(|span| (span, Vec::new())));
    fields.sort_by_key(|(span, _)| (span.low, span.width));

    writeln!(
        page,
        "\n## Fields\n\n| Bits | Field | Encodings, from 0 | In |\n| --- | --- | --- | --- |"
    )?;
    for (span, users) in fields {
        let names: Vec<String> = span.names.iter().map(|name| format!("`{name}`")).collect();
        let users = match users.len() {
            all if all == Opcode::ALL.len() => "every instruction".to_owned(),
            1..=12 => users.join(", "),
            _ => "those with that operand".to_owned(),
        };
        let last = span.range().end - 1;
        let bits = if span.width == 1 { last.to_string() } else { format!("{last}:{}", span.low) };
        let upper = span.upper.map(|low| format!(", and {}:{low}", low + field::UPPER_BITS - 1));
        let bits = bits + &upper.unwrap_or_default();
        writeln!(page, "| {bits} | {} | {} | {users} |", span.name, names.join(" "))?;
    }
    Ok(page)
}

#[test]
fn the_reference_page_matches_the_table() {
    let page = crate::read(PAGE);
    let (introduction, _) = page.split_once(MARK).expect("the page has its mark");
    let expected = [introduction, MARK, &tables().unwrap()].concat();
    if std::env::var_os("HEDDLE_BLESS").is_some() {
        std::fs::write(crate::repository(PAGE), &expected).unwrap();
    }
    assert!(crate::read(PAGE) == expected, "{PAGE} is out of date; see its line {MARK}");
}
