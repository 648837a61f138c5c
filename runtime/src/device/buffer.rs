//! Allocations that know the type and the number of their elements.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::{Argument, Device, Pointer};
use crate::InputError;

/// So many values of type `T` in a device's memory. A reference to it is an argument of a kernel.
///
/// `T` is a number, an array of numbers, or a `#[repr(C)]` struct that derives [`Pod`]. The memory
/// lasts until [`Device::free`], or as long as the device.
#[derive(Debug)]
pub struct Buffer<T> {
    start: Pointer,
    length: usize,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    /// How many values it holds.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// The address of its first value.
    pub fn pointer(&self) -> Pointer {
        self.start
    }
}

impl<T> From<Buffer<T>> for Pointer {
    fn from(buffer: Buffer<T>) -> Self {
        buffer.start
    }
}

impl<T> From<&Buffer<T>> for Argument {
    fn from(buffer: &Buffer<T>) -> Self {
        Self::Pointer(buffer.start)
    }
}

impl Argument {
    /// A struct, or any other value, passed as its bytes.
    pub fn value<T: Pod>(value: T) -> Self {
        Self::Bytes(bytemuck::bytes_of(&value).to_vec())
    }
}

impl Device {
    /// A buffer of so many zeros.
    pub fn zeros<T: Pod>(&mut self, length: usize) -> Result<Buffer<T>, InputError> {
        let start = self.allocate(length.saturating_mul(size_of::<T>()))?;
        Ok(Buffer { start, length, element: PhantomData })
    }

    /// A buffer with a copy of these values.
    pub fn upload<T: Pod>(&mut self, values: &[T]) -> Result<Buffer<T>, InputError> {
        let buffer = self.zeros(values.len())?;
        self.overwrite(&buffer, values)?;
        Ok(buffer)
    }

    /// Replaces all of a buffer's values.
    pub fn overwrite<T: Pod>(
        &mut self,
        buffer: &Buffer<T>,
        values: &[T],
    ) -> Result<(), InputError> {
        if values.len() != buffer.length {
            let (held, given) = (buffer.length, values.len());
            return Err(InputError::new(format!("the buffer holds {held} values, not {given}")));
        }
        self.write(buffer.start, bytemuck::cast_slice(values))
    }

    /// A copy of a buffer's values.
    pub fn download<T: Pod>(&self, buffer: &Buffer<T>) -> Result<Vec<T>, InputError> {
        let bytes = self.read(buffer.start, buffer.length * size_of::<T>())?;
        let mut values = bytemuck::zeroed_vec(buffer.length);
        bytemuck::cast_slice_mut(&mut values).copy_from_slice(bytes);
        Ok(values)
    }
}
