//! A kernel's body as a tree. It keeps the generator's promises when any statement is removed, or
//! replaced by one of its own bodies, which is what lets a failure be shrunk.

#[derive(Clone, Debug, Default)]
pub struct Statement(pub Vec<Part>);

#[derive(Clone, Debug)]
pub enum Part {
    /// An instruction, without its semicolon.
    Line(String),
    /// A label. With a rank, the code from here on is moved to that place in the text.
    Label(String, Option<u32>),
    Body(Vec<Statement>),
}

/// The lines of a body that ends the kernel. Its blocks are in order of rank if `shuffled`.
pub fn lay_out(body: &[Statement], shuffled: bool) -> Vec<String> {
    fn walk(body: &[Statement], shuffled: bool, runs: &mut Vec<(u32, Vec<String>)>) {
        for part in body.iter().flat_map(|statement| &statement.0) {
            let (_, lines) = runs.last_mut().expect("there is always the entry");
            match part {
                Part::Line(line) => lines.push(format!("    {line};")),
                Part::Label(name, Some(rank)) if shuffled => {
                    lines.push(format!("    bra {name};"));
                    runs.push((*rank, vec![format!("{name}:")]));
                }
                Part::Label(name, _) => lines.push(format!("{name}:")),
                Part::Body(inner) => walk(inner, shuffled, runs),
            }
        }
    }
    let mut runs = vec![(0, Vec::new())];
    walk(body, shuffled, &mut runs);
    walk(&[Statement(vec![Part::Line("ret".to_owned())])], shuffled, &mut runs);
    runs.sort_by_key(|&(rank, _)| rank);
    runs.into_iter().flat_map(|(_, lines)| lines).collect()
}

/// Whether a body is still of interest.
pub type Test<'a> = dyn FnMut(&[Statement]) -> bool + 'a;

/// Makes `body` smaller in every way that `test` accepts. Tells whether there was one.
pub fn shrink(body: &mut Vec<Statement>, test: &mut Test) -> bool {
    let mut changed = false;
    let mut length = body.len();
    while length > 0 {
        // From the end, because a statement is often needed only by those after it.
        let mut end = body.len();
        while end > 0 {
            let start = end.saturating_sub(length);
            let smaller = [&body[..start], &body[end..]].concat();
            if test(&smaller) {
                (*body, changed) = (smaller, true);
            }
            end = start;
        }
        length /= 2;
    }

    for index in (0..body.len()).rev() {
        for place in 0..body[index].0.len() {
            let Part::Body(mut inner) = body[index].0[place].clone() else { continue };
            let unwrapped = [&body[..index], &inner, &body[index + 1..]].concat();
            if test(&unwrapped) {
                (*body, changed) = (unwrapped, true);
                break;
            }
            changed |= shrink(&mut inner, &mut |inner| {
                body[index].0[place] = Part::Body(inner.to_vec());
                test(body)
            });
            body[index].0[place] = Part::Body(inner);
        }
    }
    changed
}
