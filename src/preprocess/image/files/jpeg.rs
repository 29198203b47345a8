//! JPEG, by zune-jpeg.

use std::io;

use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::{Decoded, check_pixels};
use crate::base::alloc::try_zeros;
use crate::io::fault::invalid;
use crate::tensor::Tensor;

fn damaged(error: DecodeErrors) -> io::Error {
    match error {
        DecodeErrors::ExhaustedData | DecodeErrors::IoErrors(_) => {
            io::ErrorKind::UnexpectedEof.into()
        }
        _ => invalid(format!(
            "it is cut short, damaged or a rare kind of JPEG ({})",
            error.to_string().trim()
        )),
    }
}

pub(super) fn decode(bytes: &[u8]) -> io::Result<Decoded> {
    let options = DecoderOptions::default()
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX)
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    // Cameras leave harmless faults in headers. But a lenient decoder paints damaged rows grey.
    let mut decoder =
        JpegDecoder::new_with_options(ZCursor::new(bytes), options.set_strict_mode(false));
    decoder.decode_headers().map_err(damaged)?;
    decoder.set_options(options.set_strict_mode(true));
    let (width, height) = decoder.dimensions().expect("the headers have been read");
    check_pixels(height, width)?;
    let mut pixels = try_zeros(height * width * 3).map_err(io::Error::other)?;
    decoder.decode_into(&mut pixels).map_err(damaged)?;
    let pixels = Tensor::from_vec(pixels, [height, width, 3]).map_err(io::Error::other)?;
    Ok(Decoded { pixels, exif: decoder.exif().cloned() })
}
