//! Lists the public API in rustdoc's JSON: each item, and below an `impl` its members.

use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Auto traits that are unstable, or that follow from details which we do not promise.
const UNPROMISED: [&str; 5] =
    ["Freeze", "Unpin", "UnsafeUnpin", "UnwindSafe", "StructuralPartialEq"];

/// What the prelude's items hold is listed where they are defined.
fn is_repeated(line: &str) -> bool {
    let name = line.split_once("strida::prelude::").map_or("", |(_, rest)| rest);
    name.split(['<', '(', ' ']).next().is_some_and(|path| path.contains("::") || path == "tensor")
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of rustdoc's JSON")?;
    let api = public_api::Builder::from_rustdoc_json(path).omit_blanket_impls(true).build()?;
    let lines = || api.items().map(|item| (item, item.to_string()));
    let impls: HashMap<_, _> = lines()
        .filter(|(_, line)| line.starts_with("impl"))
        .map(|(item, line)| (item.id(), line))
        .collect();
    let mut blocks: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (item, line) in lines().filter(|(_, line)| !is_repeated(line)) {
        match item.parent_id().and_then(|parent| impls.get(&parent)) {
            // A trait fixes the signatures of its methods.
            Some(block) if block.contains(" for ") && line.contains(" fn ") => {}
            Some(block) => _ = blocks.entry(block.clone()).or_default().insert(line),
            None if UNPROMISED.iter().any(|name| line.contains(&format!("{name} for "))) => {}
            None => _ = blocks.entry(line).or_default(),
        }
    }
    for (block, members) in blocks {
        println!("{block}");
        members.iter().for_each(|member| println!("    {member}"));
    }
    Ok(())
}
