//! Rows that pair two real operands, take the complex result through a few random steps, and return to real
//! numbers. The reference keeps the two parts as plain arrays.

use strida::Result;
use strida::prelude::{Complex, ComplexPart, concat};

use super::super::Program;
use super::super::cut::items;
use super::super::variable::Typed;
use super::prelude::*;

type Parts = [Plain; 2];

struct Paired<T: ComplexPart> {
    z: Typed<Complex<T>>,
    parts: Parts,
}

/// Combines two complex arrays element by element.
fn combined(z: &Parts, w: &Parts, formula: impl Fn([Value; 4]) -> [Value; 2]) -> Parts {
    [0, 1].map(|part| zip([&z[0], &z[1], &w[0], &w[1]], |all| formula(all)[part]))
}

impl<T: ComplexPart + Convert> Paired<T> {
    fn new(p: &mut Program, re: Variable) -> Result<Self> {
        let im = p.beside(&re)?;
        let parts = [0, 1].map(|part| zip([&re, &im], |both| both[part]));
        let z = Tensor::complex(&re.typed::<T>(), &im.typed::<T>())?;
        Ok(Self { z: if p.structure.one_in(2) { z.eval()? } else { z }, parts })
    }

    fn beside(&self, p: &mut Program) -> Result<Self> {
        let re = p.leaf(T::DTYPE, self.z.shape())?;
        Self::new(p, re)
    }

    fn step(self, p: &mut Program) -> Result<Self> {
        let round = |x: Value| x.cast(T::DTYPE);
        let negated = |part: &Plain| part.map(|x| Float(-x.float()));
        let (other, Self { mut z, parts }) = (self.beside(p)?, self);
        let (w, others) = (other.z, &other.parts);
        let each = |change: &dyn Fn(&Plain) -> Plain| parts.each_ref().map(change);
        let choice = p.structure.below(if z.rank() == 0 { 8 } else { 13 });
        p.trace.push(format!("complex step {choice}"));
        let (z, parts) = match choice {
            0 => (z + w, combined(&parts, others, |[a, b, c, d]| [a + c, b + d].map(round))),
            1 => (z - w, combined(&parts, others, |[a, b, c, d]| [a - c, b - d].map(round))),
            2 => {
                let product = |[a, b, c, d]: [Value; 4]| {
                    [round(a * c) - round(b * d), round(a * d) + round(b * c)].map(round)
                };
                (z * w, combined(&parts, others, product))
            }
            3 => (z.conj(), [parts[0].clone(), negated(&parts[1])]),
            4 => (-z, each(&negated)),
            5 => {
                let narrowed = |part: &Plain| part.map(|x| x.cast(DType::F32));
                (z.cast::<Complex<f32>>().cast(), each(&narrowed))
            }
            6 => {
                let pick = |[a, b, c, d]: [Value; 4]| if a < c { [a, b] } else { [c, d] };
                (z.re().less(w.re())?.select(&z, &w)?, combined(&parts, others, pick))
            }
            7 => (z.eval()?, parts.clone()),
            8 => {
                let (axes, cuts) = (p.structure.order(z.rank()), p.cuts(&parts[0]));
                let view = z.slice(items(&cuts))?.permute(&axes[..])?;
                (view, each(&|part| part.cut(&cuts).permuted(&axes)))
            }
            9 => {
                let axis = p.axis(&parts[0]);
                let len = z.shape()[axis];
                let rolled = |part: &Plain| part.picked(axis, (0..len).map(|at| (at + 1) % len));
                (z.roll(-1, axis)?, each(&rolled))
            }
            10 => {
                let axis = p.axis(&parts[0]);
                let positions = p.draw.order(z.shape()[axis]);
                let indices = Tensor::from_vec(
                    Vec::from_iter(positions.iter().map(|&at| at as i64)),
                    [positions.len()],
                )?;
                let picked = |part: &Plain| part.picked(axis, positions.iter().copied());
                (z.take(&indices.to(p.device)?, axis)?, each(&picked))
            }
            11 => {
                let mut shape = z.shape().to_vec();
                shape[0] *= 2;
                let joined = |at: usize| Plain {
                    shape: shape.clone(),
                    values: [&parts[at].values[..], &others[at].values].concat(),
                };
                (concat([&z, &w], 0)?, [0, 1].map(joined))
            }
            _ => {
                let cuts = p.part(&parts[0]);
                z = z.clone();
                z.assign(items(&cuts), w.slice(items(&cuts))?)?;
                let places = parts[0].places().cut(&cuts);
                let written =
                    |at: usize| parts[at].written(&places, &others[at].cut(&cuts), |_, new| new);
                (z, [0, 1].map(written))
            }
        };
        Ok(Self { z, parts })
    }

    fn after_steps(p: &mut Program, re: Variable) -> Result<Self> {
        let first = Self::new(p, re)?;
        (0..p.structure.below(4)).try_fold(first, |own, _| own.step(p))
    }

    /// Ends with a sum, a running sum or a product with a vector, and then with one part of that.
    fn total(self, p: &mut Program) -> Result<(Typed<T>, Plain)> {
        let (part, axis) = (p.structure.below(2), p.axis(&self.parts[0]));
        let (own, len) = (&self.parts[part], self.z.shape()[axis]);
        let (z, plain) = match p.structure.below(3) {
            0 => (self.z.sum(Keep(axis))?, own.reduced(&[axis], sum)),
            1 => (self.z.cumsum(axis)?, own.along(axis, len, running_sums)),
            _ => {
                let vector = p.leaf(T::DTYPE, &[len])?;
                let Self { z: w, parts: [c, d] } = Self::new(p, vector)?;
                let (a, b) = (&self.parts[0], &self.parts[1]);
                let (c, d) = if part == 0 { (c, d.map(|x| Float(-x.float()))) } else { (d, c) };
                // Each part of the product is one real sum of twice as many terms.
                let both = |x: &Plain, y: &Plain| Plain {
                    shape: [&[2], &x.shape[..]].concat(),
                    values: [&x.values[..], &y.values].concat(),
                };
                let labels = Vec::from_iter(0..=a.rank());
                let kept = spliced(&labels[1..], axis, &[]);
                let operands = [(&both(a, b), &labels[..]), (&both(&c, &d), &[0, axis + 1])];
                // Libraries differ in whether an infinite part spoils the other.
                let is_finite =
                    [a, b, &c, &d].iter().flat_map(|x| &x.values).all(|x| x.float().is_finite());
                let plain = contraction(&operands, &kept).map(|x| if is_finite { x } else { OPEN });
                (self.z.move_axis(axis, -1)?.matmul(&w)?, plain)
            }
        };
        Ok((if part == 0 { z.re() } else { z.im() }, plain))
    }
}

macro_rules! rows {
    (|$p:ident, $own:ident| $($name:ident, $rank:literal: $result:expr;)+) => {
        &[$(Operation {
            name: stringify!($name),
            types: with_type!(ComplexPart, all),
            least_rank: $rank,
            run: |$p, x| with_type!(ComplexPart, x.dtype() => {
                let $own = Paired::<T>::after_steps($p, x)?;
                let (tensor, plain): (Typed<T>, Plain) = $result;
                Ok(Some(Variable { tensor: Box::new(tensor), plain }))
            }),
        }),+]
    };
}

fn polar(parts: &Parts, function: fn(f64, f64) -> f64) -> Plain {
    zip([&parts[0], &parts[1]], |[re, im]| relative(function(re.float(), im.float()), 1.0))
}

pub const ALL: &[Operation] = rows! { |p, own|
    complex, 1: own.total(p)?;
    re, 0: (own.z.re(), own.parts[0].clone());
    im, 0: (own.z.im(), own.parts[1].clone());
    conj, 0: (own.z.conj().im(), own.parts[1].map(|x| Float(-x.float())));
    modulus, 0: (own.z.modulus(), polar(&own.parts, f64::hypot));
    arg, 0: (own.z.arg(), polar(&own.parts, |re, im| im.atan2(re)));
};
