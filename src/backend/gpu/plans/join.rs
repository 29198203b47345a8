//! Plans the launches of `kernels/indexing/join.c`: one for as many parts as its arguments can hold.

use crate::backend::api::indexing::{Join, Part};
use crate::backend::api::jobs::Job;
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::{Divisor, JoinPart, JoinPlan};
use crate::backend::gpu::codegen::spec::{Spec, join_items};
use crate::backend::gpu::driver::{Uses, reads, writes};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::error::Result;

const MAX_PARTS: usize = 512;
/// The arguments for one part, and for everything else.
const PART_BYTES: usize = 8 + size_of::<JoinPart>();
const OTHER_BYTES: usize = 64;

/// The kernel moves words of up to 16 bytes. This is the longest that divides every distance.
fn word_bytes(join: &Join) -> usize {
    let between_rows = |distance: usize| if join.rows > 1 { distance } else { 0 };
    let of_part = |part: &Part| {
        part.offset | part.width | part.start | between_rows(part.row_stride.unsigned_abs())
    };
    let all = join.parts.iter().map(of_part).fold(between_rows(join.width), |all, own| all | own);
    (join.dtype.size() << all.trailing_zeros().min(4)).min(16)
}

fn plan(join: &Join) -> Launches {
    let word_bytes = word_bytes(join);
    let shift = (word_bytes / join.dtype.size()).ilog2();
    let chunk = THREADS * join_items(word_bytes);
    let width: usize = join.parts.iter().map(|part| part.width >> shift).sum();
    let longest =
        join.parts.iter().map(|part| part.row_stride.unsigned_abs()).fold(join.width, usize::max);
    let interleaves = join.parts.len() <= 8
        && width << shift == join.width
        && 8 * width <= chunk
        && word_bytes < 16;
    // Otherwise a band gives the average part about one chunk.
    let band_rows =
        if interleaves { chunk / width / 8 * 8 } else { chunk * join.parts.len() / width };
    let band_rows = band_rows.min((1 << 30) / longest).clamp(1, join.rows);
    let (mut parts, mut chunks) = (Vec::new(), 0);
    let mut buffers = Uses::from_slice(&[writes(join.target)]);
    let capacity = join.parts.len().next_power_of_two().max(4);
    for part in join.parts {
        buffers.push(reads(part.memory));
        parts.push(JoinPart {
            offset: part.offset >> shift,
            row_stride: part.row_stride >> shift,
            width: part.width >> shift,
            start: part.start >> shift,
            first_chunk: chunks,
        });
        chunks += (band_rows * (part.width >> shift)).div_ceil(chunk);
    }
    // No block has a chunk of the unused parts.
    parts.resize(capacity, JoinPart { first_chunk: chunks, start: join.width, ..parts[0] });
    buffers.resize(1 + capacity, reads(None));
    let chunks_per_band = Divisor::new(chunks);
    let plan = JoinPlan {
        rows: join.rows,
        width: Divisor::new(join.width >> shift),
        band_rows,
        chunks_per_band,
        parts,
    };
    let launch = Launch::new(
        interleaves.into(),
        join.rows.div_ceil(band_rows) * if interleaves { 1 } else { chunks },
        &buffers,
        &plan,
    );
    Launches::new(Spec::Join { word_bytes, parts: capacity }, [launch])
}

impl dyn Launcher {
    pub(crate) fn run_join(&'static self, job: &Job<Join>) -> Result<()> {
        let most = (self.max_parameter_bytes() - OTHER_BYTES) / PART_BYTES;
        job.parts.chunks(MAX_PARTS.min(1 << most.ilog2())).try_for_each(|parts| {
            // SAFETY: the plan names only the job's buffers, and covers exactly these parts.
            self.run(unsafe { Job::new(plan(&Join { parts, ..**job })) })
        })
    }
}
