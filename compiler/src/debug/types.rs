//! The types that DWARF describes. Each has the number of its entry.

use gimli::{Reader, constants as dw};
use heddle_isa::debug::{Encoding, Member, Type, TypeId};

use super::entries::Entries;

/// The type of an entry that has one. The first entry is the file's, so its number means "unknown".
pub fn of(entries: &Entries, index: usize) -> TypeId {
    entries.type_of(index).unwrap_or(0)
}

pub fn read(entries: &Entries, index: usize) -> Type {
    let bytes = entries.number(index, dw::DW_AT_byte_size).unwrap_or(0);
    let (inner, name) = (of(entries, index), |index| entries.name(index).unwrap_or_default());
    match entries.list[index].tag {
        dw::DW_TAG_typedef
        | dw::DW_TAG_const_type
        | dw::DW_TAG_volatile_type
        | dw::DW_TAG_restrict_type => Type::Alias(inner),
        dw::DW_TAG_pointer_type => Type::Pointer(inner),
        dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type => Type::Reference(inner),
        dw::DW_TAG_base_type => Type::Number(encoding(entries, index), bytes),
        dw::DW_TAG_enumeration_type => {
            let value =
                |it| Some((name(it), entries.bits(it, dw::DW_AT_const_value)?.cast_signed()));
            let values = entries.children(index, &[dw::DW_TAG_enumerator]).filter_map(value);
            Type::Enumeration(bytes, values.collect())
        }
        dw::DW_TAG_array_type => {
            let length = |it| {
                let from_last = || entries.number(it, dw::DW_AT_upper_bound)?.checked_add(1);
                entries.number(it, dw::DW_AT_count).or_else(from_last).unwrap_or(0)
            };
            let lengths = entries.children(index, &[dw::DW_TAG_subrange_type]).map(length);
            Type::Array(inner, lengths.collect())
        }
        dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type => {
            let members = entries.children(index, &[dw::DW_TAG_member, dw::DW_TAG_inheritance]);
            Type::Record(name(index), bytes, members.filter_map(|it| member(entries, it)).collect())
        }
        _ => Type::Unknown,
    }
}

fn encoding(entries: &Entries, index: usize) -> Encoding {
    match entries.bits(index, dw::DW_AT_encoding).map(|code| gimli::DwAte(code as u8)) {
        Some(dw::DW_ATE_float) => Encoding::Float,
        Some(dw::DW_ATE_boolean) => Encoding::Boolean,
        Some(dw::DW_ATE_signed | dw::DW_ATE_signed_char) => Encoding::Signed,
        _ => Encoding::Unsigned,
    }
}

/// None for a static member, which is no part of the record.
fn member(entries: &Entries, index: usize) -> Option<Member> {
    if entries.own(index, dw::DW_AT_declaration).is_some() {
        return None;
    }
    let number = |name| entries.number(index, name);
    let place = entries.own(index, dw::DW_AT_data_member_location);
    let offset = match place.and_then(|it| it.exprloc_value()) {
        Some(gimli::Expression(mut sum)) => {
            (sum.read_u8().ok()? == dw::DW_OP_plus_uconst.0).then_some(())?;
            sum.read_uleb128_u32().ok()?
        }
        None => number(dw::DW_AT_data_member_location).unwrap_or(0),
    };
    let bits = number(dw::DW_AT_bit_size).and_then(|width| {
        // DWARF 2 counts from the top of the word that holds the field.
        let above = number(dw::DW_AT_bit_offset)?;
        let end = number(dw::DW_AT_byte_size)?.checked_mul(8)?.checked_sub(above)?;
        Some(end.checked_sub(width)?..end)
    });
    let name = entries.name(index).unwrap_or_default();
    Some(Member { name, ty: of(entries, index), offset, bits })
}
