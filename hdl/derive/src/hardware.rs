//! The `hardware` attribute: finds the functions, and has each tell the builder when it is running.

use proc_macro::{Delimiter, Group, Ident, TokenStream, TokenTree};

use crate::statements;
use crate::tokens::*;

/// None unless the item is a function or an `impl` block.
pub fn expand(item: TokenStream) -> Option<TokenStream> {
    let mut tokens = Vec::from_iter(item);
    let keyword = tokens.iter().find(|it| is_word(Some(it), &["fn", "impl"]))?;
    let is_function = is_word(Some(keyword), &["fn"]);
    let body = group(tokens.last(), Delimiter::Brace)?.clone();
    if is_function {
        function(&mut tokens, "");
    } else {
        let mut items = contents(&body);
        let is_last =
            |it: &TokenTree| is_mark(Some(it), ';') || group(Some(it), Delimiter::Brace).is_some();
        let owner = implemented_type(&tokens);
        items.split_inclusive_mut(is_last).for_each(|item| function(item, &owner));
        *tokens.last_mut()? = refill(&body, items);
    }
    Some(tokens.into_iter().collect())
}

/// The name of an `impl` block's type: the last word outside `<` and `>`, before any `where`.
fn implemented_type(block: &[TokenTree]) -> String {
    let (mut depth, mut name) = (0, String::new());
    for token in block.iter().take_while(|it| !is_word(Some(it), &["where"])) {
        depth += i32::from(is_mark(Some(token), '<')) - i32::from(is_mark(Some(token), '>'));
        if let (TokenTree::Ident(word), 0) = (token, depth) {
            name = word.to_string();
        }
    }
    name
}

/// Changes the body of `item`, if it is a function that can build hardware.
fn function(item: &mut [TokenTree], owner: &str) {
    let Some(keyword) = item.iter().position(|it| is_word(Some(it), &["fn"])) else { return };
    let (Some(TokenTree::Ident(name)), Some(body)) =
        (item.get(keyword + 1), group(item.last(), Delimiter::Brace))
    else {
        return;
    };
    if item[..keyword].iter().any(|it| is_word(Some(it), &["const"])) {
        return;
    }
    let doc = split_doc(&item[..attributes_length(item)]).0;
    let file_doc = file_doc(name, body, doc.is_some());
    let mut start = format!(
        "static THIS_FUNCTION: ::heddle_hdl::naming::Function = ::heddle_hdl::naming::Function {{
            name: {:?}, owner: {owner:?}, doc: {}, file_doc: {file_doc:?}, lines: {}
        }};
        let _this_call = THIS_FUNCTION.enter();",
        name.to_string().trim_start_matches("r#"),
        doc.as_deref().unwrap_or("\"\""),
        body.span_close().line().saturating_sub(name.span().line()),
    );
    let mut parameters =
        item[keyword..].iter().filter_map(|it| group(Some(it), Delimiter::Parenthesis));
    let is_module = |pair: &[TokenTree]| is_word(pair.first(), &["m"]) && is_mark(pair.get(1), ':');
    if parameters.any(|list| contents(list).windows(2).any(is_module)) {
        start += statements::ENTER_MODULE;
    }
    let mut tokens = written_at(name.span(), &start);
    tokens.extend(statements::block(&contents(body)));
    item[item.len() - 1] = refill(body, tokens);
}

/// The `//!` comment of the function's file, if the function makes the module that it describes:
/// the file's only one, the one that the file is named for, or one with no comment of its own.
fn file_doc(name: &Ident, body: &Group, has_doc: bool) -> String {
    let modules = |text: &str| text.matches(".child(").count() + text.matches("elaborate(").count();
    let own = body.span().source_text().map_or(0, |text| modules(&text));
    let Some(path) = name.span().local_file().filter(|_| own > 0) else { return String::new() };
    let text = std::fs::read_to_string(&path).unwrap_or_default();
    if has_doc && modules(&text) > own && path.file_stem().is_none_or(|it| *it != *name.to_string())
    {
        return String::new();
    }
    let lines = text.trim_start_matches('\u{feff}').lines();
    let header = lines.take_while(|line| line.is_empty() || line.starts_with("//"));
    header.filter_map(|line| line.strip_prefix("//!")).flat_map(|line| [line, "\n"]).collect()
}
