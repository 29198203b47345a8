use strida::ndarray::ArrayD;
use strida::prelude::Order;

use super::prelude::*;

fn elements<T: Convert>(x: &Plain) -> Vec<T> {
    x.values.iter().map(|&value| T::from_value(value)).collect()
}

pub const ALL: &[Operation] = operations! { |p|
    zeros_like(x): Element, 0 {} x.zeros_like() => x.map(|_| Int(0));
    ones_like(x): Element, 0 {} x.ones_like() => x.map(|_| Int(1));
    full_like(x): Element, 0 { let fill = p.scalar(x.dtype()); } x.full_like(T::from_value(fill)) => x.map(|_| fill);
    zeros(x): Element, 0 {} Tensor::<T>::zeros(x.shape())?.to(p.device)? => x.map(|_| Int(0));
    ones(x): Element, 0 {} Tensor::<T>::ones(x.shape())?.to(p.device)? => x.map(|_| Int(1));
    full(x): Element, 0 { let fill = p.scalar(x.dtype()); } Tensor::full(x.shape(), T::from_value(fill))?.to(p.device)? => x.map(|_| fill);
    scalar(x): Element, 0 { let fill = p.scalar(x.dtype()); } Tensor::scalar(T::from_value(fill)).to(p.device)? => Plain::scalar(fill);
    eye(x): Element, 0 { let n = p.extent(64); } Tensor::<T>::eye(n)?.to(p.device)? => Plain::from_fn(&[n, n], |at| (at[0] == at[1]).into());
    arange(x): Real, 0 { let count = p.extent(48); let ends = [5, 5 + 2 * count, 2].map(|end| Value::from(end).cast(x.dtype())); }
        Tensor::arange(T::from_value(ends[0]), T::from_value(ends[1]), T::from_value(ends[2]))?.to(p.device)?
        => Plain::vector((0..count).map(|at| (5 + 2 * at).into()));
    linspace(x): Float, 0 { let count = p.extent(500) + 2; }
        Tensor::linspace(T::from_value(Float(-1.0)), T::from_value(Float(2.0)), count)?.to(p.device)?
        => Plain::vector((0..count).map(|at| Near(-1.0 + 3.0 * at as f64 / (count - 1) as f64, 0.25)));
    from_slice(x): Element, 0 { let data = x.plain.clone(); } Tensor::from_slice(&elements::<T>(&data), x.shape())?.to(p.device)? => data.clone();
    from_vec_in(x): Element, 0 { let data = x.transposed(); }
        Tensor::from_vec_in(elements::<T>(&data), x.shape(), Order::ColMajor)?.to(p.device)? => x.plain.clone();
    from_fn(x): Element, 0 { let data = x.plain.clone(); } Tensor::from_fn(x.shape(), |at| T::from_value(data.at(at)))?.to(p.device)? => data.clone();
    from_view(x): Element, 0 {} Tensor::from_view(x.cpu()?.as_array()?.t(), p.device)? => x.transposed();
    cpu(x): Element, 0 {} x.cpu()?.to(p.device)? => x.plain.clone();
    to(x): Element, 0 {} x.to(&AnyDevice::Cpu)?.to(p.device)? => x.plain.clone();
    copy_to(x): Element, 0 {} {
        let mut array = ArrayD::default(x.t().shape());
        x.copy_to(array.view_mut().reversed_axes())?;
        Tensor::from(array).to(p.device)?
    } => x.transposed();
};
