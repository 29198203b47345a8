//! Finding the columns that hold durations.
//!
//! Parquet has no such type. pyarrow and polars write plain integers, and note the unit in an Arrow
//! schema among the file's metadata. That schema is a FlatBuffer, of which only a few fields are
//! needed here. Reading it with Arrow's crates would double the dependencies.

use base64::Engine;
use parquet::file::metadata::FileMetaData;

/// The number of `Duration` in the union `Type` of Arrow's `Schema.fbs`.
const DURATION: u8 = 18;

/// A position in a FlatBuffer.
#[derive(Clone, Copy)]
struct Place<'a>(&'a [u8], usize);

impl Place<'_> {
    fn bytes<const N: usize>(self) -> Option<[u8; N]> {
        self.0.get(self.1..)?.first_chunk().copied()
    }

    fn plus(self, distance: isize) -> Option<Self> {
        Some(Self(self.0, self.1.checked_add_signed(distance)?))
    }

    /// Follows the reference that is here.
    fn target(self) -> Option<Self> {
        self.plus(u32::from_le_bytes(self.bytes()?) as isize)
    }

    /// A field of the table that is here, or `None` if it has its default value.
    fn field(self, number: isize) -> Option<Self> {
        let offsets = self.plus(-(i32::from_le_bytes(self.bytes()?) as isize))?;
        let (len, at) = (u16::from_le_bytes(offsets.bytes()?), 4 + 2 * number);
        let offset = u16::from_le_bytes(offsets.plus(at).filter(|_| at < len as isize)?.bytes()?);
        self.plus(offset as isize).filter(|_| offset > 0)
    }
}

/// For each top-level column, the number of decimal digits of a second that it counts, if it holds
/// durations. Returns `None` if the file has no Arrow schema that can be read.
pub(super) fn digits(file: &FileMetaData) -> Option<Vec<Option<i32>>> {
    let note = file.key_value_metadata()?.iter().find(|note| note.key == "ARROW:schema")?;
    let bytes = base64::prelude::BASE64_STANDARD.decode(note.value.as_ref()?).ok()?;
    // A marker and a length come before the message, whose header is the schema.
    let fields = Place(bytes.get(8..)?, 0).target()?.field(2)?.target()?.field(1)?.target()?;
    let digits = |number: usize| {
        let field = fields.plus(4 + 4 * number as isize)?.target()?;
        let unit = field
            .field(3)
            .filter(|_| field.field(2).and_then(Place::bytes) == Some([DURATION]))?
            .target()?
            .field(0);
        Some(3 * i32::from(unit.map_or(Some([1]), Place::bytes)?[0]))
    };
    Some((0..file.schema_descr().root_schema().get_fields().len()).map(digits).collect())
}
