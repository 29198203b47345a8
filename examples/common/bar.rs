//! A progress callback that draws a bar on a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use strida::Progress;

pub fn bar(label: &'static str) -> impl Fn(Progress) + Send + Sync + 'static {
    let style = ProgressStyle::with_template("{prefix:8} {bar:40} {percent}%")
        .expect("the template is valid");
    let bar = ProgressBar::new(1).with_style(style).with_prefix(label);
    move |progress| {
        bar.set_length(progress.total);
        bar.set_position(progress.done);
        if progress.done == progress.total {
            bar.finish();
        }
    }
}
