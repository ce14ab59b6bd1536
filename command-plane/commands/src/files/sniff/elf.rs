//! Programs, libraries and object files in the ELF format.

use bstr::ByteSlice;

use super::sample::Endian;
use super::verdict::{UNKNOWN, Verdict};

/// Reads some bytes of the file, by offset and length.
type ReadPart<'a> = &'a dyn Fn(u64, u64) -> Option<Vec<u8>>;

/// The types of segments.
const PT_DYNAMIC: u64 = 2;
const PT_INTERP: u64 = 3;
/// The types of sections.
const SHT_SYMTAB: u64 = 2;
const SHT_NOTE: u64 = 7;
/// The tags of the dynamic segment, and the flag that marks a position-independent program.
const DT_NEEDED: u64 = 1;
const DT_FLAGS_1: u64 = 0x6fff_fffb;
const DF_1_PIE: u64 = 0x0800_0000;
/// The types of GNU's notes.
const NT_GNU_ABI_TAG: u64 = 1;
const NT_GNU_BUILD_ID: u64 = 3;

/// No more sections of notes are read, since each may cost a call.
const MAX_NOTE_SECTIONS: usize = 8;

/// A segment or a section.
struct Region {
    kind: u64,
    offset: u64,
    size: u64,
}

/// What the dynamic segment says.
#[derive(Default)]
struct Linking {
    is_dynamic: bool,
    is_pie: bool,
    needs_libraries: bool,
}

struct Elf<'a> {
    header: &'a [u8],
    read: ReadPart<'a>,
    endian: Endian,
    /// The bytes in an address: 4 or 8.
    word: usize,
}

/// Describes the file that starts with `header`, if it is an ELF file.
pub(super) fn describe(header: &[u8], read: ReadPart<'_>) -> Option<Verdict> {
    let &[0x7f, b'E', b'L', b'F', class @ (1 | 2), order, ..] = header else { return None };
    let (endian, order) = if order == 2 { (Endian::Big, "MSB") } else { (Endian::Little, "LSB") };
    let elf = Elf { header, read, endian, word: usize::from(class) * 4 };
    let mut verdict = elf.details().unwrap_or_else(|| Verdict::binary("", UNKNOWN));
    verdict.description.insert_str(0, &format!("ELF {}-bit {order}", class * 32));
    Some(verdict)
}

impl Elf<'_> {
    fn details(&self) -> Option<Verdict> {
        let segments = self.segments().unwrap_or_default();
        let linking = self.linking(&segments).unwrap_or_default();
        let (kind, mime) = match self.endian.read(self.header, 16, 2)? {
            1 => ("relocatable", "application/x-object"),
            2 => ("executable", "application/x-executable"),
            3 if linking.is_pie => ("pie executable", "application/x-pie-executable"),
            3 => ("shared object", "application/x-sharedlib"),
            4 => ("core file", "application/x-coredump"),
            _ => return None,
        };
        let version = self.endian.read(self.header, 20, 4)?;
        let system = match self.header.get(7)? {
            0 => " (SYSV)",
            3 => " (GNU/Linux)",
            9 => " (FreeBSD)",
            _ => "",
        };
        let mut parts =
            vec![format!(" {kind}"), self.machine()?, format!("version {version}{system}")];
        if linking.is_pie && !linking.needs_libraries {
            parts.push("static-pie linked".to_owned());
        } else if linking.is_dynamic {
            parts.push("dynamically linked".to_owned());
        } else if !segments.is_empty() {
            parts.push("statically linked".to_owned());
        }
        if let Some(path) = self.content_of(&segments, PT_INTERP) {
            parts.push(format!("interpreter {}", path.trim_end_with(|c| c == '\0').as_bstr()));
        }
        if let Some(sections) = self.sections() {
            self.describe_sections(&sections, &mut parts);
        }
        Some(Verdict::binary(parts.join(", "), mime))
    }

    fn machine(&self) -> Option<String> {
        let name = match self.endian.read(self.header, 18, 2)? {
            3 => "Intel 80386",
            8 => "MIPS",
            21 => "64-bit PowerPC or cisco 7500",
            22 => "IBM S/390",
            40 => "ARM",
            62 => "x86-64",
            183 => "ARM aarch64",
            243 => "UCB RISC-V",
            other => return Some(format!("*unknown arch {other:#x}*")),
        };
        Some(name.to_owned())
    }

    fn segments(&self) -> Option<Vec<Region>> {
        let word = self.word;
        let table = self.table(24 + word, 30 + 3 * word)?;
        table.iter().map(|entry| self.region(entry, 0, word, 4 * word)).collect()
    }

    fn sections(&self) -> Option<Vec<Region>> {
        let word = self.word;
        let table = self.table(24 + 2 * word, 34 + 3 * word)?;
        table.iter().map(|entry| self.region(entry, 4, 8 + 2 * word, 8 + 3 * word)).collect()
    }

    /// The entries of a table. The header has its offset at `offset_at`, and the size and the count of
    /// its entries at `size_at`.
    fn table(&self, offset_at: usize, size_at: usize) -> Option<Vec<Vec<u8>>> {
        let offset = self.endian.read(self.header, offset_at, self.word)?;
        let entry_size = self.endian.read(self.header, size_at, 2)?;
        let count = self.endian.read(self.header, size_at + 2, 2)?;
        if entry_size == 0 || count == 0 {
            return Some(Vec::new());
        }
        let bytes = (self.read)(offset, entry_size * count).filter(|bytes| !bytes.is_empty())?;
        Some(bytes.chunks_exact(entry_size as usize).map(<[u8]>::to_vec).collect())
    }

    fn region(
        &self,
        entry: &[u8],
        kind_at: usize,
        offset_at: usize,
        size_at: usize,
    ) -> Option<Region> {
        Some(Region {
            kind: self.endian.read(entry, kind_at, 4)?,
            offset: self.endian.read(entry, offset_at, self.word)?,
            size: self.endian.read(entry, size_at, self.word)?,
        })
    }

    /// The bytes of the first region of one kind.
    fn content_of(&self, regions: &[Region], kind: u64) -> Option<Vec<u8>> {
        let region = regions.iter().find(|region| region.kind == kind)?;
        (self.read)(region.offset, region.size)
    }

    fn linking(&self, segments: &[Region]) -> Option<Linking> {
        let mut linking = Linking { is_dynamic: true, ..Linking::default() };
        for entry in self.content_of(segments, PT_DYNAMIC)?.chunks_exact(2 * self.word) {
            let value = self.endian.read(entry, self.word, self.word)?;
            match self.endian.read(entry, 0, self.word)? {
                DT_NEEDED => linking.needs_libraries = true,
                DT_FLAGS_1 => linking.is_pie = value & DF_1_PIE != 0,
                _ => {}
            }
        }
        Some(linking)
    }

    fn describe_sections(&self, sections: &[Region], parts: &mut Vec<String>) {
        if sections.is_empty() {
            parts.push("no section header".to_owned());
            return;
        }
        let notes = sections.iter().filter(|section| section.kind == SHT_NOTE);
        parts.extend(notes.take(MAX_NOTE_SECTIONS).filter_map(|section| self.note(section)));
        if self.section_names(sections).is_some_and(|names| names.contains_str(".debug_info\0")) {
            parts.push("with debug_info".to_owned());
        }
        let has_symbols = sections.iter().any(|section| section.kind == SHT_SYMTAB);
        parts.push(if has_symbols { "not stripped" } else { "stripped" }.to_owned());
    }

    fn section_names(&self, sections: &[Region]) -> Option<Vec<u8>> {
        let index = self.endian.read(self.header, 38 + 3 * self.word, 2)?;
        let names = sections.get(index as usize)?;
        (self.read)(names.offset, names.size)
    }

    /// Describes the note in a section, if it is GNU's build id or version of the kernel.
    fn note(&self, section: &Region) -> Option<String> {
        let note = (self.read)(section.offset, section.size)?;
        let length = self.endian.read(&note, 4, 4)? as usize;
        let body = note.get(12..)?.strip_prefix(b"GNU\0")?.get(..length)?;
        match self.endian.read(&note, 8, 4)? {
            NT_GNU_BUILD_ID => {
                let hash = match length {
                    8 => "xxHash",
                    16 => "md5/uuid",
                    20 => "sha1",
                    _ => return None,
                };
                Some(format!("BuildID[{hash}]={}", data_encoding::HEXLOWER.encode(body)))
            }
            NT_GNU_ABI_TAG => {
                let number = |index: usize| self.endian.read(body, 4 * index, 4);
                Some(format!("for GNU/Linux {}.{}.{}", number(1)?, number(2)?, number(3)?))
            }
            _ => None,
        }
    }
}
