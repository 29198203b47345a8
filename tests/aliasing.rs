//! Writes to a host tensor while references into its views are alive.
//!
//! A write must never touch memory that such a reference covers. These tests check the values and the
//! addresses. They use nothing but strida and the smallest tensors that have each kind of view, so
//! that `scripts/miri` can run them under Miri, which checks every reference.

use strida::Result;
use strida::prelude::*;

type Matrix = Tensor<i64>;

/// A row of this matrix is just too large to be copied when it is made.
const SHAPE: [usize; 2] = [4, 4100];

fn sevens() -> Result<Matrix> {
    Tensor::from_vec(vec![7; SHAPE[0] * SHAPE[1]], SHAPE)
}

/// One write of each kind.
fn write(x: &mut Matrix) -> Result<()> {
    x[[0, 0]] = 1;
    x.assign(s![1, ..3], 2)?;
    let mut part = x.slice_mut(s![2, ..3])?;
    part -= 4;
    let mut diagonal = x.diagonal_mut(0, 0, 1)?;
    diagonal += diagonal.view()?.flip(0)?;
    x.put(&tensor![3], 0, 1)?;
    assert_eq!([x[[0, 0]], x[[1, 1]], x[[2, 2]], x[[3, 3]]], [8, 5, 5, 0]);
    Ok(())
}

/// A view that is copied at once, two that are copied later, and one that is never a copy.
fn views(x: &Matrix) -> Result<[Matrix; 4]> {
    Ok([x.slice(s![.., 1])?, x.slice(s![1])?, x.chunk(4, 0)?.remove(0), x.slice(s![..3])?])
}

#[test]
fn a_borrowed_view_outlives_a_write() -> Result<()> {
    for kind in 0..4 {
        let mut x = sevens()?;
        let view = views(&x)?.into_iter().nth(kind).expect("there are four");
        let (elements, array) = (view.as_slice()?, view.as_array()?);
        write(&mut x)?;
        let (read, written) = (elements.as_ptr_range(), x.as_slice()?.as_ptr_range());
        assert!(read.end <= written.start || written.end <= read.start, "kind {kind}");
        assert_eq!((&elements[..4], array.first()), (&[7; 4][..], Some(&7)), "kind {kind}");
    }
    Ok(())
}

#[test]
fn a_view_is_first_read_during_a_mutable_borrow() -> Result<()> {
    let mut x = sevens()?;
    let (row, doubled) = (x.slice(s![1])?, x.slice(s![2])? * 2);
    let mut array = x.as_array_mut()?;
    array[[1, 0]] = 0;
    assert_eq!((row[0], doubled[0]), (7, 14));
    array[[2, 0]] = 0;
    assert_eq!((row.as_slice()?[0], x[[1, 0]], x[[2, 0]]), (7, 0, 0));
    Ok(())
}

#[test]
fn another_thread_reads_a_view_during_a_write() -> Result<()> {
    let mut x = sevens()?;
    let (row, piece) = (x.slice(s![1])?, x.unstack(0)?.remove(2));
    std::thread::scope(|scope| {
        let readers = [row, piece].map(|view| scope.spawn(move || (view[1], view[2])));
        write(&mut x)?;
        assert_eq!(readers.map(|reader| reader.join().unwrap()), [(7, 7); 2]);
        Ok(())
    })
}

#[test]
fn a_write_reads_a_view_of_its_own_target() -> Result<()> {
    let mut x = sevens()?;
    let (above, column) = (x.slice(s![0])?, x.slice(s![.., ..1])?);
    let mut row = x.slice_mut(s![1])?;
    row -= &above * 2;
    let mut left = x.slice_mut(s![.., ..2])?;
    left *= &column;
    assert_eq!([x[[0, 0]], x[[1, 1]], x[[1, 2]], above[1], column[[1, 0]]], [49, -49, -7, 7, 7]);
    Ok(())
}

#[test]
fn a_product_is_written_beside_its_factors() -> Result<()> {
    let mut x = Tensor::from_vec(vec![2.0_f64; 20 * 20], [20, 20])?;
    let factor = x.slice(s![..2, ..2])?;
    let first = &factor[[0, 0]];
    strida::gemm(1.0, &factor, &factor, 1.0, &mut x.slice_mut(s![1..3, 1..3])?)?;
    assert_eq!([*first, x[[0, 0]], x[[1, 1]], x[[2, 2]]], [2.0, 2.0, 10.0, 10.0]);
    Ok(())
}
