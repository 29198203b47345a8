//! The reference's array: a vector in logical order, worked on by plain loops.

use super::value::Value;

#[derive(Clone, Debug)]
pub struct Plain {
    pub shape: Vec<usize>,
    pub values: Vec<Value>,
}

pub fn for_each_index(shape: &[usize], mut visit: impl FnMut(&[usize])) {
    let mut index = vec![0; shape.len()];
    for _ in 0..shape.iter().product() {
        visit(&index);
        for (position, &extent) in index.iter_mut().zip(shape).rev() {
            *position = (*position + 1) % extent;
            if *position > 0 {
                break;
            }
        }
    }
}

/// `items` with the one at `at` replaced by any number of others.
pub fn spliced(items: &[usize], at: usize, others: &[usize]) -> Vec<usize> {
    [&items[..at], others, &items[at + 1..]].concat()
}

impl Plain {
    pub fn from_fn(shape: &[usize], mut element: impl FnMut(&[usize]) -> Value) -> Self {
        let mut values = Vec::new();
        for_each_index(shape, |index| values.push(element(index)));
        Self { shape: shape.to_vec(), values }
    }

    pub fn vector(values: impl IntoIterator<Item = Value>) -> Self {
        let values = Vec::from_iter(values);
        Self { shape: vec![values.len()], values }
    }

    pub fn scalar(value: Value) -> Self {
        Self { shape: Vec::new(), values: vec![value] }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Where an element is in `values`. The index may be one into a shape that this one broadcasts to.
    pub fn place(&self, index: &[usize]) -> usize {
        let axes = self.shape.iter().zip(&index[index.len() - self.rank()..]);
        axes.fold(0, |place, (&extent, &at)| place * extent + if extent == 1 { 0 } else { at })
    }

    pub fn at(&self, index: &[usize]) -> Value {
        self.values[self.place(index)]
    }

    pub fn shaped(&self, shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), values: self.values.clone() }
    }

    pub fn map(&self, function: impl FnMut(Value) -> Value) -> Self {
        Self {
            values: self.values.iter().copied().map(function).collect(),
            shape: self.shape.clone(),
        }
    }

    /// Each element's own place, to follow it through views.
    pub fn places(&self) -> Self {
        Self { shape: self.shape.clone(), values: (0..self.len()).map(Value::from).collect() }
    }

    /// Combines each element at `places` with its one of `values`, in logical order.
    pub fn written(&self, places: &Self, values: &Self, write: fn(Value, Value) -> Value) -> Self {
        let mut result = self.clone();
        for_each_index(&places.shape, |index| {
            let old = &mut result.values[places.at(index).int() as usize];
            *old = write(*old, values.at(index));
        });
        result
    }

    pub fn permuted(&self, axes: &[usize]) -> Self {
        let shape: Vec<usize> = axes.iter().map(|&axis| self.shape[axis]).collect();
        let mut source = vec![0; self.rank()];
        Self::from_fn(&shape, |index| {
            axes.iter().zip(index).for_each(|(&axis, &at)| source[axis] = at);
            self.at(&source)
        })
    }

    pub fn moved(&self, from: usize, to: usize) -> Self {
        let mut axes: Vec<usize> = (0..self.rank()).filter(|&axis| axis != from).collect();
        axes.insert(to, from);
        self.permuted(&axes)
    }

    pub fn transposed(&self) -> Self {
        self.permuted(&Vec::from_iter((0..self.rank()).rev()))
    }

    /// Replaces each lane along `axis` by another of length `len`.
    pub fn along(
        &self,
        axis: usize,
        len: usize,
        mut function: impl FnMut(&[Value]) -> Vec<Value>,
    ) -> Self {
        let (lanes, others) = (self.moved(axis, self.rank() - 1), spliced(&self.shape, axis, &[]));
        let lane = |number: usize| &lanes.values[number * self.shape[axis]..][..self.shape[axis]];
        let values =
            (0..others.iter().product()).flat_map(|number| function(lane(number))).collect();
        Self { shape: [others, vec![len]].concat(), values }.moved(self.rank() - 1, axis)
    }

    /// These positions along `axis`.
    pub fn picked(&self, axis: usize, positions: impl IntoIterator<Item = usize>) -> Self {
        let positions = Vec::from_iter(positions);
        self.along(axis, positions.len(), |lane| positions.iter().map(|&at| lane[at]).collect())
    }

    /// The result keeps its reduced axes, which are given in rising order.
    pub fn reduced(&self, axes: &[usize], function: impl Fn(&[Value]) -> Value) -> Self {
        let kept = (0..self.rank()).filter(|axis| !axes.contains(axis));
        let lanes = self.permuted(&Vec::from_iter(kept.chain(axes.iter().copied())));
        let len: usize = axes.iter().map(|&axis| self.shape[axis]).product();
        let mut shape = self.shape.clone();
        axes.iter().for_each(|&axis| shape[axis] = 1);
        let values =
            (0..shape.iter().product()).map(|at| function(&lanes.values[at * len..][..len]));
        Self { values: values.collect(), shape }
    }

    pub fn squeezed(&self, axes: &[usize]) -> Self {
        let kept = (0..self.rank()).filter(|axis| !axes.contains(axis));
        self.shaped(&Vec::from_iter(kept.map(|axis| self.shape[axis])))
    }
}

pub fn zip<const N: usize>(operands: [&Plain; N], function: impl Fn([Value; N]) -> Value) -> Plain {
    let mut shape = vec![1; operands.iter().map(|x| x.rank()).max().unwrap()];
    for operand in operands {
        let pairs = shape.iter_mut().rev().zip(operand.shape.iter().rev());
        pairs.filter(|pair| *pair.1 != 1).for_each(|(extent, &own)| *extent = own);
    }
    Plain::from_fn(&shape, |index| function(operands.map(|x| x.at(index))))
}
