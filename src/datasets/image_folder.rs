//! Lists the pictures in a folder of class folders.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::base::call::call;
use crate::base::error::{Error, Result};
use crate::io::fault::InFile;

const READABLE: [&str; 5] = ["jpg", "jpeg", "jpe", "jfif", "png"];
/// Leaving these out in silence would lose samples.
const UNREADABLE: [&str; 11] =
    ["avif", "bmp", "gif", "heic", "heif", "jxl", "pgm", "ppm", "tif", "tiff", "webp"];

/// The pictures of a folder that has one folder for each class, such as `photos/cat/1.jpg`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImageFolder {
    /// The names of the class folders, sorted.
    pub classes: Vec<String>,
    /// The pictures, sorted by class and then by name.
    pub paths: Vec<PathBuf>,
    /// For each picture, the position of its class in `classes`.
    pub labels: Vec<i64>,
}

impl ImageFolder {
    /// Lists the JPEG and PNG files at any depth in the class folders of `root`, by the endings of their
    /// names. It follows links, and leaves out other files and whatever has a name that starts with a dot.
    ///
    /// ```
    /// # use strida::{datasets::ImageFolder, preprocess::image, prelude::*};
    /// # let root = tempfile::tempdir().unwrap();
    /// for class in ["dog", "cat"] {
    ///     std::fs::create_dir(root.path().join(class)).unwrap();
    ///     image::write_png(root.path().join(class).join("1.png"), &Tensor::zeros([8, 8, 3])?)?;
    /// }
    /// let photos = ImageFolder::list(&root)?;
    /// assert_eq!((photos.classes, photos.labels), (vec!["cat".into(), "dog".into()], vec![0, 1]));
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if there is no class, a class has no picture, or a picture is outside
    /// the class folders or in a format such as WebP. [`Error::Io`] if a folder cannot be read.
    pub fn list(root: impl AsRef<Path>) -> Result<Self> {
        call("ImageFolder::list", &[]).run(|| Self::walk(root.as_ref()))
    }

    fn walk(root: &Path) -> Result<Self> {
        let refuse =
            |path: &Path, reason| Err(Error::argument(format!("{} {reason}", path.display())));
        let mut found = Self { classes: Vec::new(), paths: Vec::new(), labels: Vec::new() };
        let is_shown = |entry: &DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        let entries = WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name();
        for entry in entries.into_iter().filter_entry(is_shown) {
            let place =
                entry.as_ref().err().and_then(|error| error.path()).unwrap_or(root).to_owned();
            let entry = entry.map_err(io::Error::from).in_file(&place)?;
            let ending = entry.path().extension().unwrap_or_default();
            let is_among =
                |endings: &[&str]| endings.iter().any(|own| ending.eq_ignore_ascii_case(own));
            match (entry.file_type().is_dir(), entry.depth()) {
                (true, 1) => found.classes.push(entry.file_name().to_string_lossy().into_owned()),
                (false, 1) if is_among(&READABLE) => {
                    return refuse(entry.path(), "is in no class folder");
                }
                (false, 2..) if is_among(&UNREADABLE) => {
                    return refuse(
                        entry.path(),
                        "is neither a JPEG nor a PNG file; convert or remove it",
                    );
                }
                (false, _) if is_among(&READABLE) => {
                    found.labels.push(found.classes.len() as i64 - 1);
                    found.paths.push(entry.into_path());
                }
                _ => {}
            }
        }
        match (0..)
            .zip(&found.classes)
            .find(|(label, _)| found.labels.binary_search(label).is_err())
        {
            Some((_, class)) => refuse(&root.join(class), "has no JPEG or PNG file"),
            None if found.classes.is_empty() => refuse(root, "has no class folders"),
            None => Ok(found),
        }
    }
}
