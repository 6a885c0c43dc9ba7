//! Line charts, two to a row, as one SVG.

use crate::error::{Error, Result};
use plotters::coord::Shift;
use plotters::prelude::*;

const PANEL_PX: (u32, u32) = (560, 400);
const TITLE_PX: u32 = 44;
const LEGEND_LINE_PX: u32 = 20;
/// With more ticks than this, only some are named and none has a dot.
const MAX_LABELS: usize = 14;
const FONT: &str = "sans-serif";
/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = std::result::Result<(), DrawingAreaErrorKind<std::io::Error>>;

#[derive(Debug)]
pub struct Series {
    pub name: String,
    /// One for each tick.
    pub values: Vec<f64>,
}

#[derive(Debug)]
pub struct Panel {
    pub title: String,
    pub x_label: &'static str,
    pub y_label: &'static str,
    /// The settings measured, evenly spaced.
    pub ticks: Vec<String>,
    pub logarithmic: bool,
    pub series: Vec<Series>,
}

pub fn svg(title: &str, panels: &[Panel]) -> Result<String> {
    let mut svg = String::new();
    draw(&mut svg, title, panels).map_err(|error| Error::new(format!("cannot draw the plot: {error}")))?;
    Ok(svg)
}

fn draw(svg: &mut String, title: &str, panels: &[Panel]) -> Drawn {
    let (down, across) = (panels.len().div_ceil(2).max(1), 2);
    let legend_lines = panels.iter().map(|panel| panel.series.len().div_ceil(2)).max().unwrap_or(0);
    let legend_px = LEGEND_LINE_PX * (legend_lines as u32 + 1);
    let size_px = (PANEL_PX.0 * across as u32, TITLE_PX + (PANEL_PX.1 + legend_px) * down as u32);
    let root = SVGBackend::with_string(svg, size_px).into_drawing_area();
    root.fill(&WHITE)?;
    let (head, body) = root.split_vertically(TITLE_PX);
    head.draw_text(title, &(FONT, 22).into(), (16, 14))?;
    for (area, panel) in body.split_evenly((down, across)).iter().zip(panels) {
        let (chart, legend) = area.split_vertically(PANEL_PX.1);
        draw_chart(&chart, panel)?;
        draw_legend(&legend, panel)?;
    }
    root.present()
}

fn draw_chart(area: &Area, panel: &Panel) -> Drawn {
    let points = |series: &Series| -> Vec<(f64, f64)> {
        let heights = series.values.iter().map(|&value| if panel.logarithmic { value.log10() } else { value });
        heights.enumerate().map(|(tick, height)| (tick as f64, height)).filter(|point| point.1.is_finite()).collect()
    };
    let heights = || panel.series.iter().flat_map(points).map(|point| point.1);
    let (least, most) = (heights().reduce(f64::min).unwrap_or(0.0), heights().reduce(f64::max).unwrap_or(0.0));
    let (y_range, y_ticks) = match panel.logarithmic {
        true => (least.floor()..most.floor() + 1.0, (most.floor() - least.floor()) as usize + 2),
        false => (0.0..if most > 0.0 { most * 1.05 } else { 1.0 }, 8),
    };
    let whole = |at: f64| Some(at.round()).filter(|whole| (at - whole).abs() < 1e-6);
    let x_text = |at: &f64| whole(*at).and_then(|tick| panel.ticks.get(tick as usize)).cloned().unwrap_or_default();
    let y_text = |at: &f64| match panel.logarithmic {
        true => whole(*at).map(|power| short(10f64.powf(power))).unwrap_or_default(),
        false => short(*at),
    };
    let mut chart = ChartBuilder::on(area)
        .caption(&panel.title, (FONT, 20))
        .margin(12)
        .x_label_area_size(46)
        .y_label_area_size(72)
        .build_cartesian_2d(-0.3..panel.ticks.len().max(1) as f64 - 0.7, y_range)?;
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.12))
        .x_labels(panel.ticks.len().clamp(1, MAX_LABELS))
        .y_labels(y_ticks)
        .x_label_formatter(&x_text)
        .y_label_formatter(&y_text)
        .x_desc(panel.x_label)
        .y_desc(panel.y_label)
        .label_style((FONT, 16))
        .draw()?;
    let point_px = if panel.ticks.len() > MAX_LABELS { 0 } else { 3 };
    for (series, colour) in panel.series.iter().zip(COLOURS.iter().cycle()) {
        chart.draw_series(LineSeries::new(points(series), colour.filled().stroke_width(2)).point_size(point_px))?;
    }
    Ok(())
}

/// Under the chart, where it cannot hide a line.
fn draw_legend(area: &Area, panel: &Panel) -> Drawn {
    for (index, (series, colour)) in panel.series.iter().zip(COLOURS.iter().cycle()).enumerate() {
        let (x, y) = (84 + (index % 2) as i32 * 230, (index / 2) as i32 * LEGEND_LINE_PX as i32);
        area.draw(&Rectangle::new([(x, y + 4), (x + 18, y + 8)], colour.filled()))?;
        area.draw_text(&series.name, &(FONT, 16).into(), (x + 26, y))?;
    }
    Ok(())
}

/// Such as `0.25`, `40` or `1.5M`.
fn short(number: f64) -> String {
    let scales = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (scale, suffix) = scales.into_iter().find(|scale| number >= scale.0).unwrap_or((1.0, ""));
    format!("{}{suffix}", (number / scale * 1e6).round() / 1e6)
}
