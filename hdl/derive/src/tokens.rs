//! Reading and writing Rust as bare tokens.
//!
//! The attribute is expanded again after every edit to a design, and a syntax tree of each function
//! would add much to that time.

use proc_macro::{Delimiter, Group, Spacing, Span, TokenStream, TokenTree};

pub fn is_word(token: Option<&TokenTree>, words: &[&str]) -> bool {
    matches!(token, Some(TokenTree::Ident(word)) if words.contains(&&*word.to_string()))
}

pub fn is_mark(token: Option<&TokenTree>, mark: char) -> bool {
    matches!(token, Some(TokenTree::Punct(it)) if it.as_char() == mark)
}

/// Whether the token is this mark, and the first of a longer operator.
pub fn is_joined(token: Option<&TokenTree>, mark: char) -> bool {
    matches!(token, Some(TokenTree::Punct(it)) if it.as_char() == mark && it.spacing() == Spacing::Joint)
}

pub fn group(token: Option<&TokenTree>, delimiter: Delimiter) -> Option<&Group> {
    match token {
        Some(TokenTree::Group(group)) if group.delimiter() == delimiter => Some(group),
        _ => None,
    }
}

pub fn contents(group: &Group) -> Vec<TokenTree> {
    group.stream().into_iter().collect()
}

/// `group` with other contents.
pub fn refill(group: &Group, tokens: Vec<TokenTree>) -> TokenTree {
    let mut new = Group::new(group.delimiter(), TokenStream::from_iter(tokens));
    new.set_span(group.span());
    new.into()
}

/// `code`, as if its author had written it at `span`. That is the line that the builder then sees.
pub fn written_at(span: Span, code: &str) -> Vec<TokenTree> {
    fn moved(span: Span, tokens: TokenStream) -> Vec<TokenTree> {
        let mut tokens = Vec::from_iter(tokens);
        for token in &mut tokens {
            if let TokenTree::Group(group) = token {
                *token = refill(group, moved(span, group.stream()));
            }
            token.set_span(span);
        }
        tokens
    }
    moved(span, code.parse().expect("the attribute writes valid Rust"))
}

/// How many tokens the attributes at the start take.
pub fn attributes_length(tokens: &[TokenTree]) -> usize {
    let is_attribute = |pair: &&[TokenTree]| {
        is_mark(pair.first(), '#') && group(pair.get(1), Delimiter::Bracket).is_some()
    };
    2 * tokens.chunks(2).take_while(is_attribute).count()
}

/// The lines of the doc comment among `attributes` as one Rust expression, if there is one, and the
/// other attributes.
pub fn split_doc(attributes: &[TokenTree]) -> (Option<String>, Vec<TokenTree>) {
    let (mut lines, mut others) = (String::new(), Vec::new());
    for pair in attributes.chunks(2) {
        let inside = group(pair.get(1), Delimiter::Bracket).map(contents).unwrap_or_default();
        match &inside[..] {
            [name, _, TokenTree::Literal(text)] if is_word(Some(name), &["doc"]) => {
                lines += &format!("{text}, '\\n', ");
            }
            _ => others.extend_from_slice(pair),
        }
    }
    ((!lines.is_empty()).then(|| format!("::core::concat!({lines})")), others)
}
