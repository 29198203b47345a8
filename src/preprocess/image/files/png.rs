//! PNG, by the png crate.

use std::io::{self, Cursor, Write};

use png::{ColorType, Decoder, DecodingError, Encoder, Transformations};

use super::{Decoded, check_pixels};
use crate::base::alloc::try_zeros;
use crate::io::fault::invalid;
use crate::tensor::Tensor;

fn damaged(error: DecodingError) -> io::Error {
    match error {
        DecodingError::IoError(error) => error,
        other => invalid(format!("it is a damaged PNG file ({other})")),
    }
}

pub(super) fn decode(bytes: &[u8]) -> io::Result<Decoded> {
    let mut decoder = Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(Transformations::normalize_to_color8());
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let (width, height) = decoder.read_header_info().map_err(damaged)?.size();
    let (width, height) = (width as usize, height as usize);
    check_pixels(height, width)?;
    let mut reader = decoder.read_info().map_err(damaged)?;
    let channels = reader.output_color_type().0.samples();
    let mut pixels = try_zeros(height * width * channels).map_err(io::Error::other)?;
    reader.next_frame(&mut pixels).map_err(damaged)?;
    // EXIF data may follow the pixels.
    reader.finish().map_err(damaged)?;
    let pixels = Tensor::from_vec(pixels, [height, width, channels]).map_err(io::Error::other)?;
    Ok(Decoded { pixels, exif: reader.info().exif_metadata.as_deref().map(<[u8]>::to_vec) })
}

pub(super) fn encode(
    file: impl Write,
    pixels: &[u8],
    [height, width, channels]: [usize; 3],
) -> io::Result<()> {
    use ColorType::*;
    let mut encoder = Encoder::new(file, width as u32, height as u32);
    encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][channels - 1]);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    Ok(writer.finish()?)
}
