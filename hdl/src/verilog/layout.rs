//! The shape of the text: comments, places in the Rust, and lines that end by column 120.

use crate::SourceLine;

const LINE_LENGTH: usize = 120;
/// Where a comment after a statement starts, if the statement leaves room.
const COMMENT_COLUMN: usize = 88;
/// Tools obey a comment that starts with one of these words.
const DIRECTIVES: [&str; 8] =
    ["verilator", "synthesis", "synopsys", "pragma", "cadence", "ambit", "altera", "xilinx"];

/// A doc comment as Verilog comments, without the marks that are there only for rustdoc.
pub fn comment(indent: &str, doc: &str) -> String {
    let room = LINE_LENGTH - indent.len() - r#"// "" //"#.len();
    let mut text = String::new();
    for line in doc.trim_end().lines().filter(|line| !line.trim_start().starts_with("```")) {
        let line = line.strip_prefix(' ').unwrap_or(line).replace("[`", "`").replace("`]", "`");
        let line = line.replace(char::is_control, " ");
        let mut rest = line.trim_end();
        loop {
            let end = match rest.char_indices().nth(room) {
                Some((limit, _)) => rest[..limit].rfind(' ').filter(|&at| at > 0).unwrap_or(limit),
                None => rest.len(),
            };
            text += format!("{indent}// {}", inert(&rest[..end])).trim_end();
            text.push('\n');
            rest = rest[end..].trim_start();
            if rest.is_empty() {
                break;
            }
        }
    }
    text
}

/// A line of a comment that is no directive to a tool, and does not join the next line to it.
fn inert(line: &str) -> String {
    let (line, words) = (line.trim_end(), line.trim());
    let first = words.split(' ').next().unwrap_or_default();
    let is_directive = DIRECTIVES.iter().any(|it| first.to_lowercase().starts_with(it));
    let line =
        if is_directive { line.replacen(first, &format!("\"{first}\""), 1) } else { line.into() };
    if line.ends_with('\\') { line + " //" } else { line }
}

/// A file's name and a line. A `mod.rs` is known by its folder too.
pub(super) fn place(line: SourceLine) -> String {
    let mut parts = line.file().rsplit(['/', '\\']);
    match (parts.next().unwrap_or_default(), parts.next()) {
        ("mod.rs", Some(folder)) => format!("{folder}/mod.rs:{}", line.line()),
        (file, _) => format!("{file}:{}", line.line()),
    }
}

/// A rule across the page, with a title in it.
pub(super) fn heading(title: &str) -> String {
    comment("  ", &format!("{:-<COMMENT_COLUMN$}", format!("---- {title} ")))
}

/// `code`, with a comment after its first line, or above that if it does not fit.
pub(super) fn annotated(code: &str, note: &str) -> String {
    let code = wrap(code);
    if note.is_empty() {
        return code;
    }
    let (first, rest) = code.split_once('\n').unwrap_or((&code, ""));
    let note_text = comment("", note);
    let room = LINE_LENGTH.saturating_sub(note_text.len());
    if first.len() > room {
        return comment("  ", note) + &code;
    }
    format!("{first:width$} {note_text}{rest}", width = room.min(COMMENT_COLUMN))
}

/// Breaks each line that is too long, at its least deeply nested operators.
pub(super) fn wrap(code: &str) -> String {
    let mut text = String::new();
    for line in code.lines() {
        let mut rest = line.trim_start();
        let first_indent = line.len() - rest.len();
        let (mut indent, mut depth) = (first_indent, 0);
        while indent + rest.len() > LINE_LENGTH && line.is_ascii() && !line.contains("//") {
            let Some((end, inner)) = best_break(rest, LINE_LENGTH.saturating_sub(indent), depth)
            else {
                break;
            };
            text += &format!("{:indent$}{}\n", "", &rest[..end]);
            (rest, depth) = (rest[end..].trim_start(), inner);
            indent = first_indent + 4 + 2 * depth.min(8);
        }
        text += &format!("{:indent$}{rest}\n", "");
    }
    text
}

/// Where to end a line of at most `room` letters, and how many brackets are open there.
fn best_break(line: &str, room: usize, mut depth: usize) -> Option<(usize, usize)> {
    let mut in_string = false;
    let mut breaks = Vec::new();
    for (at, letter) in line.char_indices().take(room + 1) {
        let (before, after) = line.split_at(at);
        let binding = match after.split(' ').nth(1).unwrap_or_default() {
            _ if in_string => None,
            _ if letter != ' ' => before.ends_with('(').then_some(5),
            _ if before.ends_with(',') => Some(0),
            ":" => Some(0),
            "?" => Some(1),
            "|" => Some(2),
            "&" | "^" | "+" | "-" | "&&" => Some(3),
            _ => Some(4),
        };
        if let Some(binding) = binding {
            // A break in the middle of a term, or one that leaves the line nearly empty, comes last.
            breaks.push(((binding > 3, at < room / 4, depth, binding, room - at), (at, depth)));
        }
        match letter {
            '"' => in_string = !in_string,
            '(' | '{' | '[' if !in_string => depth += 1,
            ')' | '}' | ']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    breaks.into_iter().min().map(|(_, found)| found)
}
