//! Arrow streams with any formats, counts and bytes.
//!
//! The interface does not state a buffer's length, so a consumer has to trust it. Each buffer here is therefore
//! long enough for any offset that a case contains.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use strida::io::Table;

use super::{explore, fuzz};
use crate::common::*;
use crate::dice::Dice;
use crate::rounds;

#[repr(C)]
struct Schema {
    texts: [*const c_char; 3],
    flags: i64,
    n_children: i64,
    children: *mut *mut Self,
    dictionary: *mut Self,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

#[repr(C)]
struct Array {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *mut *const u8,
    children: *mut *mut Self,
    dictionary: *mut Self,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

#[repr(C)]
struct Stream {
    get_schema: unsafe extern "C" fn(*mut Self, *mut Schema) -> c_int,
    get_next: unsafe extern "C" fn(*mut Self, *mut Array) -> c_int,
    get_last_error: usize,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut Producer,
}

struct Producer {
    schema: Option<Schema>,
    batches: Vec<Array>,
    /// What the producer returns when it has no batch left.
    last_status: c_int,
}

thread_local!(static UNRELEASED: Cell<i32> = const { Cell::new(0) });

unsafe extern "C" fn release<T>(_: *mut T) {
    UNRELEASED.set(UNRELEASED.get() - 1);
}

/// # Safety
///
/// `out` must be writable.
unsafe fn hand_over<T>(next: Option<T>, out: *mut T) -> Option<c_int> {
    // SAFETY: the caller guarantees it.
    unsafe { out.write(next?) };
    UNRELEASED.set(UNRELEASED.get() + 1);
    Some(0)
}

unsafe extern "C" fn get_schema(stream: *mut Stream, out: *mut Schema) -> c_int {
    // SAFETY: the producer outlives the stream.
    unsafe { hand_over((*(*stream).private_data).schema.take(), out).unwrap() }
}

unsafe extern "C" fn get_next(stream: *mut Stream, out: *mut Array) -> c_int {
    // SAFETY: the producer outlives the stream.
    unsafe {
        let producer = &mut *(*stream).private_data;
        hand_over(producer.batches.pop(), out).unwrap_or(producer.last_status)
    }
}

const FORMATS: &[&CStr] = &[
    c"n",
    c"b",
    c"c",
    c"C",
    c"s",
    c"I",
    c"l",
    c"L",
    c"e",
    c"f",
    c"g",
    c"u",
    c"u",
    c"U",
    c"vu",
    c"vu",
    c"tdD",
    c"tdm",
    c"tss:",
    c"tsn:UTC",
    c"tts",
    c"ttn",
    c"tDu",
    c"d:38,2",
    c"d:9,-3,32",
    c"d:18,400,64",
    c"d:1,2147483647",
    c"d:1,-2147483648",
];
const BAD_FORMATS: &[&CStr] =
    &[c"", c"z", c"+l", c"+s", c"ts", c"tsx:", c"d:", c"d:1,2,256", c"d:\xc3", c"t\xff\xff"];

/// Makes the parts of one stream, and keeps them alive.
struct Maker<'a> {
    dice: &'a mut Dice,
    kept: Vec<Box<dyn std::any::Any>>,
}

impl Maker<'_> {
    fn mostly<T: Clone>(&mut self, usual: T, others: &[T]) -> T {
        if self.dice.one_in(60) { self.dice.pick(others) } else { usual }
    }

    /// The address of the items, or now and then null.
    fn keep<T: 'static>(&mut self, mut items: Vec<T>) -> *mut T {
        let first = items.as_mut_ptr();
        self.kept.push(Box::new(items));
        self.mostly(first, &[null_mut()])
    }

    fn children<T: 'static>(&mut self, all: Vec<T>) -> (i64, *mut *mut T) {
        let pointers = Vec::from_iter(all.into_iter().map(|child| self.keep(vec![child])));
        (self.mostly(pointers.len() as i64, &[-1, 0, i64::MIN]), self.keep(pointers))
    }

    fn schema(&mut self, formats: &[&CStr], children: Vec<Schema>) -> Schema {
        let (format, (n_children, children)) =
            (self.mostly(formats[0], BAD_FORMATS).as_ptr(), self.children(children));
        let names = [
            null(),
            c"".as_ptr(),
            c"".as_ptr(),
            c"a".as_ptr(),
            c"b".as_ptr(),
            c"1".as_ptr(),
            c"\xff".as_ptr(),
        ];
        let texts = [self.mostly(format, &[null()]), self.dice.pick(&names), null()];
        let values = (formats.len() > 1).then(|| self.schema(&formats[1..], Vec::new()));
        let dictionary = values.map_or(null_mut(), |values| self.keep(vec![values]));
        let (flags, release) = (self.dice.bits() as i64, Some(release as _));
        Schema { texts, flags, n_children, children, dictionary, release, private_data: null_mut() }
    }

    /// The 128 words of the buffer after the validity bits.
    fn items(&mut self, formats: &[&CStr]) -> Vec<u32> {
        let (mut end, is_small) = (0, formats.len() > 1 || self.dice.one_in(2));
        let word = |at: usize| match formats[0].to_bytes() {
            b"U" if at % 2 == 1 => 0,
            b"u" | b"U" => {
                end += self.dice.below(4) as u32;
                self.mostly(end, &[0, 400])
            }
            b"vu" => {
                let usual = self
                    .dice
                    .pick([&[0, 3, 12, 13, 40][..], &[0x61626364], &[0], &[0, 65]][at % 4]);
                self.mostly(usual, &[1, 2, 500, u32::MAX])
            }
            _ if is_small => self.mostly(u32::from(at.is_multiple_of(2)), &[9, u32::MAX]),
            _ => self.dice.pick(&[0, 1, 1 << 31, u32::MAX, u32::MAX >> 1, 0x3ff0_0000]),
        };
        (0..128).map(word).collect()
    }

    fn array(&mut self, formats: &[&CStr], len: i64, children: Vec<Array>) -> Array {
        let (valid, items) = (self.dice.bits() | self.dice.bits(), self.items(formats));
        let text = (0..512)
            .map(|_| if self.dice.one_in(500) { 0xff } else { self.dice.pick(b"ab 1") })
            .collect();
        let buffers = vec![
            self.keep(vec![valid]).cast_const().cast(),
            self.keep(items).cast_const().cast(),
            self.keep::<u8>(text).cast_const(),
            self.keep(vec![512_i64]).cast_const().cast(),
        ];
        let values = (formats.len() > 1).then(|| self.array(&formats[1..], 3, Vec::new()));
        let (is_batch, (n_children, children)) = (!children.is_empty(), self.children(children));
        let (offset, null_count) = if is_batch {
            (0, 0)
        } else {
            (self.dice.pick(&[0, 0, 9]), self.dice.pick(&[0, -1, 2]))
        };
        Array {
            length: self.mostly(len, &[0, 1, 10, -1, i64::MIN]),
            null_count: self.mostly(null_count, &[1, i64::MIN]),
            offset: self.mostly(offset, &[1, -1, i64::MIN]),
            n_buffers: self.mostly(4, &[-1, 0, 1, 2, 3]),
            n_children,
            buffers: self.keep(buffers),
            children,
            dictionary: values.map_or(null_mut(), |values| self.keep(vec![values])),
            release: Some(release),
            private_data: null_mut(),
        }
    }

    fn producer(&mut self) -> Producer {
        let column = |_| match self.dice.one_in(4) {
            true => vec![self.dice.pick(&[c"c", c"I", c"l", c"L", c"f"]), self.dice.pick(FORMATS)],
            false => vec![self.dice.pick(FORMATS)],
        };
        let columns = Vec::from_iter((0..3).map(column));
        let columns = &columns[self.dice.below(3)..];
        let fields = columns.iter().map(|formats| self.schema(formats, Vec::new())).collect();
        let (schema, count) = (Some(self.schema(&[c"+s"], fields)), self.dice.below(3));
        let batch = |_| {
            let len = self.dice.within(0..10) as i64;
            let arrays =
                columns.iter().map(|formats| self.array(formats, len, Vec::new())).collect();
            self.array(&[c"+s"], len, arrays)
        };
        Producer {
            schema,
            batches: (0..count).map(batch).collect(),
            last_status: self.mostly(0, &[5]),
        }
    }
}

#[test]
fn a_stream_is_a_table_or_an_error_and_everything_is_released_once() -> Outcome {
    fuzz("Arrow streams", rounds(10_000, 1_000_000), &|dice| {
        let mut maker = Maker { dice, kept: Vec::new() };
        let mut producer = maker.producer();
        let private_data = &raw mut producer;
        let mut stream = Stream {
            get_schema,
            get_next,
            get_last_error: 0,
            release: Some(release),
            private_data,
        };
        UNRELEASED.set(1);
        // SAFETY: every pointer is null or valid, and every buffer is long enough.
        let table = unsafe { Table::from_arrow_stream((&raw mut stream).cast()) };
        assert_eq!((UNRELEASED.get(), stream.release.is_none()), (0, true));
        drop(maker);
        table.inspect(explore).is_ok()
    })
}
