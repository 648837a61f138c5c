//! Reads an expression, which is written as in C.

use heddle_isa::debug::Encoding;
use heddle_isa::debug::Encoding::{Boolean, Float, Signed, Unsigned};

/// Binary operators, from the loosest. `a@n` is the `n` values that start with `a`.
const PRECEDENCE: &[&[&str]] = &[
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["@"],
    &["+", "-"],
    &["*", "/", "%"],
];
/// Longer marks come before their prefixes.
const MARKS: &str = "|| && == != <= >= << >> -> | ^ & < > @ + - * / % ! ~ ( ) [ ] .";
/// It bounds the depth of every recursion over an expression.
const MOST_TOKENS: usize = 200;

/// The types that a cast can name, after any `unsigned`.
const TYPES: [(&str, Encoding, u32); 9] = [
    ("bool", Boolean, 1),
    ("char", Signed, 1),
    ("short", Signed, 2),
    ("int", Signed, 4),
    ("long", Signed, 8),
    ("size_t", Unsigned, 8),
    ("half", Float, 2),
    ("float", Float, 4),
    ("double", Float, 8),
];

/// What an address in a cast is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Generic,
    Shared,
    Local,
    Constant,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Integer(u64),
    Float(f64),
    Name(String),
    Member(Box<Self>, String),
    Unary(&'static str, Box<Self>),
    Binary(&'static str, Box<[Self; 2]>),
    /// To a number with so many bytes, behind so many `*`.
    Cast {
        space: Space,
        number: (Encoding, u32),
        stars: usize,
        operand: Box<Self>,
    },
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, String> {
        let tokens = tokens(text)?;
        let mut parser = Parser { rest: &tokens };
        let expression = parser.binary(0)?;
        parser.rest.first().map_or(Ok(expression), |_| Err(parser.expected("an operator")))
    }
}

fn tokens(mut text: &str) -> Result<Vec<&str>, String> {
    let mut tokens = Vec::new();
    while let Some(first) = text.trim_start().chars().next() {
        text = text.trim_start();
        let (is_number, mut last) = (first.is_ascii_digit(), ' ');
        let ends = |next: char| {
            let in_exponent =
                "eE".contains(std::mem::replace(&mut last, next)) && !text.starts_with("0x");
            let in_number = next == '.' || in_exponent && "+-".contains(next);
            !(next.is_alphanumeric() || "_$".contains(next) || is_number && in_number)
        };
        let mark = || MARKS.split(' ').find(|mark| text.starts_with(mark)).map(str::len);
        let length = Some(text.find(ends).unwrap_or(text.len())).filter(|&it| it > 0).or_else(mark);
        let stray = || match first {
            '=' => "the debugger cannot change a value; to compare, write `==`".to_owned(),
            _ => format!("{first:?} has no meaning in an expression"),
        };
        let token;
        (token, text) = text.split_at(length.ok_or_else(stray)?);
        tokens.push(token);
        if tokens.len() > MOST_TOKENS {
            return Err(format!("an expression has at most {MOST_TOKENS} words and marks"));
        }
    }
    Ok(tokens)
}

fn number(text: &str) -> Option<Expression> {
    let whole = text.trim_end_matches(['u', 'U', 'l', 'L']);
    let integer = match whole.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => u64::from_str_radix(digits, 16),
        Some(("0b" | "0B", digits)) => u64::from_str_radix(digits, 2),
        _ => whole.parse(),
    };
    let single = || text.strip_suffix(['f', 'F'])?.parse::<f32>().ok().map(f64::from);
    integer
        .ok()
        .map(Expression::Integer)
        .or_else(|| text.parse().ok().or_else(single).map(Expression::Float))
}

fn sum(left: Expression, right: Expression) -> Box<Expression> {
    Box::new(Expression::Binary("+", Box::new([left, right])))
}

struct Parser<'a> {
    rest: &'a [&'a str],
}

impl Parser<'_> {
    fn expected(&self, what: &str) -> String {
        match self.rest.first() {
            Some(token) => format!("expected {what}, and found `{token}`"),
            None => format!("the expression ends where {what} should be"),
        }
    }

    fn take(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        let found = choices.iter().find(|&choice| self.rest.first() == Some(choice))?;
        self.rest = &self.rest[1..];
        Some(found)
    }

    fn require(&mut self, mark: &'static str) -> Result<(), String> {
        self.take(&[mark]).map(drop).ok_or_else(|| self.expected(&format!("`{mark}`")))
    }

    fn word(&mut self, what: &str) -> Result<&str, String> {
        let is_word = |token: &&&str| !MARKS.split(' ').any(|mark| mark == **token);
        let word = self.rest.first().filter(is_word).ok_or_else(|| self.expected(what))?;
        self.rest = &self.rest[1..];
        Ok(word)
    }

    fn binary(&mut self, level: usize) -> Result<Expression, String> {
        let mut left = self.unary()?;
        let level_of = |token: &&str| PRECEDENCE.iter().position(|marks| marks.contains(token));
        while let Some(found) = self.rest.first().and_then(level_of).filter(|&it| it >= level) {
            let operator = self.take(PRECEDENCE[found]).expect("it was just found");
            left = Expression::Binary(operator, Box::new([left, self.binary(found + 1)?]));
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expression, String> {
        if let Some(operator) = self.take(&["-", "!", "~", "*", "&"]) {
            return Ok(Expression::Unary(operator, Box::new(self.unary()?)));
        }
        let starts_type =
            |word| ["@", "unsigned"].contains(word) || TYPES.iter().any(|it| it.0 == *word);
        let mut value = match self.rest {
            // `half` is as likely to be a variable.
            ["(", word, next, ..] if starts_type(word) && (*word != "half" || *next == "*") => {
                return self.cast();
            }
            ["(", ..] => {
                self.require("(")?;
                let inner = self.binary(0)?;
                self.require(")").map(|()| inner)?
            }
            _ => match self.word("a value")? {
                digits if digits.starts_with(|it: char| it.is_ascii_digit()) => {
                    number(digits).ok_or_else(|| format!("`{digits}` is not a number"))?
                }
                name => Expression::Name(name.to_owned()),
            },
        };
        while let Some(mark) = self.take(&["[", ".", "->"]) {
            if mark == "[" {
                value = Expression::Unary("*", sum(value, self.binary(0)?));
                self.require("]")?;
            } else {
                let record =
                    if mark == "." { value } else { Expression::Unary("*", Box::new(value)) };
                value =
                    Expression::Member(Box::new(record), self.word("a member's name")?.to_owned());
            }
        }
        Ok(value)
    }

    fn cast(&mut self) -> Result<Expression, String> {
        self.require("(")?;
        let space = match self.take(&["@"]).map(|_| self.word("a space")).transpose()? {
            None | Some("global" | "generic") => Space::Generic,
            Some("shared") => Space::Shared,
            Some("local") => Space::Local,
            Some("constant") => Space::Constant,
            Some(other) => {
                return Err(format!(
                    "`@{other}` is not `@global`, `@shared`, `@local` or `@constant`"
                ));
            }
        };
        let is_unsigned = self.take(&["unsigned"]).is_some();
        let name = self.take(&TYPES.map(|it| it.0)).or(is_unsigned.then_some("int"));
        let found = TYPES.into_iter().find(|it| Some(it.0) == name);
        let (_, encoding, bytes) = found.ok_or_else(|| self.expected("a type of number"))?;
        while self.take(&["long", "int"]).is_some() {}
        let stars = std::iter::from_fn(|| self.take(&["*"])).count();
        self.require(")")?;
        let number = (if is_unsigned { Unsigned } else { encoding }, bytes);
        Ok(Expression::Cast { space, number, stars, operand: Box::new(self.unary()?) })
    }
}
