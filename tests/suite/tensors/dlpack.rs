//! DLPack, with the other side played by hand. `examples/python` tests it against NumPy and PyTorch.

use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use strida::dlpack::*;
use strida::prelude::*;

use crate::common::*;

on_every_device!(tensors_go_out_and_come_back);

type View<T> = fn(On<T>) -> strida::Result<On<T>>;
type Pointer = NonNull<DLManagedTensorVersioned>;

fn import<T: Element, D: Device>(pointer: Pointer, device: &D) -> strida::Result<Tensor<T, D>> {
    // SAFETY: these tests pass each structure once.
    unsafe { Tensor::from_dlpack(pointer, device) }
}

fn tensors_go_out_and_come_back(device: &AnyDevice) -> Outcome {
    if matches!(device, AnyDevice::OpenCl(_)) {
        assert!(
            message(vector(device, &[1]).into_dlpack()).contains("only on the host and on CUDA")
        );
        return Ok(());
    }
    fn check<T: Element>(device: &AnyDevice) -> Outcome {
        let views: [View<T>; 7] = [
            Ok,
            |x| Ok(x.t()),
            |x| x.slice(s![1.., 1..;2]),
            |x| x.flip(1),
            |x| x.slice(s![2])?.broadcast_to([3, 70]),
            |x| x.slice(s![..0]),
            |x| x.slice(s![1, 1]),
        ];
        for view in views {
            let made = || view((noisy::<f32>(device, &[50, 70], 1).relu() * 9.0).cast().eval()?);
            let back = import::<T, _>(made()?.into_dlpack()?, device)?;
            assert_eq!(back.shape(), made()?.shape());
            assert_same(&back.to_vec()?, &made()?.to_vec()?, "as it is");
            assert_eq!(doubles(&back.cast::<f32>()), doubles(&made()?.cast::<f32>()));
        }
        Ok(())
    }
    for_types!(check(device) for bool, u8, bf16, i32, f64);
    Ok(())
}

#[test]
fn a_consumers_write_shows_in_no_other_tensor() -> Outcome {
    let export_and_write = |x: Tensor<f32>| -> strida::Result<_> {
        let pointer = x.into_dlpack()?.as_ptr();
        // SAFETY: the export has a first element, and is deleted once.
        unsafe {
            let DLManagedTensorVersioned { dl_tensor: tensor, flags, deleter, .. } = &*pointer;
            assert_eq!((tensor.dtype.to_string(), tensor.device.device_type), ("f32".into(), 1));
            assert!((0..tensor.ndim as usize).all(|axis| *tensor.strides.add(axis) > 0));
            let (first, flags, deleter) = (tensor.data.cast::<f32>(), *flags, deleter.unwrap());
            first.write(9.0);
            let address = pointer.expose_provenance();
            std::thread::spawn(move || deleter(ptr::with_exposed_provenance_mut(address)))
                .join()
                .unwrap();
            Ok((first.cast_const(), flags))
        }
    };
    for len in SMALL_AND_LARGE {
        let ones = || Tensor::from_vec(vec![1.0_f32; len], [len]);
        let x = ones()?;
        let address = x.as_slice()?.as_ptr();
        assert_eq!(export_and_write(x)?, (address, 0));

        let x = ones()?;
        for shared in [x.clone(), x.slice(s![..])?, x.slice(s![..2])?, x.flip(0)?] {
            export_and_write(shared)?;
        }
        assert_eq!(export_and_write(x.clone())?.1, FLAG_IS_COPIED);
        assert_eq!(x, ones()?);
        let (doubled, total, corner) = (&x * 2.0, x.sum(..)?, x.slice(s![..1])?);
        export_and_write(x)?;
        assert_eq!([doubled[0], total.item()?, corner[0]], [2.0, len as f32, 1.0]);
    }
    Ok(())
}

/// Another library's array of the numbers from 0 on.
struct Producer {
    elements: Vec<i32>,
    lists: [Vec<i64>; 2],
    deletions: Arc<AtomicUsize>,
}

unsafe extern "C" fn delete(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: `produce` made both boxes.
    let producer = unsafe { Box::from_raw(Box::from_raw(managed).manager_ctx.cast::<Producer>()) };
    let is_intact = producer.elements.iter().copied().eq(0..6000);
    producer.deletions.fetch_add(if is_intact { 1 } else { 100 }, SeqCst);
}

fn produce(
    shape: &[i64],
    strides: &[i64],
    change: fn(&mut DLManagedTensorVersioned),
) -> (Pointer, Arc<AtomicUsize>) {
    let (deletions, lists) = (Arc::<AtomicUsize>::default(), [shape.to_vec(), strides.to_vec()]);
    let mut producer =
        Producer { elements: (0..6000).collect(), lists, deletions: deletions.clone() };
    let dl_tensor = DLTensor {
        data: producer.elements.as_mut_ptr().cast(),
        device: DLDevice { device_type: 1, device_id: 0 },
        ndim: shape.len() as i32,
        dtype: DLDataType { code: 0, bits: 32, lanes: 1 },
        shape: producer.lists[0].as_mut_ptr(),
        strides: if strides.is_empty() { ptr::null_mut() } else { producer.lists[1].as_mut_ptr() },
        byte_offset: 0,
    };
    let (version, manager_ctx) =
        (DLPackVersion { major: 1, minor: 0 }, Box::into_raw(Box::new(producer)).cast());
    let mut managed = DLManagedTensorVersioned {
        version,
        manager_ctx,
        deleter: Some(delete),
        flags: 0,
        dl_tensor,
    };
    change(&mut managed);
    (NonNull::from(Box::leak(Box::new(managed))), deletions)
}

#[test]
fn an_import_is_read_in_place_never_written_and_deleted_once() -> Outcome {
    let (pointer, deletions) = produce(&[2, 3000], &[], |_| ());
    // SAFETY: the structure is alive.
    let address = unsafe { pointer.as_ref() }.dl_tensor.data.cast_const().cast();
    let mut x = import::<i32, _>(pointer, &Cpu)?;
    assert_eq!(x.as_slice()?.as_ptr(), address);
    let doubled = &x * 2;
    x[[1, 0]] = -1;
    assert_eq!((deletions.load(SeqCst), x[[1, 0]], x[[1, 1]]), (0, -1, 3001));
    assert_eq!(std::thread::spawn(move || doubled[[1, 0]]).join().unwrap(), 6000);
    assert_eq!(deletions.load(SeqCst), 1);

    let (pointer, deletions) =
        produce(&[2, 1, 3], &[-10, i64::MIN, 0], |own| own.dl_tensor.byte_offset = 48);
    let x = import::<i32, _>(pointer, &Cpu)?;
    assert_eq!(x.into_vec()?, [12, 12, 12, 2, 2, 2]);
    let (pointer, again) = produce(&[6000], &[1], |_| ());
    assert_eq!((import::<i32, _>(pointer, &Cpu)? + 1).eval()?[5], 6);
    assert_eq!([deletions, again].map(|count| count.load(SeqCst)), [1, 1]);
    Ok(())
}

#[test]
fn a_refused_import_says_why_and_is_deleted() {
    let cases = [
        (produce(&[2], &[], |own| own.version.major = 2), "DLPack 2.0 is not"),
        (produce(&[2], &[], |own| own.dl_tensor.dtype.code = 2), "holds f32, not i32"),
        (produce(&[2], &[], |own| own.dl_tensor.dtype.lanes = 4), "i32 in vectors of 4"),
        (produce(&[2], &[], |own| own.dl_tensor.device.device_type = 2), "cuda:0 and cpu"),
        (produce(&[2], &[], |own| own.dl_tensor.byte_offset = 2), "not aligned"),
        (produce(&[2], &[], |own| own.dl_tensor.data = ptr::null_mut()), "null"),
        (produce(&[2], &[], |own| own.dl_tensor.shape = ptr::null_mut()), "no tensor has"),
        (produce(&[2], &[], |own| own.dl_tensor.ndim = -1), "has -1 axes"),
        (produce(&[-2], &[], |_| ()), "no tensor has the shape [-2]"),
        (produce(&[1 << 40; 2], &[0; 2], |_| ()), "too many elements"),
        (produce(&[9, 9], &[i64::MIN, i64::MAX], |_| ()), "no tensor has"),
    ];
    for ((pointer, deletions), reason) in cases {
        let error = message(import::<i32, _>(pointer, &Cpu));
        assert!(error.starts_with("from_dlpack: ") && error.contains(reason), "{error}");
        assert_eq!(deletions.load(SeqCst), 1);
    }
}
