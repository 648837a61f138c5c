//! The table of commands, and their help.

mod listing;
mod looking;
mod moving;
mod stopping;

use super::Debugger;
use super::motion::Stride::{Instruction, Next, Step};
use crate::table::Table;

type Done = Result<(), String>;

struct Command {
    /// Its name, and then the short forms. Any other start of a name works too, if it fits only one.
    names: &'static [&'static str],
    arguments: &'static str,
    /// The first sentence is its summary.
    help: &'static str,
    run: fn(&mut Debugger, &str) -> Done,
}

macro_rules! commands {
    ($([$($name:literal)+] $arguments:literal $run:expr, $help:literal;)+) => {
        &[$(Command { names: &[$($name),+], arguments: $arguments, help: $help, run: $run }),+]
    };
}

const COMMANDS: &[Command] = commands! {
    ["break" "b"] "PLACE [THREADS] [if CONDITION]" |it, text| it.add_breakpoint(text, false),
        "Stop each warp that comes to a place. A place is `kernel.cu:12`, `12`, a kernel, a function, or `*PC`.\n\
         A kernel's name alone stops once in each launch. For example:\n  \
         break kernel.cu:12 block 2 thread (3, 1)\n  break 12 if i >= n && threadIdx.x == 0";
    ["tbreak"] "PLACE [THREADS] [if CONDITION]" |it, text| it.add_breakpoint(text, true),
        "The same, only once.";
    ["watch"] "EXPRESSION" Debugger::add_watchpoint,
        "Stop when a value changes. For example `watch out[5]`, `watch tile[0]@32`, `watch sum` or `watch 0x12400`.\n\
         Memory is watched at the address that the expression has now, whichever thread writes there.\n\
         Shared memory is that of the chosen block, and a local variable that of the chosen thread.";
    ["delete" "d"] "[NUMBER...]" |it, text| it.change_points(text, None),
        "Remove breakpoints and watchpoints, or all of them.";
    ["disable"] "[NUMBER...]" |it, text| it.change_points(text, Some(false)), "Turn them off.";
    ["enable"] "[NUMBER...]" |it, text| it.change_points(text, Some(true)), "Turn them on again.";
    ["run" "r"] "" |it, text| it.start(text, false), "Run from the start.";
    ["start"] "" |it, text| it.start(text, true), "Run from the start to the first kernel's first line.";
    ["continue" "c"] "[COUNT]" Debugger::go_on, "Go on to the next stop.";
    ["next" "n"] "[COUNT]" |it, text| it.stride(Next, text),
        "Run the thread to its next line, over any call. The other warps run meanwhile, as they do on the \
         hardware,\nbut do not stop at breakpoints.";
    ["step" "s"] "[COUNT]" |it, text| it.stride(Step, text), "The same, into any call.";
    ["stepi" "si"] "[COUNT]" |it, text| it.stride(Instruction, text), "Run one instruction of the thread.";
    ["finish"] "" Debugger::finish, "Run the thread until its function returns.";
    ["reverse-continue" "rc"] "[COUNT]" Debugger::go_back,
        "Go back to the last stop. For a watchpoint, that is just before the instruction that changed the value.";
    ["reverse-next" "rn"] "[COUNT]" |it, text| it.stride_back(Next, text), "Go back a line, over any call.";
    ["reverse-step" "rs"] "[COUNT]" |it, text| it.stride_back(Step, text), "Go back a line, into any call.";
    ["reverse-stepi" "rsi"] "[COUNT]" |it, text| it.stride_back(Instruction, text), "Go back an instruction.";
    ["cuda"] "[block B] [thread T] [warp W] [lane L]" Debugger::choose,
        "Choose a thread. A block or a thread is a number, or `(x, y, z)`. What is left out stays as it is.";
    ["thread" "t"] "T" |it, text| it.choose(&format!("thread {text}")), "Short for `cuda thread T`.";
    ["block"] "B" |it, text| it.choose(&format!("block {text}")), "Short for `cuda block B`.";
    ["print" "p"] "[/FORMAT] EXPRESSION" Debugger::print,
        "Show a value in the thread. An expression is C, and may name:\n  \
         variables, if the PTX describes them, and a job's buffers\n  \
         threadIdx, blockIdx, blockDim and gridDim\n  \
         $r0, $p0, $pc and $lane\n\
         `a[4]@8` is eight elements from a[4] on. `*(@shared float*)64` is the float at byte 64 of shared memory;\n\
         the other spaces are @global, @local and @constant.\n\
         A format shows the same bits as /x hexadecimal, /t binary, /d signed, /u unsigned or /f a float.";
    ["lanes"] "[/FORMAT] EXPRESSION" Debugger::lanes, "Show a value in every thread of the warp.";
    ["x"] "[/COUNT FORMAT SIZE] ADDRESS" Debugger::examine,
        "Show memory. `x/8fw a` shows eight floats. A size is b, h, w or g, for 1, 2, 4 or 8 bytes.";
    ["info" "i"] "warps|locals|args|registers|breakpoints" Debugger::info,
        "List one of these. `info warps` gives each warp's active threads, those that have diverged from them,\n\
         and why it waits.";
    ["backtrace" "bt" "where"] "" Debugger::backtrace, "List the functions that the thread is in.";
    ["frame" "f"] "[NUMBER]" |it, text| it.choose_frame(text, 0), "Show where the thread is, or choose one of those functions.";
    ["up"] "[COUNT]" |it, text| it.choose_frame(text, 1), "Choose the caller.";
    ["down"] "[COUNT]" |it, text| it.choose_frame(text, -1), "Choose the callee.";
    ["list" "l"] "[PLACE]" Debugger::list, "Show ten lines of the source, or the next ten.";
    ["disassemble" "disas"] "[FIRST [LAST]]" Debugger::disassemble, "Show the machine code around the thread's pc.";
    ["wave"] "FILE [CYCLES]" Debugger::wave,
        "Write a waveform of the last cycles, 200 by default. It runs the RTL again up to here, and writes layouts\n\
         for GTKWave and Surfer beside the file.";
    ["help" "h"] "[COMMAND]" help, "List the commands, or explain one.";
    ["quit" "q" "exit"] "" quit, "End the run and leave.";
};

/// Each command's whole name, for completing.
pub fn command_names() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().map(|command| command.names[0])
}

fn find(word: &str) -> Result<&'static Command, String> {
    let begun = Vec::from_iter(COMMANDS.iter().filter(|it| it.names[0].starts_with(word)));
    match (COMMANDS.iter().find(|it| it.names.contains(&word)), &*begun) {
        (Some(command), _) | (None, &[command]) => Ok(command),
        (None, []) => {
            let nearest = heddle_isa::nearest(word, command_names())
                .map(|it| format!(" did you mean `{it}`?"));
            Err(format!(
                "there is no command `{word}`;{} `help` lists them",
                nearest.unwrap_or_default()
            ))
        }
        _ => Err(format!(
            "`{word}` could be {}",
            Vec::from_iter(begun.iter().map(|it| it.names[0])).join(" or ")
        )),
    }
}

pub fn dispatch(debugger: &mut Debugger, line: &str) -> Done {
    if line.is_empty() || line.starts_with('#') {
        return Ok(());
    }
    let end = line.char_indices().skip(1).find(|&(_, it)| it.is_whitespace() || it == '/');
    let (word, rest) = line.split_at(end.map_or(line.len(), |(at, _)| at));
    let command = find(word)?;
    if rest.is_empty()
        && command.arguments.split(' ').any(|it| ["EXPRESSION", "ADDRESS", "FILE"].contains(&it))
    {
        return Err(format!("write `{} {}`", command.names[0], command.arguments));
    }
    (command.run)(debugger, rest.trim())
}

fn help(debugger: &mut Debugger, word: &str) -> Done {
    if !word.is_empty() {
        let Command { names, arguments, help, .. } = find(word)?;
        debugger.say(format!("{} {arguments}\n{help}", names.join(", ")));
        return Ok(());
    }
    let mut table = Table::new(&["command", "what it does"]);
    for Command { names, help, .. } in COMMANDS {
        table.row([names.join(", "), help.split_inclusive('.').next().unwrap_or(help).to_owned()]);
    }
    debugger.say(format!(
        "{table}`help COMMAND` says more. An empty line repeats a step, and Ctrl-C stops a run."
    ));
    Ok(())
}

fn quit(debugger: &mut Debugger, _: &str) -> Done {
    debugger.answer.quits = true;
    Ok(())
}

/// A number after a command, or `default` if there is none.
fn number<T: std::str::FromStr>(text: &str, default: T) -> Result<T, String> {
    if text.is_empty() {
        Ok(default)
    } else {
        text.parse().map_err(|_| format!("`{text}` is not a whole number"))
    }
}
