//! The commands that choose a thread, and show its values and the state of the warps.

use std::rc::Rc;

use heddle_isa::debug::Encoding;
use heddle_isa::{Predicate, Register, WARP_SIZE};
use heddle_runtime::profile::{Stall, Waits};
use heddle_verif::retrace::WarpView;

use super::{Done, number};
use crate::debugger::Debugger;
use crate::debugger::choice::Choice;
use crate::debugger::expression::{Data, Expression, Format, Ty, Value};
use crate::debugger::history::History;
use crate::debugger::thread::{Sight, Thread, triple};
use crate::table::Table;

const TOPICS: [&str; 6] = ["warps", "locals", "args", "registers", "breakpoints", "watchpoints"];
/// The most values that `x` shows.
const MOST_EXAMINED: u32 = 4096;

/// Splits off the letters after a `/`.
fn letters(text: &str) -> (&str, &str) {
    text.strip_prefix('/').map_or(("", text), |rest| rest.split_once(' ').unwrap_or((rest, "")))
}

/// A value's text, or why it has none.
fn or_reason(text: Result<String, String>) -> String {
    text.unwrap_or_else(|why| format!("<{why}>"))
}

impl Debugger {
    fn sight(&self) -> Result<Sight<'_>, String> {
        Ok(Sight::new(self.history()?, self.focus, self.frame))
    }

    pub(super) fn choose(&mut self, text: &str) -> Done {
        // As in cuda-gdb, `cuda thread` only asks.
        let text = if text.split_whitespace().all(Choice::is_key) { "" } else { text };
        let (history, choice) = (self.history()?, Choice::parse(text)?);
        let shape = history.begun().shape;
        let sizes =
            || format!("the grid is {} and a block is {}", triple(shape.grid), triple(shape.block));
        let thread = choice
            .applied_to(self.focus, &shape)
            .ok_or_else(|| format!("there is no such thread: {}", sizes()))?;
        if history.warp_of(thread).is_none() {
            let name = history.name_of(thread);
            return Err(format!(
                "{name} is not running: it has exited, or has yet to start; see `info warps`"
            ));
        }
        self.frame = history.frames(thread).iter().position(|frame| frame.is_users()).unwrap_or(0);
        self.focus = thread;
        self.show_place("", false);
        Ok(())
    }

    /// Moves by the number in this `direction`, or with none goes to it.
    pub(super) fn choose_frame(&mut self, text: &str, direction: isize) -> Done {
        let count = self.history()?.frames(self.focus).len();
        let frame = match direction {
            0 => Some(number(text, self.frame)?),
            _ => self.frame.checked_add_signed(direction * number::<u16>(text, 1)? as isize),
        };
        self.frame = frame
            .filter(|&frame| frame < count)
            .ok_or("there is no such frame; see `backtrace`")?;
        self.show_place(&format!("#{}  ", self.frame), false);
        Ok(())
    }

    pub(super) fn backtrace(&mut self, _: &str) -> Done {
        let frames = self.history()?.frames(self.focus);
        let lines = frames
            .iter()
            .enumerate()
            .map(|(number, frame)| format!("#{number}  {frame}, pc {}\n", frame.pc));
        let text = Some(String::from_iter(lines))
            .filter(|it| !it.is_empty())
            .ok_or("no thread is running")?;
        self.say(text);
        Ok(())
    }

    pub(super) fn print(&mut self, text: &str) -> Done {
        let (format, text) = letters(text);
        let (format, expression, sight) =
            (Format::parse(format)?, Expression::parse(text)?, self.sight()?);
        let shown = sight.world().show(&sight.world().evaluate(&expression)?, format)?;
        self.say(format!("{} = {shown}", text.trim()));
        Ok(())
    }

    pub(super) fn lanes(&mut self, text: &str) -> Done {
        let (format, text) = letters(text);
        let (format, expression, history) =
            (Format::parse(format)?, Expression::parse(text)?, self.history()?);
        let warp = history.warp_of(self.focus).ok_or("no thread is running")?;
        // Each thread looks from the frame that is as far from the kernel as the chosen one.
        let outer_frames = history.frames(self.focus).len() - self.frame;
        let cell = |lane: u32| {
            let thread = Thread::new(warp.block, warp.index, lane);
            let sight = Sight::new(
                history,
                thread,
                history.frames(thread).len().saturating_sub(outer_frames),
            );
            let shown =
                sight.world().evaluate(&expression).and_then(|it| sight.world().show(&it, format));
            (lane, shown, warp.position().1 >> lane & 1 == 0)
        };
        let cells = Vec::from_iter(
            (0..WARP_SIZE as u32).filter(|lane| warp.live() >> lane & 1 != 0).map(cell),
        );
        if let Some((_, Err(why), _)) =
            cells.first().filter(|_| cells.iter().all(|it| it.1.is_err()))
        {
            return Err(why.clone());
        }
        let mut table = Table::new(&[">lanes", text.trim(), ""]);
        for run in cells.chunk_by(|a, b| (a.0 + 1, &a.1, a.2) == (b.0, &b.1, b.2)) {
            let ((first, shown, has_diverged), last) = (run[0].clone(), run[run.len() - 1].0);
            let lanes = if first == last { first.to_string() } else { format!("{first}-{last}") };
            table.row([
                lanes,
                or_reason(shown),
                if has_diverged { "diverged" } else { "" }.to_owned(),
            ]);
        }
        self.say(table.to_string());
        Ok(())
    }

    pub(super) fn examine(&mut self, text: &str) -> Done {
        let (options, text) = letters(text);
        let (count, options) = options
            .split_at(options.find(|it: char| !it.is_ascii_digit()).unwrap_or(options.len()));
        let size = options.chars().find_map(|letter| Some(1 << "bhwg".find(letter)?)).unwrap_or(4);
        let format = Format::parse(&options.replace(['b', 'h', 'w', 'g'], ""))?;
        let format = if format == Format::Natural { Format::Hexadecimal } else { format };
        let count = Some(number(count, 1)?).filter(|&count| count <= MOST_EXAMINED);
        let count = count.ok_or_else(|| format!("`x` shows at most {MOST_EXAMINED} values"))?;

        let sight = self.sight()?;
        let mut pointer = sight.world().evaluate(&Expression::parse(text)?)?;
        let element = Ty::Number(Encoding::Unsigned, size);
        if let Ty::Pointer(target) | Ty::Array(target, _) = &mut pointer.ty {
            *target = Rc::new(element.clone());
        }
        let (first, mut shown) = (sight.world().follow(&pointer)?, String::new());
        for index in 0..count {
            let value @ Value { data: Data::At(address), .. } =
                first.part(index * size, element.clone())
            else {
                break;
            };
            shown += &if index % 4 == 0 { format!("\n{address:#x}:") } else { String::new() };
            shown += &format!("  {}", sight.world().show(&value, format)?);
        }
        self.say(shown.trim_start());
        Ok(())
    }

    pub(super) fn info(&mut self, text: &str) -> Done {
        let word = text.strip_prefix("cuda ").unwrap_or(text).trim();
        let text =
            match TOPICS.into_iter().find(|topic| !word.is_empty() && topic.starts_with(word)) {
                Some("warps") => self.list_warps()?,
                Some("locals") => self.list_variables(false)?,
                Some("args") => self.list_variables(true)?,
                Some("registers") => self.list_registers()?,
                Some(_) => self.list_points(),
                None => return Err(format!("`info` lists one of these: {}", TOPICS.join(", "))),
            };
        self.say(text);
        Ok(())
    }

    fn list_variables(&self, are_parameters: bool) -> Result<String, String> {
        let sight = self.sight()?;
        if sight.history.code().scopes().is_empty() {
            return Err(
                "this kernel's PTX does not describe its variables; build it with `nvcc -G`".into(),
            );
        }
        let lines =
            sight.variables().filter(|it| it.is_parameter == are_parameters).map(|variable| {
                let shown = sight
                    .value_of(variable)
                    .and_then(|it| sight.world().show(&it, Format::Natural));
                format!("{} = {}\n", variable.name, or_reason(shown))
            });
        Ok(Some(String::from_iter(lines))
            .filter(|it| !it.is_empty())
            .unwrap_or("There are none.".to_owned()))
    }

    fn list_registers(&self) -> Result<String, String> {
        let (history, lane) = (self.history()?, self.focus.lane());
        let warp = history.warp_of(self.focus).ok_or("no thread is running")?;
        let mut table = Table::new(&["register", "bits", ">as an integer", ">as a float"]);
        for register in (0..history.begun().launch.registers as u8).map(Register) {
            let bits = warp.register(register, lane);
            let float = format!("{:?}", f32::from_bits(bits));
            table.row([
                register.to_string(),
                format!("{bits:#010x}"),
                bits.cast_signed().to_string(),
                float,
            ]);
        }
        let flags = (0..Predicate::COUNT as u8)
            .map(Predicate)
            .map(|it| format!(", {it} = {}", warp.predicate(it) >> lane & 1));
        Ok(format!("{table}pc = {}{}", warp.pc_of(lane), String::from_iter(flags)))
    }

    fn list_warps(&self) -> Result<String, String> {
        let history = self.history()?;
        let mut warps = Vec::from_iter(history.machine.warps());
        warps.sort_by_key(|&WarpView { block: [x, y, z], index, .. }| (z, y, x, index));
        let mut table = Table::new(&[
            "", "block", ">warp", ">SM", "active", "diverged", ">pc", "line", "state",
        ]);
        for warp in &warps {
            let ((pc, active), is_chosen) = (
                warp.position(),
                (warp.block, warp.index) == (self.focus.block, self.focus.warp()),
            );
            let frames =
                history.frames(Thread::new(warp.block, warp.index, active.trailing_zeros()));
            table.row([
                if is_chosen { "*" } else { "" }.to_owned(),
                triple(warp.block),
                warp.index.to_string(),
                (warp.slot as usize / self.setup.config.warps).to_string(),
                format!("{active:#010x}"),
                format!("{:#010x}", warp.live() & !active),
                pc.to_string(),
                frames
                    .iter()
                    .find(|it| it.is_users())
                    .and_then(|it| it.line)
                    .map_or("-".to_owned(), |it| it.to_string()),
                state(history, warp),
            ]);
        }
        Ok(if warps.is_empty() { "No warp is running.".to_owned() } else { table.to_string() })
    }
}

/// What a warp is doing. On the RTL, that is what the scheduler saw when it picked the next instruction.
fn state(history: &History, warp: &WarpView) -> String {
    if let Some((number, missing)) = warp.barrier() {
        return format!(
            "waits at barrier {number} for {missing} more warp{}",
            if missing == 1 { "" } else { "s" }
        );
    }
    let text = match history.log().stall(warp.slot, history.time().saturating_sub(Waits::LEAD)) {
        _ if history.next.is_some_and(|it| (it.block, it.index) == (warp.block, warp.index)) => {
            "issues next"
        }
        Some(Stall::Load) => "waits for a load",
        Some(Stall::Result) => "waits for a result",
        Some(Stall::LanesBusy) => "waits for the lanes",
        Some(Stall::MemoryBusy) => "waits for the load/store unit",
        Some(Stall::Barrier) => "is leaving a barrier",
        Some(Stall::Fetch) => "waits for fetch",
        _ => "ready",
    };
    text.to_owned()
}
