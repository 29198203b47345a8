//! Reads a column of text.
//!
//! Writers usually store each label once, in a dictionary page, and the cells as indices into it.
//! The crate would turn every index back into a reference-counted string, which takes longer than
//! all the rest. So pages of indices go to a reader of integers, whose dictionary is 0, 1, 2 and so
//! on. Only pages that spell their cells out go to a reader of strings.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use bytes::{Buf, Bytes};
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, Int32Type};
use parquet::errors::ParquetError;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor, Type};

use super::column::Batch;
use super::to_io_error;
use crate::base::fallible;
use crate::io::fault::invalid;
use crate::table::cells::{Cells, MISSING, TextBuilder};

pub(super) struct TextReader {
    pages: Box<dyn PageReader>,
    indices: Decoder<Int32Type>,
    strings: Decoder<ByteArrayType>,
    /// Each label, with its code among the cells that are being read, once it has one.
    dictionary: Vec<(Bytes, Option<u32>)>,
    rows_left_in_page: usize,
    is_page_indexed: bool,
}

impl TextReader {
    pub fn new(column: ColumnDescPtr, pages: Box<dyn PageReader>) -> io::Result<Self> {
        let integer = Type::primitive_type_builder("index", Physical::INT32).build();
        let (integer, path) = (Arc::new(integer.map_err(to_io_error)?), column.path().clone());
        let integers = ColumnDescriptor::new(integer, column.max_def_level(), 0, path);
        Ok(Self {
            pages,
            indices: Decoder::new(Arc::new(integers)),
            strings: Decoder::new(column),
            dictionary: Vec::new(),
            rows_left_in_page: 0,
            is_page_indexed: false,
        })
    }

    pub fn read(&mut self, rows: usize) -> io::Result<Cells> {
        let (mut builder, mut coded) = (TextBuilder::default(), Vec::new());
        builder.text.codes = fallible::list(rows)?;
        while builder.text.codes.len() < rows {
            while self.rows_left_in_page == 0 {
                self.next_page()?;
            }
            let count = self.rows_left_in_page.min(rows - builder.text.codes.len());
            self.rows_left_in_page -= count;
            if self.is_page_indexed {
                for index in Batch::read(&mut self.indices.values, count)?.spread(-1) {
                    let code = match self.dictionary.get_mut(index as usize) {
                        None => MISSING,
                        Some((_, Some(code))) => *code,
                        Some((label, code)) => {
                            fallible::push(&mut coded, index as usize)?;
                            *code.insert(code_of(label, &mut builder)?)
                        }
                    };
                    builder.text.codes.push(code);
                }
            } else {
                for cell in Batch::read(&mut self.strings.values, count)?.cells(ByteArray::data) {
                    let code = code_of(cell.unwrap_or_default(), &mut builder)?;
                    builder.text.codes.push(code);
                }
            }
        }
        coded.into_iter().for_each(|index| self.dictionary[index].1 = None);
        Ok(Cells::Text(builder.text))
    }

    fn next_page(&mut self) -> io::Result<()> {
        let page = self.pages.get_next_page().map_err(to_io_error)?;
        let page =
            page.ok_or_else(|| invalid("it is damaged: there are fewer values than rows"))?;
        if let Page::DictionaryPage { buf, num_values, encoding, is_sorted } = page {
            self.read_dictionary(buf, num_values)?;
            let mut numbers = fallible::list(4 * num_values as usize)?;
            numbers.extend((0..num_values).flat_map(u32::to_le_bytes));
            let buf = numbers.into();
            self.indices.give(Page::DictionaryPage { buf, num_values, encoding, is_sorted });
            return Ok(());
        }
        self.rows_left_in_page = page.num_values() as usize;
        self.is_page_indexed =
            matches!(page.encoding(), Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY);
        match self.is_page_indexed {
            _ if self.rows_left_in_page == 0 => {}
            true => self.indices.give(page),
            false => self.strings.give(page),
        }
        Ok(())
    }

    /// Each label is its length in four bytes, and then its text.
    fn read_dictionary(&mut self, mut bytes: Bytes, labels: u32) -> io::Result<()> {
        for _ in 0..labels {
            let len = bytes.try_get_u32_le().ok().map(|len| len as usize);
            let len = len.filter(|&len| len <= bytes.len());
            let len = len.ok_or_else(|| invalid("it is damaged: a dictionary ends too early"))?;
            fallible::push(&mut self.dictionary, (bytes.split_to(len), None))?;
        }
        Ok(())
    }
}

fn code_of(label: &[u8], builder: &mut TextBuilder) -> io::Result<u32> {
    let not_utf8 = |_| invalid("it is damaged: a string is not UTF-8");
    match builder.find(label) {
        Some(code) => Ok(code),
        None => Ok(builder.code(str::from_utf8(label).map_err(not_utf8)?)?),
    }
}

/// One of the crate's readers, which is given its pages one at a time.
struct Decoder<T: DataType> {
    values: ColumnReaderImpl<T>,
    pages: Sender<Page>,
}

impl<T: DataType> Decoder<T> {
    fn new(column: ColumnDescPtr) -> Self {
        let (pages, given) = channel();
        Self { values: ColumnReaderImpl::new(column, Box::new(Given(given))), pages }
    }

    fn give(&self, page: Page) {
        self.pages.send(page).expect("`values` holds the receiver");
    }
}

struct Given(Receiver<Page>);

impl Iterator for Given {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.try_recv().ok().map(Ok)
    }
}

impl PageReader for Given {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        self.next().transpose()
    }

    /// Only nested columns and skipped rows need to look ahead.
    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        Err(ParquetError::NYI("looking ahead in a column of text".into()))
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.get_next_page().map(drop)
    }
}
