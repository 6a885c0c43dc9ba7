//! Which source gives the next block. For files the answer depends on the data alone, so the output's bytes do too.

use super::TICK;
use super::running::Source;
use crate::document::time::Span;
use crate::operator::join::{self, LEFT, RIGHT};
use crate::plan::{Node, Plan, Port};

#[derive(Default)]
pub struct Choice {
    /// Take a block from the first of these that has one.
    pub now: Vec<usize>,
    /// Scan ahead on these.
    pub soon: Vec<usize>,
}

pub struct Schedule {
    /// How far past a document's end its partners can start.
    reach_us: i64,
    /// Both sides read the same bytes, so neither can be waited for.
    shared: bool,
    /// The left side of the job's only join, if that is as-of. A record of it waits unless the right side has passed it.
    chooser: Option<Port>,
    choice: Choice,
}

impl Source<'_> {
    /// Whether it will give no more blocks in this run.
    pub fn is_spent(&self) -> bool {
        self.has_ended || self.loading.is_paused
    }
}

impl Schedule {
    pub fn new(plan: &Plan, shared: bool) -> Self {
        let joins = plan.nodes.iter().filter(|node| node.table.is_none()).filter_map(Node::conditions);
        let reaches =
            joins.flat_map(|conditions| [LEFT, RIGHT].map(|side| conditions.window(side, Span::default()).end_us));
        let is_as_of =
            |node: &Node| node.conditions().is_some_and(|conditions| conditions.choice == Some(join::Choice::AsOf));
        let joining = Vec::from_iter((0..plan.nodes.len()).filter(|&node| plan.nodes[node].conditions().is_some()));
        let chooser = if let [node] = joining[..] {
            is_as_of(&plan.nodes[node]).then_some(Port { node, side: LEFT })
        } else {
            None
        };
        Self { reach_us: reaches.max().unwrap_or(0).max(0), shared, chooser, choice: Choice::default() }
    }

    pub fn choose(&mut self, sources: &[Source]) -> &Choice {
        let Choice { now, soon } = &mut self.choice;
        let is_windowed = self.reach_us < i64::MAX / 2;
        // An input that has no watermark, or whose watermark frees nothing, is read whole: the smaller first.
        let watermark_us = |lane: usize| sources[lane].filter.clock.watermark_us;
        // Of files, the largest trails by a window. Its documents then find all their partners, and are never stored.
        let largest = (0..sources.len()).max_by_key(|&lane| sources[lane].size_bytes).filter(|_| is_windowed);
        let chooser = sources.iter().position(|source| Some(source.plan.port) == self.chooser);
        let trailing = chooser.or(largest).filter(|_| sources.iter().all(|source| source.size_bytes.is_some()));
        let needs_us = |source: &Source| {
            source
                .filter
                .times
                .greatest_us
                .saturating_add(source.stride_us.saturating_mul(3) / 2)
                .saturating_add(if chooser.is_some() { 0 } else { self.reach_us })
        };
        let position_us =
            |lane: usize| if Some(lane) == trailing { needs_us(&sources[lane]) } else { watermark_us(lane) };
        let keeps_pace = |lane: usize| {
            sources[lane].plan.rules.lateness_us.is_some() && (is_windowed || sources[lane].plan.dissector.is_timed)
        };
        let rank = |lane: usize| {
            (keeps_pace(lane).then(|| position_us(lane)), sources[lane].size_bytes.unwrap_or(u64::MAX), lane)
        };
        soon.clear();
        soon.extend((0..sources.len()).filter(|&lane| !sources[lane].is_spent()));
        soon.sort_by_key(|&lane| rank(lane));
        let is_live = |lane: usize| sources[lane].size_bytes.is_none();
        let is_ahead_of = |lane: usize, other: usize| {
            keeps_pace(lane)
                && watermark_us(lane) > sources[other].filter.times.latest_end_us.saturating_add(self.reach_us)
        };
        let file = soon.iter().copied().find(|&lane| !is_live(lane));
        let mut pipes = soon.iter().copied().filter(|&lane| is_live(lane)).peekable();
        now.clear();
        match file {
            // A file that is a window ahead of every pipe pauses.
            Some(file)
                if pipes.peek().is_none() || !is_windowed || pipes.clone().any(|pipe| !is_ahead_of(file, pipe)) =>
            {
                now.push(file)
            }
            // A pipe never does for more than a moment, since one writer may feed both.
            _ => {
                let is_flowing = |other: usize| !self.shared && sources[other].last_heard.elapsed() < TICK / 4;
                now.extend(pipes.clone().filter(|&pipe| {
                    !is_windowed || !pipes.clone().any(|other| is_flowing(other) && is_ahead_of(pipe, other))
                }));
                now.sort_by_key(|&pipe| (rank(pipe).0, sources[pipe].stitcher.read_bytes));
            }
        }
        if now.first().is_some_and(|&first| !is_live(first) && !keeps_pace(first)) {
            soon.retain(|lane| now.contains(lane));
        }
        &self.choice
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::connect::Input;
    use crate::spec::{InputOptions, InputSpec, OutputOptions, Spec};

    #[test]
    fn with_no_watermark_the_smaller_file_is_read_whole_and_then_the_pipes() {
        let input = InputSpec::new("input", Input::path("a"), InputOptions::default());
        let job = Spec::default().filter(input, OutputOptions::default()).unwrap();
        let plan = Plan::compile(&job).unwrap();
        let source = |size_bytes| {
            let mut source = Source::new(&job.inputs[0], &plan.sources[0], Vec::new());
            source.size_bytes = size_bytes;
            source
        };
        let (mut sources, mut schedule) = ([None, Some(900), Some(10), None].map(source), Schedule::new(&plan, false));
        for expected in [&[2][..], &[1], &[0, 3], &[3], &[]] {
            assert_eq!(schedule.choose(&sources).now, expected);
            expected.iter().take(1).for_each(|&lane| sources[lane].end());
        }
    }
}
