//! Typed arrays on the host, and how two are compared.

mod element;
mod npy;

pub use element::{Element, ElementType};

/// The contents of a buffer: little-endian elements in row-major order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    element_type: ElementType,
    shape: Vec<u64>,
    bytes: Vec<u8>,
}

impl Array {
    /// An array of these bytes, if they are as many as its type and shape need.
    pub fn new(element_type: ElementType, shape: &[u64], bytes: Vec<u8>) -> Option<Self> {
        (byte_count(element_type, shape) == bytes.len() as u64).then(|| Self {
            element_type,
            shape: shape.to_vec(),
            bytes,
        })
    }

    /// Its bytes as `count` elements of another type, with zeros after them. If they do not fit, it stays as it is.
    pub(crate) fn recast(mut self, element_type: ElementType, count: u64) -> Self {
        let size = byte_count(element_type, &[count]);
        if (self.bytes.len() as u64..=crate::DEVICE_MEMORY_BYTES).contains(&size) {
            self.bytes.resize(size as usize, 0);
            (self.element_type, self.shape) = (element_type, vec![count]);
        }
        self
    }

    /// The type of its elements.
    pub fn element_type(&self) -> ElementType {
        self.element_type
    }

    /// Its size in each dimension.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// Its bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its elements, in row-major order.
    pub fn elements(&self) -> impl ExactSizeIterator<Item = Element> {
        let element_type = self.element_type;
        self.bytes.chunks(element_type.size()).map(move |bytes| Element::new(element_type, bytes))
    }
}

/// The bytes in an array, or `u64::MAX` if there are more.
pub(crate) fn byte_count(element_type: ElementType, shape: &[u64]) -> u64 {
    shape.iter().copied().fold(element_type.size() as u64, u64::saturating_mul)
}

/// How far a result may lie from what is expected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tolerance {
    Exact,
    Within { relative: f64, absolute: f64 },
}

impl Tolerance {
    /// Any NaN equals any other, since PTX leaves most of their payloads open.
    pub(crate) fn accepts(self, got: Element, expected: Element) -> bool {
        if got == expected || got.value().is_nan() && expected.value().is_nan() {
            return true;
        }
        match self {
            Self::Exact => false,
            Self::Within { relative, absolute } => {
                let size = expected.value().abs();
                size.is_finite() && got.distance(expected) <= absolute + relative * size
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn float(value: f32) -> Element {
        Element::new(ElementType::F32, &value.to_le_bytes())
    }

    #[test]
    fn exact_comparison_tells_zeros_apart_and_not_nans() {
        assert!(!Tolerance::Exact.accepts(float(0.0), float(-0.0)));
        assert!(!Tolerance::Exact.accepts(float(1.0), float(1f32.next_up())));
        assert!(Tolerance::Exact.accepts(float(f32::NAN), float(f32::from_bits(u32::MAX))));
        let integer = |bits: u32| Element::new(ElementType::U32, &bits.to_le_bytes());
        assert!(!Tolerance::Exact.accepts(integer(0x7fc0_0000), integer(u32::MAX)));
    }

    #[test]
    fn a_tolerance_is_absolute_plus_relative_to_the_expected_value() {
        let tolerance = Tolerance::Within { relative: 0.25, absolute: 1.0 };
        assert!(tolerance.accepts(float(11.0), float(8.0)));
        assert!(!tolerance.accepts(float(11.5), float(8.0)));
        assert!(tolerance.accepts(float(f32::INFINITY), float(f32::INFINITY)));
        assert!(!tolerance.accepts(float(1.0), float(f32::INFINITY)));
        assert!(!tolerance.accepts(float(f32::NAN), float(1.0)));
    }

    #[test]
    fn an_element_shows_its_value_and_its_bits() {
        assert_eq!(float(1.5).to_string(), "1.5 (0x3fc00000)");
        assert_eq!(Element::new(ElementType::S16, &[0xf9, 0xff]).to_string(), "-7 (0xfff9)");
    }
}
