//! The section that draws coclusters.

use ndarray::Ix2;
use serde::Deserialize;
use tenfold_core::{Result, ensure};

use crate::Subject;
use crate::axes::Ruler;
use crate::cards::{Width, card, figure, section};
use crate::picture::{Palette, shrunk};
use crate::plot::strip;

/// The most indices of a mode that are named.
const NAMED: usize = 24;

/// The most pixels along a side of a picture.
const SIDE: usize = 256;

#[derive(Deserialize)]
struct Cocluster {
    indices: Vec<Vec<usize>>,
}

pub(crate) fn section_of(subject: &Subject<'_>) -> Result<String> {
    let coclusters =
        subject.record.field::<Option<Vec<Cocluster>>>("coclusters")?.unwrap_or_default();
    if coclusters.is_empty() {
        return Ok(String::new());
    }
    let shape = &subject.prepared[..];
    let ruler = |mode: usize| match shape == subject.shape {
        true => Ruler::of(subject, mode),
        false => Ruler::counting(&format!("mode {mode}"), shape[mode]),
    };
    let rulers = Vec::from_iter((0..shape.len()).map(ruler));
    let mut remarks = subject.highlights.iter().filter(|(title, _)| *title == "cocluster");
    let mut cards = String::new();
    for (number, Cocluster { indices }) in coclusters.iter().enumerate() {
        let within = |(indices, &len): (&Vec<usize>, _)| indices.iter().all(|&index| index < len);
        ensure!(
            indices.len() == shape.len() && indices.iter().zip(shape).all(within),
            "cocluster {number} does not fit the input"
        );
        let values = subject.record.array::<Ix2>(&format!("picture_{number}"))?;
        let centred = shrunk(values.view(), (SIDE, SIDE)) - values.mean().unwrap_or(0.0);
        let image = Palette::Diverging
            .image(centred.view(), "alt=\"heat map\" class=\"picture\" style=\"--aspect:1.4\"");
        let members = String::from_iter(
            rulers.iter().zip(indices).map(|(ruler, indices)| members(ruler, indices)),
        );
        let figures = figure("compact", &image, "values about their mean, sorted")
            + &format!("<div class=\"members\">{members}</div>");
        let remark = remarks
            .next()
            .and_then(|(_, text)| text.split_once(": "))
            .map_or("", |(_, remark)| remark);
        cards += &card(&format!("Cocluster {number}"), remark, &figures);
    }
    Ok(section("Coclusters", "", Width::Full, &cards))
}

fn members(ruler: &Ruler, indices: &[usize]) -> String {
    let names =
        Vec::from_iter(indices.iter().take(NAMED).map(|&index| ruler.name_of(index))).join(", ");
    let more = if indices.len() > NAMED { ", …" } else { "" };
    let caption =
        format!("{} · {} of {}: {names}{more}", ruler.axis.name, indices.len(), ruler.len);
    figure("", &strip(ruler.len, indices), &caption)
}
