//! Errors in text that a user wrote, and help with mending them.

use std::fmt;

/// What is wrong in a text file, and where. The caller adds the file's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceError {
    /// The line, from 1, or 0 where no one line is at fault.
    pub line: u32,
    /// The character in that line, from 1, or 0 where it is not known.
    pub column: u32,
    /// What is wrong, and what to do.
    pub message: String,
}

impl SourceError {
    /// An error at a line and column.
    pub fn new(line: u32, column: u32, message: impl Into<String>) -> Self {
        Self { line, column, message: message.into() }
    }

    /// An error at a byte offset in `text`.
    pub fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = text[..text.floor_char_boundary(offset)].trim_start_matches('\u{feff}');
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&each| each != '\n').count() + 1;
        Self::new(line as u32, column as u32, message)
    }

    /// Why `text` is not TOML.
    pub fn in_toml(text: &str, error: &toml::de::Error) -> Self {
        let offset = error.span().map_or(0, |span| span.start);
        let mut found =
            Self::at(text, offset, format!("this is not valid TOML: {}", error.message()));
        // Text that is copied from a web page has spaces that no one can tell from plain ones.
        let line = text.lines().nth(found.line as usize - 1).unwrap_or_default();
        if let Some(space) = line.chars().find(|it| it.is_whitespace() && !it.is_ascii()) {
            let code = u32::from(space);
            found.message += &format!("; a space in this line is U+{code:04X}, not a plain one");
        }
        found
    }
}

/// `line:column: message`, without the parts that are not known.
impl fmt::Display for SourceError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.line, self.column) {
            (0, _) => write!(f, "{}", self.message),
            (line, 0) => write!(f, "{line}: {}", self.message),
            (line, column) => write!(f, "{line}:{column}: {}", self.message),
        }
    }
}

impl std::error::Error for SourceError {}

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let length = word.chars().count();
    candidates
        .into_iter()
        .filter(|candidate| candidate.len() * 4 >= length)
        .filter_map(|candidate| {
            let lower = candidate.to_lowercase();
            let distance = strsim::osa_distance(&word, &lower);
            let overlaps =
                length.min(lower.len()) >= 4 && (lower.contains(&word) || word.contains(&lower));
            (distance <= length.div_ceil(3) || overlaps).then_some((distance, candidate))
        })
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// Says that `word` is no known `kind`, and offers the nearest candidate or a short list of all.
pub(crate) fn unknown<'a>(
    kind: &str,
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> String {
    const LONGEST_LIST: usize = 24;
    let candidates: Vec<&str> = candidates.into_iter().collect();
    let help = match nearest(word, candidates.iter().copied()) {
        Some(nearest) => format!("; did you mean `{nearest}`?"),
        None if (1..=LONGEST_LIST).contains(&candidates.len()) => {
            format!("; use one of: {}", candidates.join(", "))
        }
        None => String::new(),
    };
    format!("unknown {kind} `{word}`{help}")
}
