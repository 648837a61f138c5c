//! What every block has inside: a component's netlist, and the signal that each port is wired to.

use heddle_hdl::{Design, Direction, Options, Port, Simulator, VerilogOptions, verilog_name};
use heddle_runtime::InputError;
use rust_hdl_core::prelude::*;

/// What a signal carries, as the simulator's 64-bit words.
pub trait Value: Synth {
    fn bit(self, index: usize) -> bool;
    fn from_words(words: &[u64]) -> Self;
}

impl Value for Bit {
    fn bit(self, _: usize) -> bool {
        self
    }

    fn from_words(words: &[u64]) -> Self {
        words[0] == 1
    }
}

impl<const N: usize> Value for Bits<N> {
    fn bit(self, index: usize) -> bool {
        self.get_bit(index)
    }

    fn from_words(words: &[u64]) -> Self {
        let words = words.iter().rev().map(|&word| Self::from(word));
        words.reduce(|high, low| high << 64 | low).unwrap_or_default()
    }
}

/// A signal of either direction and any width.
pub trait Wire: Logic {
    fn width(&self) -> usize;
    fn direction(&self) -> Direction;
    /// Gives an input's value to its port, or takes an output's from it.
    fn exchange(&mut self, simulator: &mut Simulator, port: Port);
}

impl<T: Value> Wire for Signal<In, T> {
    fn width(&self) -> usize {
        T::BITS
    }

    fn direction(&self) -> Direction {
        Direction::Input
    }

    fn exchange(&mut self, simulator: &mut Simulator, port: Port) {
        let (value, mut words) = (self.val(), vec![0; port.width().div_ceil(64)]);
        (0..port.width())
            .for_each(|bit| words[bit / 64] |= u64::from(value.bit(bit)) << (bit % 64));
        simulator.set_words(port, &words);
    }
}

impl<T: Value> Wire for Signal<Out, T> {
    fn width(&self) -> usize {
        T::BITS
    }

    fn direction(&self) -> Direction {
        Direction::Output
    }

    fn exchange(&mut self, simulator: &mut Simulator, port: Port) {
        let mut words = vec![0; port.width().div_ceil(64)];
        simulator.get_words(port, &mut words);
        self.next = T::from_words(&words);
    }
}

/// A field of a block: one signal, or one for each of a list of ports.
pub trait Wires {
    fn for_ports(count: usize) -> Self;
    fn wires(&mut self) -> Vec<&mut dyn Wire>;
}

impl<D: rust_hdl_core::direction::Direction, T: Value> Wires for Signal<D, T>
where
    Self: Wire,
{
    fn for_ports(_: usize) -> Self {
        Self::default()
    }

    fn wires(&mut self) -> Vec<&mut dyn Wire> {
        vec![self]
    }
}

impl<W: Wire + Default> Wires for Vec<W> {
    fn for_ports(count: usize) -> Self {
        (0..count).map(|_| W::default()).collect()
    }

    fn wires(&mut self) -> Vec<&mut dyn Wire> {
        self.iter_mut().map(|wire| wire as &mut dyn Wire).collect()
    }
}

struct Connection {
    /// The signal's name in rust-hdl's Verilog, and its width.
    signal: (String, usize),
    port_name: String,
    port: Port,
    direction: Direction,
}

pub struct Netlist {
    design: Design,
    simulator: Simulator,
    /// In the order of the block's signals.
    connections: Vec<Connection>,
}

impl Netlist {
    pub fn new(design: Design) -> Result<Self, InputError> {
        let simulator = Simulator::new(&design, Options::default());
        let simulator = simulator.map_err(|error| InputError::new(error.to_string()))?;
        Ok(Self { design, simulator, connections: Vec::new() })
    }

    /// Makes a field for the port `pattern`, or for each port that has a number in place of its `#`.
    pub fn connect<W: Wires>(&mut self, field: &str, pattern: &str) -> Result<W, InputError> {
        let names: Vec<_> = if pattern.contains('#') {
            let names =
                (0..).map(|n| (format!("{field}${n}"), pattern.replace('#', &n.to_string())));
            names.take_while(|(_, port)| self.simulator.port(port).is_ok()).collect()
        } else {
            vec![(field.to_owned(), pattern.to_owned())]
        };
        let mut wires = W::for_ports(names.len());
        for ((signal, port_name), wire) in names.into_iter().zip(wires.wires()) {
            let port = self.simulator.port(&port_name).expect("a component's ports are stable");
            if wire.width() < port.width() {
                return Err(InputError::new(format!(
                    "in this configuration `{field}` of {} has {} bits, and the block's type gives \
                     it {}; raise the type's parameter",
                    self.design.name(),
                    port.width(),
                    wire.width()
                )));
            }
            let (signal, direction) = ((signal, wire.width()), wire.direction());
            self.connections.push(Connection { signal, port_name, port, direction });
        }
        Ok(wires)
    }

    pub fn connects_every_port(&self) -> bool {
        self.connections.len() == self.design.ports().len()
    }

    /// As in a rust-hdl flip-flop, an edge takes the inputs that the block sees with it.
    pub fn update(&mut self, clock: &Signal<In, Clock>, reset: bool, wires: &mut [&mut dyn Wire]) {
        self.exchange(Direction::Input, wires);
        if clock.pos_edge() && reset {
            self.simulator.reset();
        } else if clock.pos_edge() {
            self.simulator.step().unwrap_or_else(|failure| panic!("{failure}"));
        }
        self.exchange(Direction::Output, wires);
    }

    fn exchange(&mut self, direction: Direction, wires: &mut [&mut dyn Wire]) {
        for (connection, wire) in self.connections.iter().zip(wires) {
            if connection.direction == direction {
                wire.exchange(&mut self.simulator, connection.port);
            }
        }
    }

    /// rust-hdl writes a block's modules once for each instance. So their names carry a checksum of
    /// their text, which tells sizes apart, and a guard drops the copies.
    pub fn verilog(&self) -> Verilog {
        let text = |options: &VerilogOptions| -> String {
            self.design.verilog(options).into_iter().map(|file| file.text).collect()
        };
        let prefix =
            format!("heddle_{:08x}_", crc32fast::hash(text(&VerilogOptions::default()).as_bytes()));
        let options =
            VerilogOptions { prefix: prefix.parse().expect("it is a name"), initial_state: true };
        let top = format!("{prefix}{}", self.design.name());
        let cores =
            format!("`ifndef {top}_defined\n`define {top}_defined\n{}`endif\n", text(&options));

        let module = &self.design.modules()[0];
        let timing = [(module.has_clock, ".clk(clock)"), (module.has_reset, ".reset(reset)")];
        let mut ports: Vec<_> = timing.iter().filter(|it| it.0).map(|it| it.1.to_owned()).collect();
        let mut code = String::new();
        for Connection { signal: (signal, width), port_name, port, direction } in &self.connections
        {
            let (used, whole) = (port.width(), *width == port.width());
            let bits = if whole { String::new() } else { format!("[{}:0]", used - 1) };
            ports.push(format!(".{}({signal}{bits})", verilog_name(port_name)));
            if !whole && *direction == Direction::Output {
                code += &format!("assign {signal}[{}:{used}] = 0;\n", width - 1);
            }
        }
        code += &format!("{top} component (\n    {}\n);", ports.join(",\n    "));
        Verilog::Wrapper(Wrapper { code, cores })
    }
}
