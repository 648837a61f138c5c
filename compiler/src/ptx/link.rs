//! Joins files of PTX that were compiled apart into the text of one.
//!
//! A name with no linking directive belongs to its file, and is changed if another file has it too. Of several
//! definitions that are `.weak`, one is kept. Source files are numbered afresh.

use std::collections::HashMap;
use std::ops::Range;

use heddle_isa::SourceError;

use super::Position;
use super::lexer::{Lexer, Token};
use super::parser::{Parsed, outline};

/// How far a name reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Linkage {
    /// To its own file.
    Private,
    /// It is defined elsewhere.
    External,
    /// To every file, unless another defines it too.
    Weak,
    Visible,
}

/// What stands at the top level of a file, in some of its bytes.
pub struct Piece {
    pub bytes: Range<usize>,
    pub position: Position,
    pub kind: PieceKind,
}

pub enum PieceKind {
    Declaration(Vec<String>, Linkage),
    Definition(Vec<String>, Linkage),
    Section,
    Other,
}

/// The text of a piece, with `renamed` names, and with `skipped` added to the number of each source file.
fn rewrite(
    text: &str,
    renamed: &HashMap<&str, String>,
    skipped: u64,
    out: &mut String,
) -> Parsed<u64> {
    let (mut lexer, mut copied, mut before) = (Lexer::new(text, 1), 0, Token::End);
    let mut most = skipped;
    loop {
        let (token, _) = lexer.next()?;
        let new = match (before, token) {
            (_, Token::End) => break,
            (_, Token::Name(name)) => renamed.get(name).cloned(),
            (Token::Dotted("file" | "loc") | Token::Name("inlined_at"), Token::Number(number)) => {
                let number = number.parse::<u32>().ok().map(|number| skipped + u64::from(number));
                most = most.max(number.unwrap_or(0));
                number.map(|number| number.to_string())
            }
            _ => None,
        };
        if let Some(new) = new {
            let Range { start, end } = lexer.last_token();
            out.extend([&text[copied..start], &new]);
            copied = end;
        }
        before = token;
    }
    out.extend([text[copied..].trim_end(), "\n"]);
    Ok(most)
}

/// Links files. An error comes with the number of the file that it is in.
pub fn link(files: &[&str]) -> Result<String, (usize, SourceError)> {
    let outlines =
        files.iter().enumerate().map(|(file, text)| outline(text).map_err(|it| (file, it)));
    let outlines = outlines.collect::<Result<Vec<_>, _>>()?;
    // For each name, a file that has it, or none if several do; and the definition that counts.
    let (mut owners, mut chosen) = (HashMap::new(), HashMap::<&str, (Linkage, usize)>::new());
    for (file, piece) in
        outlines.iter().enumerate().flat_map(|(n, it)| it.iter().map(move |it| (n, it)))
    {
        let (PieceKind::Declaration(names, linkage) | PieceKind::Definition(names, linkage)) =
            &piece.kind
        else {
            continue;
        };
        for name in names {
            let owner = owners.entry(name.as_str()).or_insert(Some(file));
            *owner = owner.filter(|&owner| owner == file);
            if *linkage >= Linkage::Weak && matches!(piece.kind, PieceKind::Definition(..)) {
                match chosen.get(name.as_str()) {
                    Some((Linkage::Visible, _)) if *linkage == Linkage::Visible => {
                        return Err((
                            file,
                            piece.position.error(format!("`{name}` is defined in two files")),
                        ));
                    }
                    Some((earlier, _)) if earlier >= linkage => {}
                    _ => _ = chosen.insert(name, (*linkage, file)),
                }
            }
        }
    }

    // Debugging information counts bytes from the start of its sections, so only one file's can stay.
    let described = files.iter().position(|text| text.contains(".debug_info"));
    let (mut linked, mut skipped) = (String::new(), 0);
    for (file, (text, pieces)) in files.iter().zip(&outlines).enumerate() {
        let private = pieces.iter().flat_map(|piece| match &piece.kind {
            PieceKind::Definition(names, Linkage::Private) => names.as_slice(),
            _ => &[],
        });
        let clashing = private.filter(|name| owners[name.as_str()].is_none());
        let renamed = clashing.map(|name| (name.as_str(), format!("{name}$file{file}"))).collect();
        let mut most = skipped;
        for piece in pieces {
            let is_kept = match &piece.kind {
                PieceKind::Definition(names, Linkage::Weak) => {
                    names.iter().any(|name| chosen[name.as_str()].1 == file)
                }
                PieceKind::Section => described == Some(file),
                _ => true,
            };
            let out = if is_kept { &mut linked } else { &mut String::new() };
            let rewritten = rewrite(&text[piece.bytes.clone()], &renamed, skipped, out);
            most = most.max(rewritten.map_err(|error| (file, error))?);
        }
        skipped = most + 1;
    }
    Ok(linked)
}
