//! Choosing among several GPUs.

use crate::backend::DeviceInfo;

/// Returns the device with the most free memory; the first wins a tie. Total memory is used for a
/// device that does not report free memory.
pub(super) fn with_most_free_memory<T>(
    devices: impl IntoIterator<Item = (T, DeviceInfo)>,
) -> Option<T> {
    let memory = |info: &DeviceInfo| std::cmp::Reverse(info.free_memory.or(info.total_memory));
    devices.into_iter().min_by_key(|(_, info)| memory(info)).map(|(device, _)| device)
}

#[cfg(test)]
mod tests {
    use super::{DeviceInfo, with_most_free_memory};

    #[test]
    fn free_memory_decides_between_devices() {
        let pick = |memories: &[(Option<u64>, u64)]| {
            let info = |&(free_memory, total): &(Option<u64>, u64)| DeviceInfo {
                free_memory,
                total_memory: Some(total),
                ..DeviceInfo::default()
            };
            with_most_free_memory(memories.iter().map(info).enumerate())
        };
        assert_eq!(pick(&[(Some(1), 80), (Some(20), 24), (Some(20), 40)]), Some(1));
        assert_eq!(pick(&[(None, 4), (None, 8)]), Some(1));
        assert_eq!(pick(&[]), None);
    }
}
