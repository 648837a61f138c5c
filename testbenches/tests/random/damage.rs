//! Seeded changes to files. Many keep a file nearly valid, so that it gets past the lexer and
//! into what lies behind.

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

/// The edges of every integer type and of the limits that Heddle states, and malformed numbers.
const NUMBERS: &str = "0 1 2 3 4 7 8 16 31 32 33 62 63 64 65 127 128 255 256 1023 1024 1025 4096 \
    32768 65535 65536 65537 524288 16777216 1073741824 2147483647 2147483648 4294967295 4294967296 \
    9223372036854775807 9223372036854775808 18446744073709551615 18446744073709551616 -1 -128 \
    -2147483648 -9223372036854775808 340282366920938463463374607431768211456 0x 0b2 089 0f7fc00000 \
    0dfff0000000000000 1e999 -0.0 1.5 nan inf (1/0) (1<<64) (-9223372036854775808/-1)";
const MARKS: &[&str] = &[
    "{", "}", "[", "]", "(", ")", "<", ">", "\"", "'", "\\", "/*", "*/", "//", "#", ";", ":", ",",
    ".", "-", "+", "!", "~", "@", "%", "|", "=", "?", "*", "_", "[]", "{}", "\n", "\r", "\0", "é",
    "\u{feff}", "\u{2028}", "𝟙",
];

/// Names and numbers whole, and every other character alone.
fn tokens(text: &str) -> Vec<&str> {
    let in_word = |each: char| each.is_ascii_alphanumeric() || "_%$".contains(each);
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|each| !in_word(each)).unwrap_or(rest.len());
        let (token, after) = rest.split_at(word.max(first.len_utf8()));
        tokens.push(token);
        rest = after;
    }
    tokens
}

fn is_word(token: &str) -> bool {
    token.ends_with(|last: char| last.is_ascii_alphanumeric())
}

fn change_token(random: &mut ChaCha8Rng, text: &str, donor: &str) -> String {
    let (mut own, foreign) = (tokens(text), tokens(donor));
    let places = |tokens: &[&str], wanted: &dyn Fn(usize) -> bool| -> Vec<usize> {
        (0..tokens.len()).filter(|&at| wanted(at)).collect()
    };
    let kind = random.random_range(0..10);
    let candidates = places(&own, &|at| match kind {
        0..3 => own[at].starts_with(|first: char| first.is_ascii_digit()),
        3..7 => is_word(own[at]),
        _ => !own[at].trim().is_empty(),
    });
    let Some(&at) = candidates.choose(random) else { return donor.to_owned() };
    let new = match kind {
        0..3 => NUMBERS.split_whitespace().collect::<Vec<_>>().choose(random).copied(),
        // A register or label for one with the same stem.
        3 | 4 => {
            let stem = |token: &str| token.trim_end_matches(char::is_numeric).to_owned();
            let alike = places(&own, &|other| stem(own[other]) == stem(own[at]));
            alike.choose(random).map(|&other| own[other])
        }
        // A word for one that follows the same mark, such as a modifier for a modifier.
        5 | 6 => {
            let before = own[at.saturating_sub(1)];
            let fits = |it: usize| is_word(foreign[it]) && foreign[it.saturating_sub(1)] == before;
            places(&foreign, &fits).choose(random).map(|&other| foreign[other])
        }
        7 => None,
        _ => MARKS.choose(random).copied(),
    };
    // Repeats find recursion that has no limit, and work that grows too fast.
    let repeated;
    if kind == 9 {
        let run = own[at..].iter().take(random.random_range(1..6)).copied().collect::<String>();
        let unit = *[new.unwrap_or_default(), &run].choose(random).unwrap();
        repeated = unit.repeat(*[1, 1, 70, 20_000].choose(random).unwrap());
        own.insert(at, &repeated);
    } else {
        own[at] = new.unwrap_or_default();
    }
    own.concat()
}

fn change_line(random: &mut ChaCha8Rng, text: &str, donor: &str) -> String {
    let mut lines: Vec<&str> = text.split('\n').collect();
    let [from, to] = [(); 2].map(|()| random.random_range(0..lines.len()));
    match random.random_range(0..6) {
        0 => drop(lines.remove(from)),
        1 => lines.swap(from, to),
        2 => lines.insert(to, lines[from]),
        3 => {
            let line = lines.remove(from);
            lines.insert(to.min(lines.len()), line);
        }
        4 => drop(lines.drain(from..(from + 20).min(from.max(to)))),
        _ => lines.insert(to, donor.split('\n').collect::<Vec<_>>().choose(random).unwrap()),
    }
    lines.join("\n")
}

/// A text with a few changes, some taken from another file of its kind.
pub fn text(random: &mut ChaCha8Rng, text: &str, donor: &str) -> Vec<u8> {
    let mut text = text.to_owned();
    for _ in 0..*[1, 1, 1, 2, 3, 6].choose(random).unwrap() {
        let change = if random.random_ratio(1, 3) { change_line } else { change_token };
        text = change(random, &text, donor);
    }
    if random.random_ratio(1, 12) { bytes(random, text.as_bytes()) } else { text.into_bytes() }
}

/// Bytes with a few changes, more often near the ends, where headers and tables are.
pub fn bytes(random: &mut ChaCha8Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..*[1, 1, 2, 4].choose(random).unwrap() {
        let Some(last) = bytes.len().checked_sub(1) else { break };
        let near = random.random_range(0..=last.min(127));
        let at = *[near, last - near, random.random_range(0..=last)].choose(random).unwrap();
        match random.random_range(0..10) {
            0..4 => bytes[at] ^= 1 << random.random_range(0..8),
            4 | 5 => bytes[at] = *[0, 1, 0x7f, 0x80, 0xff, random.random()].choose(random).unwrap(),
            // A huge number, in the variable-length form of an image's counts and offsets.
            6 | 7 => {
                let ones = vec![0xff; *[2, 3, 4, 4, 9].choose(random).unwrap()];
                bytes.splice(at..=at, ones.into_iter().chain([0x0f >> random.random_range(0..4)]));
            }
            8 => drop(bytes.remove(at)),
            _ => bytes.truncate(at),
        }
    }
    bytes
}
