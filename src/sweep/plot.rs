//! Panels of labelled bars, one under another, as SVG.

use indicatif::HumanCount;

const ROW: usize = 22;
const LONGEST_BAR: usize = 420;
/// The width of a character, and the room for the text after a bar.
const CHARACTER: usize = 8;
const AFTER_BAR: usize = 130;

pub struct Panel {
    pub title: String,
    /// A label, and a value or the reason that there is none.
    pub bars: Vec<(String, Result<u64, String>)>,
}

fn text(x: usize, row: usize, style: &str, words: &str) -> String {
    // XML has no way to write most control characters.
    let words = words.replace(char::is_control, " ");
    let words = html_escape::encode_text(&words);
    format!("<text x='{x}' y='{}' {style}>{words}</text>\n", row * ROW + 15)
}

pub fn svg(panels: &[Panel]) -> String {
    let extent = |words: &String| (words.chars().count() + 3) * CHARACTER;
    let left = panels.iter().flat_map(|it| &it.bars).map(|bar| extent(&bar.0)).max().unwrap_or(0);
    let width =
        panels.iter().map(|it| extent(&it.title)).fold(left + LONGEST_BAR + AFTER_BAR, usize::max);
    let (mut body, mut row) = (String::new(), 1);
    for Panel { title, bars } in panels {
        body += &text(CHARACTER, row, "font-weight='bold'", title);
        let values = || bars.iter().filter_map(|bar| bar.1.clone().ok());
        for (label, value) in bars {
            row += 1;
            body += &text(left - CHARACTER, row, "text-anchor='end'", label);
            let share = value.clone().unwrap_or(0) as f64 / values().fold(1, u64::max) as f64;
            let (length, y) = ((share * LONGEST_BAR as f64) as usize, row * ROW + 3);
            let fill = if value.clone().ok() == values().min() { "#1f6fb2" } else { "#9db8cf" };
            body +=
                &format!("<rect x='{left}' y='{y}' width='{length}' height='16' fill='{fill}'/>\n");
            let caption = value.clone().map_or_else(|why| why, |it| HumanCount(it).to_string());
            body += &text(left + length + CHARACTER, row, "", &caption);
        }
        row += 2;
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{}' font-family='monospace' \
         font-size='13'>\n<rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n",
        row * ROW
    )
}
