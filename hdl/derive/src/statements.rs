//! Follows each `let` and each assignment with a call that names what the variable holds.

use proc_macro::{Delimiter, Ident, TokenTree};

use crate::tokens::*;

/// Until the end of the block, names start as those of the module or group `m` do.
pub const ENTER_MODULE: &str = "let _this_module = ::heddle_hdl::naming::Held::new(&m).enter();";

/// A statement that starts with one of these is left as it is, but for the blocks within it.
const KEYWORDS: [&str; 16] = [
    "enum",
    "fn",
    "for",
    "if",
    "impl",
    "loop",
    "macro_rules",
    "match",
    "mod",
    "pub",
    "struct",
    "trait",
    "type",
    "unsafe",
    "use",
    "while",
];

/// The contents of a pair of braces.
pub fn block(mut tokens: &[TokenTree]) -> Vec<TokenTree> {
    let mut out = Vec::new();
    while !tokens.is_empty() {
        let (attributes, rest) = tokens.split_at(attributes_length(tokens));
        let semicolon = rest.iter().position(|it| is_mark(Some(it), ';'));
        let starts_with_block = group(rest.first(), Delimiter::Brace).is_some();
        let length = match semicolon {
            Some(end) if !starts_with_block && !is_word(rest.first(), &KEYWORDS) => {
                statement(attributes, &rest[..=end], &mut out);
                end + 1
            }
            _ => {
                let length = compound_length(rest);
                out.extend_from_slice(attributes);
                expression(&rest[..length], &mut out);
                length
            }
        };
        tokens = &rest[length..];
    }
    out
}

/// The length of a statement that may end with a brace, as a `for` does.
fn compound_length(tokens: &[TokenTree]) -> usize {
    let is_last = |&at: &usize| {
        let next = tokens.get(at + 1);
        let starts_statement = match next {
            Some(TokenTree::Ident(_)) => !is_word(next, &["else", "in", "as"]),
            _ => is_mark(next, '#'),
        };
        is_mark(tokens.get(at), ';')
            || group(tokens.get(at), Delimiter::Brace).is_some() && starts_statement
    };
    (0..tokens.len()).find(is_last).map_or(tokens.len(), |last| last + 1)
}

/// Copies tokens, and looks for blocks among them. A macro's braces need not hold Rust.
fn expression(tokens: &[TokenTree], out: &mut Vec<TokenTree>) {
    for (at, token) in tokens.iter().enumerate() {
        let before = |back: usize| tokens.get(at.wrapping_sub(back));
        out.push(match token {
            TokenTree::Group(inner) if inner.delimiter() != Delimiter::Brace => {
                let mut inside = Vec::new();
                expression(&contents(inner), &mut inside);
                refill(inner, inside)
            }
            TokenTree::Group(inner)
                if !is_mark(before(1), '!')
                    && !is_word(before(3), &["macro_rules"])
                    && !is_word(before(1), &["const"]) =>
            {
                refill(inner, block(&contents(inner)))
            }
            other => other.clone(),
        });
    }
}

/// One statement that ends with a semicolon.
fn statement(attributes: &[TokenTree], tokens: &[TokenTree], out: &mut Vec<TokenTree>) {
    if is_word(tokens.first(), &["const", "static"]) {
        return out.extend(attributes.iter().chain(tokens).cloned());
    }
    let span = tokens[0].span();
    let (doc, attributes) = split_doc(attributes);
    if let Some(doc) = &doc {
        let start = format!("let this_remark = ::heddle_hdl::naming::remark({doc});");
        out.extend(written_at(span, &start));
    }
    let is_conditional = attributes.iter().filter_map(|it| group(Some(it), Delimiter::Bracket));
    let is_conditional = is_conditional.map(contents).any(|it| is_word(it.first(), &["cfg"]));
    out.extend(attributes);
    expression(tokens, out);

    let variables = if is_conditional { Vec::new() } else { variables(tokens) };
    for variable in &variables {
        let name = variable.to_string();
        let call = format!(
            "::heddle_hdl::naming::Held::new(&{name}).name({:?}, &THIS_FUNCTION);",
            name.trim_start_matches("r#")
        );
        out.extend(written_at(variable.span(), &call));
    }
    if doc.is_some() {
        out.extend(written_at(span, "::core::mem::drop(this_remark);"));
    }
    let module = variables.iter().find(|it| it.to_string() == "m");
    out.extend(module.into_iter().flat_map(|it| written_at(it.span(), ENTER_MODULE)));
}

/// The variables to which a statement may give hardware.
fn variables(tokens: &[TokenTree]) -> Vec<Ident> {
    let is_assignment = |&at: &usize| {
        is_mark(tokens.get(at), '=')
            && !is_joined(tokens.get(at - 1), '.')
            && !(is_joined(tokens.get(at), '=')
                && "=>".chars().any(|it| is_mark(tokens.get(at + 1), it)))
    };
    let Some(equals) = (1..tokens.len()).find(is_assignment) else { return Vec::new() };
    let (left, value) = (&tokens[1..equals], &tokens[equals + 1..]);
    let mut found = Vec::new();
    if is_word(tokens.first(), &["let"]) {
        let is_closure = is_mark(value.first(), '|') || is_word(value.first(), &["move"]);
        if !is_closure {
            let end = (0..left.len()).find(|&at| is_colon(left, at)).unwrap_or(left.len());
            bindings(&left[..end], starts_empty(value), &mut found);
        }
    } else if matches!(tokens[0], TokenTree::Ident(_))
        && left.iter().all(|it| "&|^+-*<>".chars().any(|mark| is_joined(Some(it), mark)))
    {
        bindings(&tokens[..1], false, &mut found);
    }
    found
}

/// Whether the token is a `:` that is not half of a `::`.
fn is_colon(tokens: &[TokenTree], at: usize) -> bool {
    let is_path = |at: usize| is_joined(tokens.get(at), ':') && is_mark(tokens.get(at + 1), ':');
    is_mark(tokens.get(at), ':') && !is_path(at) && !is_path(at.wrapping_sub(1))
}

/// Finds the variables of a pattern, but for those that start with `_`.
fn bindings(pattern: &[TokenTree], skip_mutable: bool, found: &mut Vec<Ident>) {
    for (at, token) in pattern.iter().enumerate() {
        let (before, next) = (pattern.get(at.wrapping_sub(1)), pattern.get(at + 1));
        match token {
            TokenTree::Group(inner) => bindings(&contents(inner), skip_mutable, found),
            TokenTree::Ident(word) => {
                let is_variable = word.to_string().starts_with(char::is_lowercase)
                    && !is_word(Some(token), &["mut", "ref", "true", "false"])
                    && !matches!(next, Some(TokenTree::Group(_)))
                    && !is_mark(next, ':')
                    && !is_mark(next, '!');
                if is_variable && !(skip_mutable && is_word(before, &["mut"])) {
                    found.push(word.clone());
                }
            }
            _ => {}
        }
    }
}

/// Whether a value looks like `Vec::new()` or `None`. It holds no hardware yet, and Rust may not know
/// its type, without which it cannot tell hardware from anything else.
fn starts_empty(value: &[TokenTree]) -> bool {
    value.iter().enumerate().any(|(at, token)| match token {
        TokenTree::Group(inner) if inner.stream().is_empty() => {
            let before = value.get(at.wrapping_sub(1));
            inner.delimiter() == Delimiter::Bracket || is_word(before, &["new", "default"])
        }
        TokenTree::Group(inner) => starts_empty(&contents(inner)),
        _ => is_word(Some(token), &["None", "with_capacity"]),
    })
}
