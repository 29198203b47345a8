//! einsum, and the products that are not `matmul`.

use strida::prelude::*;

use crate::common::*;
use crate::numpy::*;

on_every_device!(products_as_numpy_has_them, einsum_as_numpy_has_it);

/// As in `generate_arrays.py`.
const EINSUMS: [(&str, &[&[usize]]); 13] = [
    ("ij,jk", &[&[2, 3], &[3, 4]]),
    ("ba", &[&[2, 3]]),
    ("iji->ji", &[&[3, 2, 3]]),
    ("iii", &[&[3, 3, 3]]),
    ("bij, bij -> b", &[&[4, 2, 3], &[4, 2, 3]]),
    ("...ij,j...->i...", &[&[2, 1, 2, 3], &[3, 4]]),
    ("i,j,k->kij", &[&[2], &[3], &[2]]),
    ("ab,bc,cd,d->a", &[&[2, 3], &[3, 4], &[4, 3], &[3]]),
    ("ij,ij,ij->j", &[&[2, 3], &[1, 3], &[2, 1]]),
    ("aB,Bc,a...", &[&[2, 3], &[3, 2], &[2, 2]]),
    (",i->", &[&[], &[3]]),
    ("ij,jk->ik", &[&[2, 0], &[0, 3]]),
    ("ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl,la->a", &[&[2_usize, 2] as &[usize]; 12]),
];

fn counted<T: Real>(device: &AnyDevice, shape: &[usize]) -> On<T> {
    let elements = (0..shape.iter().product::<usize>() as i64).map(|at| at % 7 - 2).collect();
    Tensor::from_vec(elements, shape).unwrap().cast().to(device).unwrap()
}

fn products_as_numpy_has_them(device: &AnyDevice) -> Outcome {
    let (a, b) = (counted::<i64>(device, &[2, 4, 3]), counted::<i64>(device, &[4, 3]) + 1);
    agrees("outer", b.slice(s![..2])?.outer(&a.slice(s![0, 1])?));
    agrees("cross", a.cross(&b));
    agrees("kron", a.slice(s![.., ..2])?.kron(&b.slice(s![..2, ..2])?));
    agrees("trace", a.trace());
    agrees("tensordot", a.tensordot(&counted(device, &[3, 5, 2]), [2, 0], [0, 2]));
    assert!(message(a.tensordot(&b, 0, 0)).starts_with("tensordot: shapes [2, 4, 3] and [4, 3]"));
    assert!(message(a.cross(&b.t())).starts_with("cross: shapes [2, 4, 3] and [3, 4]"));
    Ok(())
}

fn einsum_as_numpy_has_it(device: &AnyDevice) -> Outcome {
    fn case<T: Real>(device: &AnyDevice) -> Outcome {
        for (number, (subscripts, shapes)) in EINSUMS.iter().enumerate() {
            let operands = shapes.iter().map(|shape| counted::<T>(device, shape));
            agrees(&format!("einsum_{number}"), einsum(subscripts, operands));
        }
        Ok(())
    }
    case::<f64>(device)?;
    // Wrapping sums are the host's own loops, and `products::` has the kernel for them.
    case::<i32>(&AnyDevice::Cpu)
}

#[test]
fn bad_subscripts_are_explained() -> Outcome {
    let x = Tensor::<f32>::ones([2, 3])?;
    let expected = [
        ("ij,jk", "letter j has the extents 3 and 2"),
        ("ii,jk", "letter i has the extents 2 and 3"),
        ("ij", "it has 1 terms for 2 operands"),
        ("ij,k", "operand 1 has 2 axes for 1 letters"),
        ("ijk...,ij", "operand 0 has 2 axes for 3 letters"),
        ("ij,ij->k", "letter k must be in an operand"),
        ("ij,ij->ii", "only once in the result"),
        ("i...,ij->i", "the result needs a \"...\" too"),
        ("i.j,ij", "'.' is not a letter"),
        ("......,ij", "'.' is not a letter"),
        ("ié,ij", "'é' is not a letter"),
        ("ij,ij->i->j", "'-' is not a letter"),
    ];
    for (subscripts, part) in expected {
        let message = message(einsum(subscripts, [&x, &x]));
        assert!(message.starts_with("einsum: ") && message.contains(part), "{message}");
    }
    Ok(())
}
