//! Loads, stores and pointers, without races.
//!
//! Each thread owns an area in each of global, shared and local memory, and may read the input and
//! the module's tables. Threads meet only in mailboxes, between barriers. A thread's row of the
//! output has its global area, its global mailbox, and then its results.

use super::generator::{Class, Generator};

/// Bytes in an area, and in each of the module's tables.
pub const AREA: u32 = 32;
pub const MAILBOX: u32 = 8;
pub const ROW: u32 = 1024;
pub const INPUT: u32 = 2048;
const FIRST_RESULT: u32 = AREA + MAILBOX;

/// A register that holds an address, and the state space that it is in.
type Base = (&'static str, &'static str);

const OWNED: &[Base] = &[
    ("%row", ".global"),
    ("%shared", ".shared"),
    ("%shared_word", ".shared"),
    ("%local", ".local"),
    ("%to_row", ""),
    ("%to_shared", ""),
    ("%to_local", ""),
    ("%cursor", ""),
    ("%other_cursor", ""),
];
const READ_ONLY: &[Base] = &[
    ("%input", ".global"),
    ("%input", ".global.nc"),
    ("%table", ".global"),
    ("%constants", ".const"),
    ("%to_constants", ""),
];
const STRONG: &str = "(.volatile|.volatile|.relaxed.cta|.relaxed.gpu)";
/// A generic pointer to one of the thread's areas.
const GENERIC: &str = "%(to_row|to_shared|to_local|cursor|other_cursor)";

/// The registers that have names, by their type.
pub const NAMED_WORDS: &[&str] = &["%thread", "%block", "%sum", "%shared_word", "%mail"];
pub const NAMED_PAIRS: &[&str] = &[
    "%input",
    "%rows",
    "%row",
    "%shared",
    "%local",
    "%table",
    "%constants",
    "%to_row",
    "%to_shared",
    "%to_local",
    "%to_constants",
    "%cursor",
    "%other_cursor",
];

impl Generator {
    pub fn define_pointers(&mut self) {
        let index = |of: &str, size: &str| {
            format!(
                "mov.u32 <tr1>, {of}.z; mov.u32 <tr2>, {size}.y; mov.u32 <tr3>, {of}.y; \
                 mad.lo.u32 <tr4>, <tr1>, <tr2>, <tr3>; mov.u32 <tr5>, {size}.x; \
                 mov.u32 <tr6>, {of}.x; mad.lo.u32 <=>, <tr4>, <tr5>, <tr6>"
            )
        };
        let fill = |space: &str| {
            let word = |at| format!("st.{space}.v2.u32 [<=>+{at}], {{%thread, {}}}", 0x9d * at);
            (0..AREA).step_by(8).map(word).collect::<Vec<_>>().join("; ")
        };
        let pointer =
            |name| format!("ld.param.u64 <td1>, [{name}]; cvta.to.global.u64 <td2>, <td1>");
        let (input, output, block_rows) =
            (pointer("input"), pointer("output"), self.block_threads * ROW);
        let definitions = [
            ("%thread", index("%tid", "%ntid")),
            ("%block", index("%ctaid", "%nctaid")),
            ("%sum", "mov.u32 <=>, 1".to_owned()),
            ("%input", format!("{input}; mad.wide.u32 <=>, %thread, 16, <td2>")),
            ("%rows", format!("{output}; mad.wide.u32 <=>, %block, {block_rows}, <td2>")),
            ("%row", format!("mul.wide.u32 <td1>, %thread, {ROW}; add.s64 <=>, %rows, <td1>")),
            (
                "%shared_word",
                format!(
                    "mov.u32 <tr1>, areas; mad.lo.u32 <=>, %thread, {AREA}, <tr1>; {}",
                    fill("shared")
                ),
            ),
            ("%shared", "cvt.u64.u32 <=>, %shared_word".to_owned()),
            ("%local", format!("mov.u64 <=>, depot; {}", fill("local"))),
            (
                "%mail",
                format!(
                    "mov.u32 <=>, mailboxes; mad.lo.u32 <tr1>, %thread, {MAILBOX}, <=>; \
                     st.shared.u64 [<tr1>], 0"
                ),
            ),
            ("%table", "mov.u64 <=>, table".to_owned()),
            ("%constants", "mov.u64 <=>, constants".to_owned()),
            ("%to_row", "cvta.global.u64 <=>, %row".to_owned()),
            ("%to_shared", "cvta.shared.u64 <=>, %shared".to_owned()),
            ("%to_local", "cvta.local.u64 <=>, %local".to_owned()),
            ("%to_constants", "cvta.const.u64 <=>, %constants".to_owned()),
            ("%cursor", "mov.u64 <=>, %to_(row|shared|local)".to_owned()),
            ("%other_cursor", "mov.u64 <=>, %to_(row|shared|local)".to_owned()),
        ];
        for (name, form) in definitions {
            self.define(name, |this| this.expand(&form, Class::Word, name));
        }
        // A thread may exit before the first exchange, and its mailbox is still read.
        self.define("%mail", |this| this.emit("bar.sync 0"));
    }

    /// Gives a variable its first value, from no other variable.
    pub fn initialise(&mut self, class: Class, name: &str) {
        let (ty, bytes) = (class.ty(), (class.bits() / 8).max(1));
        let offset = self.dice.below(INPUT / 4 / bytes) * bytes;
        let form = match class {
            _ if self.dice.percent(self.habits.immediates / 2) => {
                format!("mov.{ty} <=>, {}", self.immediate(class))
            }
            Class::Flag => {
                format!("ld.global.u8 <tr1>, [%input+{offset}]; setp.lt.u32 <=>, <tr1>, 64")
            }
            _ => format!("ld.global.{ty} <=>, [%input+{offset}]"),
        };
        self.expand(&form, class, name);
    }

    /// An address of `bytes` within the area at `base`, reached in one of many ways.
    fn address(&mut self, base: &str, bytes: u32) -> String {
        let (slots, shift) = (AREA / bytes, bytes.ilog2());
        if self.dice.percent(45) {
            return format!("[{base}+{}]", self.dice.below(slots) * bytes);
        }
        // The index covers half the area, and the offset may add the other half.
        let offset = i64::from(self.dice.below(slots / 2 + 1) * bytes);
        let index = self.compute(Class::Word, &format!("and.b32 <=>, <R>, {}", slots / 2 - 1));
        let bias: i64 = self.dice.pick(&[0, 0, 1, -3, 64, -1000, 70_000]);
        let offset = offset - bias * i64::from(bytes);
        let biased = format!("add.s32 <tr1>, {index}, {bias}");
        let sum = if base == "%shared_word" {
            let scale = format!(
                "(mad.lo.s32 <=>, <tr1>, {bytes}, {base}|\
                 shl.b32 <tr2>, <tr1>, {shift}; add.s32 <=>, {base}, <tr2>)"
            );
            self.compute(Class::Word, &format!("{biased}; {scale}"))
        } else {
            let scale = format!(
                "(mul.wide.s32 <td1>, <tr1>, {bytes}|\
                 cvt.s64.s32 <td2>, <tr1>; shl.b64 <td1>, <td2>, {shift})"
            );
            let add = format!(
                "(add.s64 <=>, {base}, <td1>|add.s64 <=>, <td1>, {base}|\
                 neg.s64 <td3>, <td1>; sub.s64 <=>, {base}, <td3>|\
                 add.s64 <td3>, <td1>, <d1>; add.s64 <td4>, {base}, <td3>; sub.s64 <=>, <td4>, <d1>)"
            );
            self.compute(Class::Pair, &format!("{biased}; {scale}; {add}"))
        };
        format!("[{sum}+{offset}]")
    }

    /// The type and bytes of an access to a register, which may be wider than it.
    fn element(&mut self, class: Class) -> (String, u32) {
        if class == Class::Float {
            return ("f32".to_owned(), 4);
        }
        let narrow = (8 << self.dice.below(3)).min(class.bits());
        let bits = self.dice.pick(&[narrow, class.bits()]);
        (format!("{}{bits}", self.dice.pick(&["u", "s"])), bits / 8)
    }

    /// The state space and address of an access to something at one of `bases`.
    fn place(&mut self, bases: &[Base], bytes: u32) -> (String, String) {
        let (base, space) = self.dice.pick(bases);
        let may_be_strong = ["%row", "%shared", "%to_row", "%to_shared"].contains(&base);
        let strength = if may_be_strong && self.dice.percent(15) { STRONG } else { "" };
        (format!("{strength}{space}"), self.address(base, bytes))
    }

    fn readable(&mut self, bytes: u32) -> (String, String) {
        let bases = if self.dice.percent(60) { OWNED } else { READ_ONLY };
        self.place(bases, bytes)
    }

    /// Gives a register a value that comes from memory or from a pointer.
    pub fn load(&mut self, class: Class, result: &str) {
        let form = if class == Class::Flag {
            format!(
                "(isspacep.(global|shared|local) <=>, {GENERIC}|\
                 setp.(eq|ne).u64 <=>, {GENERIC}, {GENERIC})"
            )
        } else {
            let (ty, bytes) = self.element(class);
            let (space, address) = match self.dice.percent(15) {
                true => {
                    let offset = self.dice.below(8 / bytes) * bytes;
                    (".param".to_owned(), format!("[number+{offset}]"))
                }
                false => self.readable(bytes),
            };
            format!("ld{space}.{ty} <=>, {address}")
        };
        self.expand(&form, class, result);
    }

    /// A store, a vector load, a fence, or a change of a pointer.
    pub fn access(&mut self) {
        let class =
            self.dice.pick(&[Class::Half, Class::Word, Class::Word, Class::Pair, Class::Float]);
        let (ty, bytes) = self.element(class);
        let lanes = self.dice.pick(&[2, 4]).min(16 / bytes);
        let hole = if class == Class::Float { "<c>" } else { "<X>" };
        let form = match self.dice.below(16) {
            0..6 => {
                let (space, address) = self.place(OWNED, bytes);
                format!("st{space}.{ty} {address}, {hole}")
            }
            6..9 => {
                let (space, address) = self.place(OWNED, bytes * lanes);
                let values = vec![hole; lanes as usize].join(", ");
                format!("st{space}.v{lanes}.{ty} {address}, {{{values}}}")
            }
            9..13 => {
                let mut targets = Vec::new();
                for _ in 0..lanes {
                    let name = self.variable(class);
                    targets.push(if targets.contains(&name) { self.register(class) } else { name });
                }
                let (space, address) = self.readable(bytes * lanes);
                format!("ld{space}.v{lanes}.{ty} {{{}}}, {address}", targets.join(", "))
            }
            13 => "(membar.cta|membar.gl|fence.acq_rel.cta)".to_owned(),
            _ => format!(
                "(mov.b64 %(|other_)cursor, {GENERIC}|\
                 selp.b64 %(|other_)cursor, {GENERIC}, {GENERIC}, <P>)"
            ),
        };
        self.expand(&form, class, "");
        self.perhaps_guard();
    }

    /// Each thread posts a value and reads another's. Every thread that has not exited must come.
    pub fn exchange(&mut self) {
        let threads = self.block_threads;
        let other = self.compute(Class::Word, &format!("rem.u32 <=>, <R>, {threads}"));
        let (space, [mine, theirs]) = match self.dice.percent(70) {
            true => {
                let form = |thread| format!("mad.lo.u32 <=>, {thread}, {MAILBOX}, %mail");
                ("shared", ["%thread", &other].map(|each| self.compute(Class::Word, &form(each))))
            }
            false => {
                let form = |thread| format!("mad.wide.u32 <=>, {thread}, {ROW}, %rows");
                let rows = ["%thread", &other].map(|each| self.compute(Class::Pair, &form(each)));
                ("global", rows.map(|row| format!("{row}+{AREA}")))
            }
        };
        let class = self.dice.pick(&[Class::Half, Class::Word, Class::Pair]);
        let result = self.variable(class);
        let barrier = "(bar|barrier).sync (0|0|1|15)";
        let form = format!(
            "st.{space}.b# [{mine}], <X>; {barrier}; ld.{space}.b# <=>, [{theirs}]; {barrier}"
        );
        self.expand(&form, class, &result);
    }

    /// Stores a register in the next place for results.
    pub fn show(&mut self, class: Class, name: &str) {
        let offset = FIRST_RESULT + 8 * self.results % (ROW - FIRST_RESULT);
        self.results += 1;
        let (ty, value) = match class {
            Class::Flag | Class::Float => ("b32", self.as_word(class, name)),
            _ => (class.ty(), name.to_owned()),
        };
        self.emit(&format!("st.global.{ty} [%row+{offset}], {value}"));
    }
}
