//! What `--merge` says of results that it reports and did not make.

use super::reply::Reply;

/// Keeps the results of another build from passing for this one's.
pub fn name_build(reply: &mut Reply, is_this_build: bool) {
    let warning = "another build of Heddle made these results, so they say nothing of this one\n";
    reply.preface(if is_this_build { "" } else { warning }, "this_build", is_this_build.into());
}
