//! What preparing data launches and stores.

use strida::datasets::{Dataset, Loader};
use strida::preprocess::*;

use super::*;

on_every_device!(
    a_pipeline_of_scalers_is_one_launch,
    batches_never_store_a_pipelines_whole_result,
    images_are_flipped_and_normalised_in_one_pass,
    a_batch_is_resized_with_scratch_for_a_few_images,
    one_hot_output_peaks_at_its_own_size,
    one_column_of_many_categories_costs_the_others_nothing,
);

fn scalers(x: &Tensor<f32, AnyDevice>) -> strida::Result<FittedPipeline<f32, AnyDevice>> {
    let pipeline = Pipeline::new().step(SimpleImputer::new()).step(StandardScaler::new());
    pipeline.step(MinMaxScaler::new()).step(MaxAbsScaler::new()).fit(x)
}

fn a_pipeline_of_scalers_is_one_launch(device: &AnyDevice) -> Outcome {
    let x = noisy::<f32>(device, &[N / 10, 10], 1);
    let fitted = scalers(&x)?;
    let (_, cost) = measure(device, || fitted.transform(&x)?.eval())?;
    assert_eq!((cost.launches, cost.allocations, cost.transferred), (1, 1, 0), "{cost:?}");
    Ok(())
}

fn batches_never_store_a_pipelines_whole_result(device: &AnyDevice) -> Outcome {
    let x = noisy::<f32>(device, &[N / 100, 100], 1);
    let data = Dataset::new(&scalers(&x)?.transform(&x)?, &x.slice(s![.., 0])?)?;
    let loader = Loader::new(&data, 20, device)?.shuffle(1);
    let (_, cost) = measure(device, || {
        (0..5).flat_map(|epoch| loader.epoch(epoch)).try_for_each(|batch| batch.map(drop))
    })?;
    assert!(cost.peak < F32_BYTES / 8, "{cost:?}");
    Ok(())
}

fn images_are_flipped_and_normalised_in_one_pass(device: &AnyDevice) -> Outcome {
    let photos = Rng::new(1).integers::<u8>([10, 50, 50, 4], 0, 256)?.to(device)?.eval()?;
    let flipped = image::random_flip(&photos, 0.5, &mut Rng::new(2))?;
    let (_, cost) =
        measure(device, || image::normalize::<f64, _>(&flipped, &[0.5; 4], &[0.2; 4])?.eval())?;
    assert!(cost.launches == 1 && cost.peak < 2 * F32_BYTES + 100, "{cost:?}");
    Ok(())
}

fn a_batch_is_resized_with_scratch_for_a_few_images(device: &AnyDevice) -> Outcome {
    let photos = Tensor::<u8>::ones([64, 375, 500, 3])?.to(device)?.eval()?;
    let (resized, cost) = measure(device, || image::resize(&photos, [224, 224])?.eval())?;
    let allowed = if *device == AnyDevice::Cpu { 5 << 20 } else { 64 << 20 };
    assert!(cost.peak <= resized.numel() as u64 + allowed, "{cost:?}");
    Ok(())
}

fn one_column_of_many_categories_costs_the_others_nothing(device: &AnyDevice) -> Outcome {
    let code = |row: usize, column| if column == 20 { row } else { (row + column) % 3 } as f32;
    let x = matrix::<f32>(device, [N / 10, 50], |row, column| 2.0 * f64::from(code(row, column)));
    let (codes, cost) = {
        let fitted = OrdinalEncoder::new().fit(&x)?;
        measure(device, || fitted.transform(&x.slice(s![777..778])?)?.eval())?
    };
    assert_eq!(codes.to_vec()?, Vec::from_iter((0..50).map(|column| code(777, column))));
    assert!(cost.peak < F32_BYTES / 10, "{cost:?}");
    Ok(())
}

fn one_hot_output_peaks_at_its_own_size(device: &AnyDevice) -> Outcome {
    let rows = 2000;
    for columns in [2, 10] {
        let x = matrix::<f32>(device, [rows, columns], |row, column| {
            ((row + column) % (200 / columns)) as f64
        });
        let fitted = OneHotEncoder::new().fit(&x)?;
        let (z, cost) = measure(device, || fitted.transform(&x)?.eval())?;
        assert!((cost.peak as usize) < z.numel() * 5, "{cost:?}");
        assert_eq!(z.sum(1)?.to_vec()?, vec![columns as f32; rows]);
    }
    let table = strida::io::Table::new()
        .with_text("a", (0..rows).map(|row| (row % 100).to_string()))?
        .with_column("b", &Tensor::arange(0, rows as i32, 1)?)?;
    let steps = TablePipeline::<f32>::new()
        .columns(["a"], OneHotEncoder::new())
        .columns(["b"], StandardScaler::new());
    let (z, cost) = measure(device, || steps.fit_transform(&table, device)?.eval())?;
    assert!((cost.peak as usize) < z.numel() * 9 / 2, "{cost:?}");
    Ok(())
}
