//! A scatter plot as SVG.

use strida::prelude::*;
use strida::preprocess::MinMaxScaler;

const MAX_POINTS: usize = 5000;
const COLOURS: [&str; 7] =
    ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000"];

/// A missing label is grey.
fn colour(code: i64) -> &'static str {
    usize::try_from(code).map_or("#999", |code| COLOURS[code % COLOURS.len()])
}

fn escaped(label: &str) -> String {
    label
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace(char::is_control, " ")
}

/// Draws rows of two coordinates, coloured by the `codes` of their `labels`.
pub fn scatter(points: &Tensor<f32>, codes: &[i64], labels: &[String]) -> strida::Result<String> {
    let places = MinMaxScaler::new().feature_range(55.0, 495.0).fit_transform(points)?.to_vec()?;
    let dots = places.chunks(2).zip(codes).step_by(codes.len().div_ceil(MAX_POINTS)).map(
        |(place, &code)| {
            format!(
                r#"<circle cx="{:.1}" cy="{:.1}" r="3" fill="{}" opacity="0.7"/>"#,
                place[0],
                530.0 - place[1],
                colour(code)
            )
        },
    );
    let legend = labels.iter().zip(0..).map(|(label, code)| {
        format!(
            r#"<text x="525" y="{}" fill="{}">● {}</text>"#,
            40 + 22 * code,
            colour(code),
            escaped(label)
        )
    });
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="700" height="530" font-family="sans-serif" font-size="15">
<rect width="700" height="530" fill="white"/>
<rect x="40" y="20" width="470" height="470" fill="none" stroke="#bbb"/>
<text x="275" y="515" text-anchor="middle">first component</text>
<text transform="translate(26 255) rotate(-90)" text-anchor="middle">second component</text>
{}
</svg>
"##,
        dots.chain(legend).collect::<Vec<_>>().join("\n")
    ))
}
