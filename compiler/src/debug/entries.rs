//! DWARF's tree of entries, as a list in which each can be found by its offset.

use gimli::{
    AttributeValue, DebugAbbrev, DebugInfo, DebugStr, DwAt, DwTag, EndianSlice, LittleEndian,
    UnitSectionOffset, constants as dw,
};

use super::sections::Sections;

pub type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// How many entries may stand in turn for the one before, as an inlined copy does for its original.
const MOST_ORIGINS: usize = 4;

pub struct Entry<'a> {
    pub tag: DwTag,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub encoding: gimli::Encoding,
    offset: usize,
    /// The offset of its compilation unit.
    base: usize,
    attributes: Vec<gimli::Attribute<Bytes<'a>>>,
}

pub struct Entries<'a> {
    pub list: Vec<Entry<'a>>,
    strings: DebugStr<Bytes<'a>>,
}

impl<'a> Entries<'a> {
    pub fn read(sections: &'a Sections) -> gimli::Result<Self> {
        let abbreviations = DebugAbbrev::new(sections.bytes("debug_abbrev"), LittleEndian);
        let mut units = DebugInfo::new(sections.bytes("debug_info"), LittleEndian).units();
        let mut list = Vec::<Entry>::new();
        while let Some(unit) = units.next()? {
            let (abbreviations, mut above) = (unit.abbreviations(&abbreviations)?, Vec::new());
            let (mut cursor, UnitSectionOffset(base)) =
                (unit.entries(&abbreviations), unit.offset());
            while let Some(entry) = cursor.next_dfs()? {
                above.truncate(entry.depth().max(0) as usize);
                let (index, parent) = (list.len(), above.last().copied());
                parent.inspect(|&parent: &usize| list[parent].children.push(index));
                above.push(index);
                list.push(Entry {
                    tag: entry.tag(),
                    parent,
                    children: Vec::new(),
                    encoding: unit.encoding(),
                    offset: base + entry.offset().0,
                    base,
                    attributes: entry.attrs().to_vec(),
                });
            }
        }
        Ok(Self { list, strings: DebugStr::new(sections.bytes("debug_str"), LittleEndian) })
    }

    /// An attribute of this very entry.
    pub fn own(&self, index: usize, name: DwAt) -> Option<AttributeValue<Bytes<'a>>> {
        Some(self.list[index].attributes.iter().find(|it| it.name() == name)?.raw_value())
    }

    fn follow(&self, index: usize, name: DwAt) -> Option<usize> {
        let offset = match self.own(index, name)? {
            AttributeValue::UnitRef(offset) => self.list[index].base.checked_add(offset.0)?,
            AttributeValue::DebugInfoRef(offset) => offset.0,
            _ => return None,
        };
        self.list.binary_search_by_key(&offset, |entry| entry.offset).ok()
    }

    /// The entry, and then those that say the rest about it.
    fn origins(&self, index: usize) -> impl Iterator<Item = usize> {
        let origin = |&index: &usize| {
            self.follow(index, dw::DW_AT_abstract_origin)
                .or_else(|| self.follow(index, dw::DW_AT_specification))
        };
        std::iter::successors(Some(index), origin).take(MOST_ORIGINS)
    }

    pub fn name(&self, index: usize) -> Option<String> {
        let name = self.origins(index).find_map(|index| self.own(index, dw::DW_AT_name))?;
        Some(name.string_value(&self.strings)?.to_string_lossy().into_owned())
    }

    pub fn type_of(&self, index: usize) -> Option<usize> {
        self.origins(index).find_map(|index| self.follow(index, dw::DW_AT_type))
    }

    /// The bits of a constant, whether or not it has a sign.
    pub fn bits(&self, index: usize, name: DwAt) -> Option<u64> {
        let value = self.own(index, name)?;
        value.udata_value().or(value.sdata_value().map(i64::cast_unsigned))
    }

    pub fn number(&self, index: usize, name: DwAt) -> Option<u32> {
        self.bits(index, name)?.try_into().ok()
    }

    pub fn children(&self, index: usize, tags: &[DwTag]) -> impl Iterator<Item = usize> {
        self.list[index].children.iter().copied().filter(|&it| tags.contains(&self.list[it].tag))
    }
}
