//! Each row is whole numbers times a power of two, so its statistics are known from the numbers alone.

use strida::prelude::*;

use super::{cases, epsilon, exponents};
use crate::common::*;
use crate::dice::Dice;

on_every_device!(statistics_hold_anywhere_in_the_range, products_hold_anywhere_in_the_range);

/// `(offset + steps[i]) * 2^exponent`, which even `f32` holds exactly.
struct Row {
    offset: f64,
    steps: Vec<f64>,
    exponent: i32,
}

impl Row {
    fn draw<T: Float>(dice: &mut Dice, len: usize) -> Self {
        let (offset, spread) = (dice.pick(&[0.0_f64, 0.0, 8e6, -8e6]), dice.pick(&[0, 1, 7, 1000]));
        let is_sparse = dice.one_in(4);
        let mut step = |_| {
            if is_sparse && !dice.one_in(len) {
                0.0
            } else {
                dice.within(-spread..spread + 1) as f64
            }
        };
        let steps: Vec<f64> = (0..len).map(&mut step).collect();
        let bits = (offset.abs() + spread as f64 + 1.0).log2().ceil() as i32;
        let [bottom, top] = exponents::<T>();
        let anywhere = dice.within(bottom as isize..(top - bits) as isize) as i32;
        let exponent =
            dice.pick(&[0, bottom, bottom + 30, bottom / 2, top / 2 - bits, top - bits, anywhere]);
        Self { offset, steps, exponent }
    }

    fn whole(&self) -> impl Iterator<Item = f64> + Clone {
        self.steps.iter().map(|step| step + self.offset)
    }

    fn centred(&self) -> impl Iterator<Item = f64> + Clone {
        let mean = self.steps.iter().sum::<f64>() / self.steps.len() as f64;
        self.steps.iter().map(move |step| step - mean)
    }

    fn moment(&self, power: i32) -> f64 {
        sum(self.centred().map(|gap| gap.powi(power))) / self.steps.len() as f64
    }
}

/// With Kahan's compensation, since it must be better than the library's.
fn sum(terms: impl Iterator<Item = f64>) -> f64 {
    let add = |(total, lost): (f64, f64), term: f64| {
        let next = total + (term - lost);
        (next, (next - total) - (term - lost))
    };
    terms.fold((0.0, 0.0), add).0
}

/// The rows as a matrix, which lies in either order.
fn upload<T: Float>(device: &AnyDevice, rows: &[Vec<f64>], is_turned: bool) -> On<T> {
    let shape = [rows.len(), rows[0].len()];
    match is_turned {
        true => matrix(device, [shape[1], shape[0]], |column, row| rows[row][column]).t(),
        false => matrix(device, shape, |row, column| rows[row][column]),
    }
}

/// Whether `found` is `value * 2^exponent`, within some roundings of `size * 2^exponent`.
fn is_right<T: Float>(found: f64, [value, size]: [f64; 2], exponent: i32) -> bool {
    let (slack, least) = (64.0 * epsilon::<T>() * size.abs(), scaled(2.0, exponents::<T>()[0]));
    let [low, high] =
        [value - slack, value + slack].map(|bound| to_f64(T::of(scaled(bound, exponent))));
    if value.is_nan() { found.is_nan() } else { (low - least..=high + least).contains(&found) }
}

fn statistics_hold_anywhere_in_the_range(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice, number: usize) -> Outcome {
        let dice = &mut Dice::new(&[number]);
        let (count, len) = (dice.pick(&[1, 4, 7]), dice.pick(&[2, 5, 64, 301, 4096, 70_001]));
        let rows: Vec<Row> = (0..count).map(|_| Row::draw::<T>(dice, len)).collect();
        let mut elements: Vec<Vec<f64>> =
            rows.iter().map(|row| row.whole().map(|x| scaled(x, row.exponent)).collect()).collect();
        // One more row is ordinary, or holds the worst that there is.
        elements.push(noise(len, number));
        let is_turned = dice.one_in(2);
        let calm = upload::<T>(device, &elements, is_turned);
        elements[count][dice.below(len)] = dice.pick(&[
            f64::NAN,
            f64::INFINITY,
            to_f64(<T as strida::num_traits::Float>::max_value()),
        ]);
        let x = upload::<T>(device, &elements, is_turned);

        let (n, first, unit) = (len as f64, &rows[0], |row: &Row| row.exponent);
        let mean = |row: &Row| [sum(row.whole()) / n, sum(row.whole().map(f64::abs)) / n];
        let squares = |row: &Row| sum(row.whole().map(|x| x * x));
        let own = |value: f64| [value; 2];
        let weights = Row { offset: 1001.0, ..Row::draw::<T>(dice, len) };
        let weight_exponent = weights.exponent.min(exponents::<T>()[1] - 11);
        let w = upload::<T>(
            device,
            &[weights.whole().map(|x| scaled(x, weight_exponent)).collect()],
            false,
        )
        .flatten()?;
        let weighted = |row: &Row, f: fn(f64) -> f64| {
            sum(row.whole().zip(weights.whole()).map(|(x, w)| f(x * w))) / sum(weights.whole())
        };
        let covariance =
            |row: &Row| sum(row.centred().zip(first.centred()).map(|(x, y)| x * y)) / n;
        let spreads = |row: &Row| (row.moment(2) * first.moment(2)).sqrt();
        let sorted_middle = |row: &Row| {
            let mut all: Vec<f64> = row.whole().collect();
            all.sort_by(f64::total_cmp);
            [(all[(len - 1) / 2] + all[len / 2]) / 2.0, all[0].abs().max(all[len - 1].abs())]
        };
        let cosine = |row: &Row| {
            sum(row.whole().zip(first.whole()).map(|(x, y)| x * y))
                / (squares(row) * squares(first)).sqrt()
        };
        // A product of matrices adds in a row, so its error grows with the length.
        let depth = (n / 16.0).max(1.0);

        type Call<'a, T> = &'a dyn Fn(&On<T>) -> strida::Result<On<T>>;
        type Answer<'a> = &'a dyn Fn(&Row) -> ([f64; 2], i32);
        let table: [(&str, Call<T>, Answer); 19] = [
            ("sum", &|x| x.sum(1), &|row| (mean(row).map(|x| x * n), unit(row))),
            ("cumsum", &|x| x.cumsum(1)?.slice(s![.., -1]), &|row| {
                (mean(row).map(|x| x * n), unit(row))
            }),
            ("mean", &|x| x.mean(1), &|row| (mean(row), unit(row))),
            ("nan_mean", &|x| x.nan_mean(1), &|row| {
                ([mean(row)[0], sorted_middle(row)[1]], unit(row))
            }),
            ("var", &|x| x.var(1, 0), &|row| (own(row.moment(2)), 2 * unit(row))),
            ("std", &|x| x.std(1, 0), &|row| (own(row.moment(2).sqrt()), unit(row))),
            ("nan_std", &|x| x.nan_std(1, 0), &|row| (own(row.moment(2).sqrt()), unit(row))),
            ("norm", &|x| x.norm(1), &|row| (own(squares(row).sqrt()), unit(row))),
            ("3-norm", &|x| x.vector_norm(3.0, 1), &|row| {
                (own(sum(row.whole().map(|x| x.abs().powi(3))).cbrt()), unit(row))
            }),
            ("median", &|x| x.median(1), &|row| (sorted_middle(row), unit(row))),
            ("average", &|x| x.average(&w, 1), &|row| {
                ([weighted(row, |x| x), weighted(row, f64::abs)], unit(row))
            }),
            ("skew", &|x| x.skew(1), &|row| {
                (
                    [
                        row.moment(3) / row.moment(2).powf(1.5),
                        row.moment(4) / row.moment(2).powi(2),
                    ],
                    0,
                )
            }),
            ("kurtosis", &|x| Ok(x.kurtosis(1)? + T::of(3.0)), &|row| {
                (own(row.moment(4) / row.moment(2).powi(2)), 0)
            }),
            ("layer_norm", &|x| x.layer_norm(1, 0.0)?.slice(s![.., 0]), &|row| {
                let score = row.centred().next().unwrap() / row.moment(2).sqrt();
                ([score, score.abs() + 1.0], 0)
            }),
            ("cov", &|x| x.cov(0)?.slice(s![0]), &|row| {
                ([covariance(row), depth * spreads(row)], unit(row) + unit(first))
            }),
            ("corrcoef", &|x| x.corrcoef()?.slice(s![0]), &|row| {
                ([covariance(row) / spreads(row), depth], 0)
            }),
            ("cdist", &|x| x.cdist(&x.slice(s![..1])?.zeros_like())?.flatten(), &|row| {
                (own(squares(row).sqrt()), unit(row))
            }),
            ("cosine", &|x| x.cdist_with(&x.slice(s![..1])?, Metric::Cosine)?.flatten(), &|row| {
                ([1.0 - cosine(row), depth], 0)
            }),
            ("logsumexp", &|x| x.logsumexp(1), &|row| {
                let (most, exact) =
                    (row.whole().fold(f64::MIN, f64::max), |x: f64| scaled(x, unit(row)));
                let log = sum(row.whole().map(|x| exact(x - most).exp())).ln();
                ([exact(most) + log, exact(most).abs().max(log + 1.0)], 0)
            }),
        ];
        for (name, call, answer) in table {
            let (found, what) = (
                doubles(&call(&x)?),
                format!("case {number}: {name} of {:?} {}", x.strides(), T::DTYPE),
            );
            assert_same(
                &found[..count],
                &doubles(&call(&calm)?)[..count],
                &format!("{what}, beside another row"),
            );
            for (&found, row) in found.iter().zip(&rows) {
                let (expected, exponent) = answer(row);
                assert!(
                    is_right::<T>(found, expected, exponent),
                    "{what} is {found:e}, not {:e}, for {len} at {} times 2^{}",
                    scaled(expected[0], exponent),
                    row.offset,
                    row.exponent,
                );
            }
        }
        Ok(())
    }
    cases(device, 120, 6000)
        .try_for_each(|number| [case::<f32>, case::<f64>][number % 2](device, number))
}

/// Powers of two, whose product is that of their exponents' sum.
fn products_hold_anywhere_in_the_range(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice, number: usize) -> Outcome {
        let (dice, [bottom, top]) = (&mut Dice::new(&[number]), exponents::<T>());
        let (count, half) = (dice.pick(&[1, 4, 7]), dice.pick(&[1, 3, 40, 2048, 35_001]));
        let draw = |_| {
            let reach = dice.pick(&[2, top as isize / 4, top as isize]);
            let mut all: Vec<i32> = (0..half)
                .map(|_| dice.within(1 - reach..reach) as i32)
                .flat_map(|e| [e, -e])
                .collect();
            all.push(dice.within(bottom as isize..top as isize) as i32);
            match dice.below(3) {
                0 => all.sort_unstable(),
                1 => all = dice.order(all.len()).into_iter().map(|at| all[at]).collect(),
                _ => {}
            }
            all
        };
        let rows: Vec<Vec<i32>> = (0..count).map(draw).collect();
        let factors: Vec<Vec<f64>> =
            rows.iter().map(|row| row.iter().map(|&e| scaled(-1.0, e)).collect()).collect();
        let x = upload::<T>(device, &factors, dice.one_in(2));
        let running = |row: &Vec<i32>| {
            let step = |(sign, total): &mut (f64, i32), e: &i32| {
                (*sign, *total) = (-*sign, *total + e);
                Some(T::of(scaled(*sign, *total)))
            };
            Vec::from_iter(row.iter().scan((1.0, 0), step))
        };
        let expected: Vec<Vec<T>> = rows.iter().map(running).collect();
        assert_same(
            &x.cumprod(1)?.to_vec()?,
            &expected.concat(),
            &format!("case {number}: cumprod"),
        );
        let last = Vec::from_iter(expected.iter().map(|row| row[2 * half]));
        assert_same(&x.prod(1)?.to_vec()?, &last, &format!("case {number}: prod"));
        Ok(())
    }
    cases(device, 120, 6000)
        .try_for_each(|number| [case::<f32>, case::<f64>][number % 2](device, number))
}
