//! Matrices that stand side by side. Keeping them apart until the end lets each be computed straight
//! into its place, so joining them takes no more memory than the result.

use std::iter::repeat_n;

use super::matrix;
use crate::base::dtype::{Real, holds_codes};
use crate::base::error::Result;
use crate::device::{Device, backend_of};
use crate::tensor::{Tensor, concat};

/// On a GPU, a column with at least this many indicators in all is worth a launch of its own.
const MIN_OWN_ELEMENTS: usize = 1 << 16;

#[derive(Clone)]
pub(super) enum Piece<T: Real, D: Device> {
    Values(Tensor<T, D>),
    /// For each column, a row with the position of each 1 among `widths[column]` indicators. A
    /// position outside those gives only zeros.
    Indicators {
        positions: Tensor<i32, D>,
        widths: Vec<usize>,
    },
}

impl<T: Real, D: Device> Piece<T, D> {
    fn extents(&self) -> Result<[usize; 2]> {
        match self {
            Self::Values(values) => matrix::extents(values),
            Self::Indicators { positions, widths } => {
                Ok([positions.shape()[1], widths.iter().sum()])
            }
        }
    }

    /// The piece as pending matrices.
    fn expanded(self) -> Result<Vec<Tensor<T, D>>> {
        let [rows, total] = self.extents()?;
        let (positions, widths) = match self {
            Self::Values(values) => return Ok(vec![values]),
            Self::Indicators { positions, widths } => (positions.t(), widths),
        };
        if widths.len() <= 4 || rows * total / widths.len() >= MIN_OWN_ELEMENTS {
            let own = |(column, &width): (usize, &usize)| {
                Ok(positions
                    .narrowed(1, column..column + 1)
                    .equal(positions.index_range(0, width)?.cast())?
                    .cast())
            };
            return widths.iter().enumerate().map(own).collect();
        }
        let sources =
            widths.iter().enumerate().flat_map(|(column, &width)| repeat_n(column, width));
        let sources = matrix::indices(sources, positions.device())?;
        let own = matrix::indices(widths.iter().flat_map(|&width| 0..width), positions.device())?;
        // If the gathered positions have the result's type, the result overwrites them.
        let result = match holds_codes::<T>(widths.iter().max().map_or(0, |widest| widest + 1)) {
            true => (positions + 1).cast::<T>().take(&sources, 1)?.equal((own + 1).cast())?.cast(),
            false => positions.take(&sources, 1)?.equal(own.cast())?.cast(),
        };
        Ok(vec![result])
    }
}

/// Joins at least one piece. A single matrix stays as it is, and so may stay pending.
pub(super) fn join<T: Real, D: Device>(pieces: Vec<Piece<T, D>>) -> Result<Tensor<T, D>> {
    let host = pieces.iter().find_map(|piece| match piece {
        Piece::Indicators { positions, .. } => {
            Some(positions.device()).filter(|&own| backend_of(own).is_host())
        }
        Piece::Values(_) => None,
    });
    if let Some(host) = host {
        return join_on_host(&pieces)?.to(host);
    }
    let mut matrices = Vec::new();
    for piece in pieces {
        matrices.extend(piece.expanded()?);
    }
    if matrices.len() == 1 { Ok(matrices.remove(0)) } else { concat(matrices, 1) }
}

/// Fresh memory on the host is zero already, so an indicator column costs one store for each row.
fn join_on_host<T: Real, D: Device>(pieces: &[Piece<T, D>]) -> Result<Tensor<T>> {
    let (rows, mut width) = (pieces[0].extents()?[0], 0);
    let (mut values, mut indicators) = (Vec::new(), Vec::new());
    for piece in pieces {
        let [own_rows, own_width] = piece.extents()?;
        match piece {
            _ if own_rows != rows => {
                return Err(crate::Error::shapes(
                    &[rows],
                    &[own_rows],
                    "a step must keep its rows",
                ));
            }
            Piece::Values(own) => {
                values.push((width, own_width, own.cpu()?.to_order(crate::Order::RowMajor)?))
            }
            Piece::Indicators { positions, widths } => {
                indicators.push((width, widths, positions.cpu()?.to_order(crate::Order::RowMajor)?))
            }
        }
        width += own_width;
    }
    let values: Vec<_> =
        values.iter().map(|own| Ok((own.0, own.1, own.2.as_slice()?))).collect::<Result<_>>()?;
    let indicators: Vec<_> = indicators
        .iter()
        .map(|own| Ok((own.0, own.1, own.2.as_slice()?)))
        .collect::<Result<_>>()?;
    matrix::filled(rows, width, |first, tile| {
        for &(start, own_width, values) in values.iter().filter(|own| own.1 > 0) {
            for (row, own) in tile
                .chunks_exact_mut(width)
                .zip(values[first * own_width..].chunks_exact(own_width))
            {
                row[start..].iter_mut().zip(own).for_each(|(slot, &value)| *slot = value);
            }
        }
        for &(mut start, widths, positions) in &indicators {
            for (&count, positions) in widths.iter().zip(positions.chunks_exact(rows)) {
                for (row, &position) in tile.chunks_exact_mut(width).zip(&positions[first..]) {
                    if let Some(slot) = row[start..start + count].get_mut(position as usize) {
                        *slot = T::one();
                    }
                }
                start += count;
            }
        }
        Ok(())
    })
}
