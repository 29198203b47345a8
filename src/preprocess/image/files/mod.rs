//! Reading and writing image files.

mod jpeg;
mod png;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::base::call::call;
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::io::atomic;
use crate::io::fault::{InFile, invalid};
use crate::tensor::Tensor;

/// The most pixels that a picture in a file may have, such as 16,384 × 16,384.
pub const MAX_PIXELS: usize = 1 << 28;

/// A picture as its file stores it.
struct Decoded {
    /// `[height, width, channels]`. The channels are grey or RGB, and may be followed by alpha.
    pixels: Tensor<u8>,
    exif: Option<Vec<u8>>,
}

fn check_pixels(height: usize, width: usize) -> io::Result<()> {
    if height.saturating_mul(width) <= MAX_PIXELS {
        return Ok(());
    }
    Err(invalid(format!("it is {width} × {height} pixels, and the limit is {MAX_PIXELS} in all")))
}

/// Reads a JPEG or PNG file as RGB bytes of shape `[height, width, 3]`, whatever its name ends in.
///
/// Grey, palette and CMYK pictures are converted, 16-bit samples keep their high byte, and alpha is
/// dropped. The picture is turned upright if its EXIF data says so. Colour profiles are ignored.
///
/// ```
/// # use strida::{preprocess::image, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("grey.png");
/// image::write_png(&path, &Tensor::full([20, 30, 1], 7_u8)?)?;
/// assert_eq!(image::read(&path)?, Tensor::full([20, 30, 3], 7)?);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Format`] if the file is of another format, is cut short or damaged, or has more than
/// [`MAX_PIXELS`]. [`Error::Io`] if it cannot be read.
#[doc(alias("imread", "read_image", "open"))]
pub fn read(path: impl AsRef<Path>) -> Result<Tensor<u8>> {
    let path = path.as_ref();
    call("read", &[]).run(|| {
        let decode = || {
            // Look at the signature first, so that a large file of another kind is refused at once.
            let (mut file, mut bytes) = (File::open(path)?, Vec::new());
            file.by_ref().take(8).read_to_end(&mut bytes)?;
            let decode = decoder_for(&bytes)?;
            file.read_to_end(&mut bytes).and_then(|_| decode(&bytes))
        };
        decode().in_file(path)?.into_rgb()
    })
}

/// Like [`read`], for the bytes of a file.
#[doc(alias("imdecode", "decode_image"))]
pub fn decode(bytes: &[u8]) -> Result<Tensor<u8>> {
    call("decode", &[]).run(|| {
        decoder_for(bytes)
            .and_then(|decode| decode(bytes))
            .in_file(Path::new("the image"))?
            .into_rgb()
    })
}

type Decoder = fn(&[u8]) -> io::Result<Decoded>;

fn decoder_for(start: &[u8]) -> io::Result<Decoder> {
    match start {
        [] => Err(invalid("the file is empty")),
        [0xff, 0xd8, ..] => Ok(jpeg::decode),
        [0x89, b'P', b'N', b'G', ..] => Ok(png::decode),
        _ => Err(invalid("it is neither a JPEG nor a PNG file")),
    }
}

/// EXIF's number for how a picture is stored, where 1 is upright. Editors often damage other fields, so
/// errors in those are passed over.
fn orientation(exif: Vec<u8>) -> Option<u32> {
    let fields = exif::Reader::new().continue_on_error(true).read_raw(exif);
    let fields = fields.or_else(|error| error.distill_partial_result(drop)).ok()?;
    fields.get_field(exif::Tag::Orientation, exif::In::PRIMARY)?.value.get_uint(0)
}

impl Decoded {
    fn into_rgb(self) -> Result<Tensor<u8>> {
        let &[height, width, channels] = self.pixels.shape() else { unreachable!() };
        let colours = self.pixels.narrowed(2, 0..if channels < 3 { 1 } else { 3 });
        let rgb = colours.broadcast_to([height, width, 3])?;
        let (flips, is_transposed): (&[usize], _) = match self.exif.and_then(orientation) {
            Some(2) => (&[1], false),
            Some(3) => (&[0, 1], false),
            Some(4) => (&[0], false),
            Some(5) => (&[], true),
            Some(6) => (&[0], true),
            Some(7) => (&[0, 1], true),
            Some(8) => (&[1], true),
            _ => (&[], false),
        };
        let flipped = rgb.layout().flipped(flips);
        let upright = if is_transposed { flipped.swapped(0, 1) } else { flipped };
        rgb.viewed(upright).contiguous()
    }
}

/// Writes an image from any device as a PNG file. If that fails, an existing file is left intact.
///
/// The shape is `[height, width, channels]`, with 1 channel for grey, 2 for grey and alpha, 3 for RGB or
/// 4 for RGB and alpha.
///
/// # Errors
///
/// [`Error::InvalidArgument`] for any other shape, an empty image, or one of more than [`MAX_PIXELS`].
#[doc(alias("imwrite", "save_image"))]
pub fn write_png<D: Device>(path: impl AsRef<Path>, image: &Tensor<u8, D>) -> Result<()> {
    call("write_png", &[image]).run(|| match *image.shape() {
        [height, width, channels @ 1..=4] if (1..=MAX_PIXELS).contains(&(height * width)) => {
            let (path, pixels) = (path.as_ref(), image.to_vec()?);
            atomic::replace(path, |file| png::encode(file, &pixels, [height, width, channels])).in_file(path)
        }
        ref shape => Err(Error::argument(format!(
            "shape {shape:?} is not [height, width, channels], with 1 to {MAX_PIXELS} pixels and 1 to 4 channels"
        ))),
    })
}
