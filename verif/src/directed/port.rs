//! Sits between the GPU and its driver. It shows small pieces of memory at far addresses, so that
//! every address bit matters without gigabytes behind it, and counts what crosses the memory port.

use heddle_runtime::EngineError;
use heddle_runtime::hardware::pins::{Beat, Input, Output, Pins};

/// `bytes` of memory that lie at `near`, and that the GPU knows at `far`.
#[derive(Clone, Copy)]
pub struct Window {
    pub far: u32,
    pub near: u32,
    pub bytes: u32,
}

/// What the pins showed during a launch.
#[derive(Default)]
pub struct Traffic {
    pub edges: u64,
    /// The last one's number in the launch.
    pub cycle: u64,
    /// The cycle at whose end the interrupt was first high.
    pub interrupt: Option<u64>,
    /// The read bursts that memory took.
    pub reads: u64,
    pub writes: u64,
    answers: u64,
}

pub struct Port<'a, P> {
    pins: &'a mut P,
    windows: &'a [Window],
    inputs: [u32; Input::ALL.len()],
    pub traffic: Traffic,
}

impl<'a, P: Pins> Port<'a, P> {
    pub fn new(pins: &'a mut P, windows: &'a [Window]) -> Self {
        Self { pins, windows, inputs: [0; _], traffic: Traffic::default() }
    }
}

impl<P: Pins> Pins for Port<'_, P> {
    #[inline]
    fn set(&mut self, input: Input, value: u32) {
        self.inputs[input as usize] = value;
        self.pins.set(input, value);
    }

    fn set_read_data(&mut self, beat: &Beat) {
        self.pins.set_read_data(beat);
    }

    #[inline]
    fn get(&self, output: Output) -> u32 {
        let value = self.pins.get(output);
        if !matches!(output, Output::ReadAddress | Output::WriteAddress) {
            return value;
        }
        let near = |it: &Window| {
            Some(value.wrapping_sub(it.far)).filter(|&at| at < it.bytes).map(|at| it.near + at)
        };
        self.windows.iter().find_map(near).unwrap_or(value)
    }

    fn write_data(&self) -> (Beat, u128) {
        self.pins.write_data()
    }

    #[inline]
    fn clock(&mut self, cycle: u64) -> Result<(), EngineError> {
        self.traffic.cycle = cycle;
        self.pins.clock(cycle)?;
        let Self { pins, inputs, traffic, .. } = self;
        let fires = |output, input| u64::from(pins.get(output) & inputs[input as usize]);
        traffic.edges += 1;
        // The interrupt of the launch before may still be falling.
        if cycle > 0 && traffic.interrupt.is_none() && pins.is_high(Output::Interrupt) {
            traffic.interrupt = Some(cycle);
        }
        traffic.reads += fires(Output::ReadAddressValid, Input::ReadAddressReady);
        traffic.writes += fires(Output::WriteAddressValid, Input::WriteAddressReady);
        if traffic.interrupt.is_some() && traffic.reads + traffic.writes != traffic.answers {
            let message = "a transfer is under way after the launch has ended".to_owned();
            return Err(EngineError::Hardware { cycle, message });
        }
        let last = u64::from(inputs[Input::ReadDataLast as usize]);
        traffic.answers += fires(Output::ReadDataReady, Input::ReadDataValid) & last;
        traffic.answers += fires(Output::ResponseReady, Input::ResponseValid);
        Ok(())
    }

    fn reset(&mut self) {
        self.pins.reset();
    }
}
