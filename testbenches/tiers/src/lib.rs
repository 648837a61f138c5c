//! Heddle's tests have two tiers. `cargo test` runs the quick one, and lists each slow test as
//! ignored. With `HEDDLE_FULL=1`, which `scripts/test --full` sets, the slow ones run too.
//!
//! A test never asks which tier it is in, so its name is as true in one as in the other.

use proc_macro::{TokenStream, TokenTree};

const SLOW: &str = "slow; `scripts/test --full` runs it";
/// Cargo does not see a macro read a variable. This line makes it rebuild the tests for the other tier.
const DEPENDENCY: &str = r#"const _: Option<&str> = option_env!("HEDDLE_FULL");"#;

fn is_full_tier() -> bool {
    std::env::var_os("HEDDLE_FULL").is_some_and(|value| !value.is_empty())
}

/// The attributes of a test, which the harness lists with `reason` unless it `runs`.
fn test(runs: bool, reason: &str) -> String {
    if runs { "#[test]".to_owned() } else { format!("#[test] #[ignore = {reason:?}]") }
}

fn prepend(text: &str, function: TokenStream) -> TokenStream {
    let added: TokenStream = format!("{DEPENDENCY} {text}").parse().expect("this is Rust");
    added.into_iter().chain(function).collect()
}

/// Stands for `#[test]` on a test that only the full tier runs.
#[proc_macro_attribute]
pub fn full_test(arguments: TokenStream, function: TokenStream) -> TokenStream {
    assert!(arguments.is_empty(), "`full_test` takes no arguments");
    prepend(&test(is_full_tier(), SLOW), function)
}

/// Makes two tests of a function that takes the size of its work. Each tier runs one of them.
///
/// ```text
/// #[sized_test(on_400_seeds = 400, on_8000_seeds = 8000)]
/// fn kernels_complete(seeds: u64) { ... }
/// ```
///
/// That gives `kernels_complete::on_400_seeds` to the quick tier, and
/// `kernels_complete::on_8000_seeds` to the full one.
#[proc_macro_attribute]
pub fn sized_test(arguments: TokenStream, function: TokenStream) -> TokenStream {
    let mut words = function.clone().into_iter().map(|token| token.to_string());
    let name = words.find(|word| word == "fn").and_then(|_| words.next());
    let name = name.expect("`sized_test` goes on a function");

    let tokens: Vec<TokenTree> = arguments.into_iter().collect();
    let sizes = tokens.split(|token| token.to_string() == ",").filter(|size| !size.is_empty());
    let sizes = sizes.map(|size| match size {
        [label, equals, value @ ..] if equals.to_string() == "=" => {
            (label, TokenStream::from_iter(value.iter().cloned()))
        }
        _ => panic!("a size is `name = value`"),
    });
    let [(quick, small), (full, large)] = &Vec::from_iter(sizes)[..] else {
        panic!("`sized_test` takes the size for the quick tier, and then that for the full one");
    };

    let in_quick = test(!is_full_tier(), &format!("`{full}` runs in its place"));
    let in_full = test(is_full_tier(), SLOW);
    let tests = format!(
        "#[cfg(test)]
         mod {name} {{
             use super::*;
             {in_quick} fn {quick}() {{ {name}({small}) }}
             {in_full} fn {full}() {{ {name}({large}) }}
         }}
         #[cfg(test)]"
    );
    prepend(&tests, function)
}
