//! Files and tables that are large or odd in one direction: what they cost, and where they are refused.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use strida::io::{self, AnyTensor, CsvOptions, Table};
use strida::prelude::*;

use crate::common::*;

fn write_parts(path: &Path, parts: impl IntoIterator<Item: AsRef<str>>) -> std::io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    parts.into_iter().try_for_each(|part| file.write_all(part.as_ref().as_bytes()))?;
    file.flush()
}

#[test]
fn very_many_members_and_columns_are_found_by_name() -> Outcome {
    let (folder, names) =
        (tempfile::tempdir()?, Vec::from_iter((0..50_000).map(|at| format!("c{at}"))));
    let tensors = Vec::from_iter((0..50_000).map(|at| tensor![at]));
    let members: Vec<_> =
        names.iter().zip(&tensors).map(|(name, x)| (&name[..], x as &dyn AnyTensor)).collect();
    io::write_safetensors(folder.path().join("many"), &members)?;
    let (mut archive, mut table) =
        (io::open_safetensors(folder.path().join("many"))?, Table::new());
    for name in &names {
        table = table.with_column(name, &archive.read::<i32>(name)?)?;
    }
    assert_eq!(
        table.select::<i32>(names.iter().rev())?.to_vec()?,
        Vec::from_iter((0..50_000).rev())
    );
    assert_eq!(table.without(&names[1..])?.names(), ["c0"]);
    assert!(message(table.with_text("c7", ["taken"])).contains("taken"));
    Ok(())
}

#[test]
fn chunks_share_their_labels() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("ids.csv");
    write_parts(
        &path,
        ["id,x\n".into()].into_iter().chain((0..10_000).rev().map(|at| format!("u{at},{at}\n"))),
    )?;
    let chunks: Vec<Table> = io::open_csv(&path)?.chunks(100)?.collect::<Result<_, _>>()?;
    for (number, chunk) in chunks.iter().enumerate() {
        let (labels, code) = (chunk.labels("id")?, chunk.codes("id")?.get(3)? as usize);
        assert_eq!(
            (labels.len(), &labels[code]),
            (100 * (number + 1), &format!("u{}", 9996 - 100 * number))
        );
    }
    let mut lists: Vec<_> =
        chunks.iter().map(|chunk| chunk.labels("id").unwrap().as_ptr()).collect();
    lists.dedup();
    assert!(lists.len() <= 8, "{} copies", lists.len());
    Ok(())
}

#[test]
fn a_skipped_column_may_hold_anything() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("ids.csv");
    fs::write(&path, b"id,x\n1,1.5\n$2,2.5\n\xff,3.5\n")?;
    let file = io::open_csv_with(&path, CsvOptions::new().skip_columns(["id"]))?;
    assert_eq!(file.names(), ["x"]);
    assert_eq!(file.read()?.encoded::<f64>()?, tensor![[1.5], [2.5], [3.5]]);
    assert!(
        message(io::open_csv_with(&path, CsvOptions::new().skip_columns(["ID"])))
            .contains("\"ID\"")
    );
    Ok(())
}

#[test]
fn an_endless_row_is_refused_at_its_limit() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("long.csv");
    let cases = [
        ("", "9", 65, "line 100002 is longer than the limit of 67108864 bytes"),
        ("\"", "\n", 65, "line 100002: a quote opens, and does not close within the limit"),
        ("", ",", 5, "line 100002 has more than the limit of 4194304 cells"),
    ];
    for (start, filler, mebibytes, cause) in cases {
        write_parts(
            &path,
            ["a,b\n", &"1,2\n".repeat(100_000), start, &filler.repeat(mebibytes << 20), "\n"],
        )?;
        let refusal = message(io::read_csv(&path));
        assert!(refusal.contains(cause), "{refusal}");
    }
    write_parts(&path, ["1;".repeat(5_000_000)])?;
    assert!(message(io::read_csv(&path)).contains("line 1 has more than the limit"));
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn a_table_too_large_for_memory_is_an_error() -> Outcome {
    /// Rows without end, each made from its number. The allocator has reserves that a limit does
    /// not count, so a file of any modest size might fit after all.
    struct Endless {
        write_row: fn(&mut Vec<u8>, u64) -> std::io::Result<()>,
        rows: u64,
        unread: Vec<u8>,
    }

    impl std::io::Read for Endless {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            if self.unread.is_empty() {
                (self.write_row)(&mut self.unread, self.rows)?;
                self.rows += 1;
            }
            let len = (&self.unread[..]).read(buffer)?;
            self.unread.drain(..len);
            Ok(len)
        }
    }

    if role().is_none() {
        // Each thread has its own reserve, so the memory used must not depend on the machine.
        for threads in ["1", "4"] {
            run_child("limited", &[("RAYON_NUM_THREADS", threads)]);
        }
        return Ok(());
    }
    let endless = |write_row| Endless { write_row, rows: 0, unread: Vec::with_capacity(64) };
    let wide = "1.5,".repeat(2_000_000);
    let sources: [(&str, Box<dyn std::io::Read>); 3] = [
        ("numbers", Box::new(endless(|text, _| text.write_all(b"1,2,3,4\n")))),
        ("labels", Box::new(endless(|text, row| writeln!(text, "u{row},1")))),
        ("columns", Box::new(wide.as_bytes())),
    ];
    // The threads' stacks must exist before the limit is set.
    rayon::broadcast(|_| ());
    let pages: u64 = fs::read_to_string("/proc/self/statm")?.split(' ').next().unwrap().parse()?;
    // SAFETY: these calls only read their arguments.
    unsafe {
        let bytes = pages * libc::sysconf(libc::_SC_PAGESIZE) as u64 + (80 << 20);
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &limit), 0);
    }
    for (name, source) in sources {
        let error = io::read_csv_from(source, CsvOptions::new().header(false)).err();
        assert!(matches!(error, Some(Error::OutOfMemory { .. })), "{name}: {error:?}");
    }
    Ok(())
}

#[cfg(unix)]
#[test]
fn saving_through_a_link_writes_its_target() -> Outcome {
    let folder = tempfile::tempdir()?;
    let [outer, inner, target, looped] =
        ["outer", "sub/inner", "target", "loop"].map(|name| folder.path().join(name));
    fs::create_dir(folder.path().join("sub"))?;
    for (link, to) in [(&outer, "sub/inner"), (&inner, "../target"), (&looped, "loop")] {
        std::os::unix::fs::symlink(to, link)?;
    }
    for value in [1, 2] {
        io::write_npy(&outer, &tensor![value])?;
        assert_eq!(io::read_npy::<i32>(&target)?, tensor![value]);
    }
    assert!(message(io::write_npy(&looped, &tensor![1])).contains("loop"));
    assert!([outer, inner, looped].iter().all(|link| link.is_symlink()));
    Ok(())
}

#[test]
fn a_file_can_be_replaced_while_an_archive_has_it_open() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("weights");
    io::write_safetensors(&path, &[("x", &tensor![1])])?;
    let mut old = io::open_safetensors(&path)?;
    io::write_safetensors(&path, &[("x", &tensor![2])])?;
    assert_eq!(
        [old.read::<i32>("x")?, io::open_safetensors(&path)?.read("x")?],
        [tensor![1], tensor![2]]
    );
    Ok(())
}

#[test]
fn json_reads_back_every_float() -> Outcome {
    fn case<T: Float + serde::Serialize + serde::de::DeserializeOwned>(special: T) -> Outcome {
        let mut elements = vec![T::nan(), T::infinity(), T::neg_infinity(), T::neg_zero(), special];
        elements.extend(noise::<T>(1000, 1));
        let text = serde_json::to_string(&vector(&AnyDevice::Cpu, &elements))?;
        assert!(text.contains(r#"["NaN","inf","-inf",-0.0,"#));
        assert_same(&serde_json::from_str::<Tensor<T>>(&text)?.to_vec()?, &elements, "JSON");
        Ok(())
    }
    // Read as an `f64` first, these digits would round to the next `f32`.
    case(7.038531e-26_f32).and(case(5e-324_f64))
}
