//! All of one process's state in format 1. A lone process and a cluster's had the same values in different orders.

use super::layout::{self, Ballot, ClusterLabel, Frame, Held, Locator, MqttMark, Position, Rank, RecordPath, Tallies};
use super::operators;
use super::values::{Values, recode};
use crate::checkpoint::manifest::{Name, PartWriter};
use crate::checkpoint::outputs::{FileEntry, OutputFiles, Role};
use crate::checkpoint::sections::{
    CountsSection, OperatorSection, Shards, SinkSection, SourceSection, Stamp, TableSection,
};
use crate::connect::broker::{Place, Places, Protocol};
use crate::connect::{Share, SourcePosition, encode_mark};
use crate::error::Result;
use crate::format::Format;
use crate::observe::Counts;
use crate::operator::filter::{Clock, ENDED_US};
use crate::operator::join::RIGHT;
use crate::plan::{Division, Placing, Plan, Route};
use crate::source::{Progress, StitcherState};
use crate::spec::Spec;
use crate::state::Store;
use crate::state::snapshot::misfit;
use std::time::Duration;

const ONE_SHARD: Shards = Shards { count: 1, placing: Placing::ByMeaning };
/// A cluster numbered rows by their turn, and in these bits within it.
const ROW_BITS: u32 = 26;

pub struct Migration<'m> {
    pub input: Values<'m>,
    pub out: PartWriter<'m>,
    pub job: &'m Spec,
    pub plan: &'m Plan,
    pub division: &'m Division,
    pub counts: CountsSection,
}

impl Migration<'_> {
    pub fn lone(mut self) -> Result<()> {
        self.out.manifest.is_last = self.input.next()?;
        let stamps: Vec<_> = self.streams().iter().map(|_| self.stamps()).collect::<Result<_>>()?;
        for (input, files) in self.streams().into_iter().zip(stamps) {
            let (has_ended, stride_us) = (self.input.next()?, self.input.next()?);
            let read_before_part: u64 = self.input.next()?;
            self.out.manifest.taken_us = self.input.next()?;
            let progress = self.progress(input)?;
            let read_in_part = self.counts_of(input)?.read.wrapping_sub(read_before_part);
            let progress =
                Progress { has_ended, stride_us, read_in_part, clock: self.clock_and_dedup(input)?, ..progress };
            let dedup = self.plan.sources[input].rules.dedup.map(|_| ONE_SHARD);
            self.out.value(Name::Source(input), &SourceSection { files, progress, dedup })?;
        }
        for (number, node) in self.plan.nodes.iter().enumerate() {
            let mut section = OperatorSection { watermarks_us: self.input.next()?, ..self.operator(number) };
            self.table(number)?;
            section.matches = operators::shard(&mut self.input, &mut self.out, self.plan, number, 0)?;
            section.output_watermark_us = self.input.next()?;
            for _ in &node.consumers {
                section.next_sequence = section.next_sequence.max(self.input.next()?);
            }
            self.out.value(Name::Operator(number), &section)?;
            self.once(number)?;
            let Some(row) = &node.row else { continue };
            let mut section = SinkSection { rows: self.input.next()?, ..SinkSection::default() };
            if let crate::render::Encoding::CsvLeaves(_) = row.encoding {
                let (firsts, columns, waiting) = (self.input.next()?, self.input.next()?, self.input.next()?);
                section.csv = Some(recode(&layout::CsvLayout { firsts, columns, waiting })?);
            }
            self.out.value(Name::Sink(number), &section)?;
        }
        let (tallies, told, peak_state_bytes) = (self.input.next()?, self.input.next()?, self.input.next()?);
        self.counts.totals = recode(&Tallies { tallies, told, peak_state_bytes })?;
        let (mut own, mut files) = (OutputFiles::new(self.job, self.plan).own, Vec::new());
        own.sort_by_key(|entry| matches!(entry.role, Some(Role::Rows(_))));
        for entry in own {
            files.extend(self.input.next::<Option<_>>()?.map(|extent| FileEntry { extent, ..entry }));
        }
        self.out.value(Name::Files, &files)?;
        self.out.value(Name::Counts, &self.counts)
    }

    pub fn of_a_cluster(mut self) -> Result<()> {
        let ClusterLabel { hosts, divided_shards, copied_shards, turns } = self.input.next()?;
        let writer = Share { rank: self.out.manifest.label.rank, hosts };
        let shards = |count| Shards { count, placing: Placing::BySpelling };
        self.ranks()?;
        self.out.manifest.taken_us = self.input.next::<Duration>()?.as_micros() as i64;
        let mut divided = Vec::new();
        for input in self.streams() {
            let (files, is_plain, ended_ranks) = (self.stamps()?, self.input.next()?, self.input.next()?);
            let (has_ended, stride_us, idle_from_us) = (self.input.next()?, self.input.next()?, self.input.next()?);
            // An anchor, which only saves time.
            self.input.skip()?;
            let (read_in_part, progress, clock) = (self.input.next()?, self.progress(input)?, self.clock()?);
            // The floor of the held records, which they give themselves.
            self.input.skip()?;
            let progress =
                Progress { has_ended, is_plain, ended_ranks, stride_us, idle_from_us, read_in_part, clock, ..progress };
            let rules = &self.plan.sources[input].rules;
            let dedup =
                rules.dedup.map(|it| shards(if it.keys == 0 || rules.prefer_last { 1 } else { divided_shards }));
            divided.extend(dedup.filter(|_| !rules.prefer_last).map(|dedup| (input, dedup.count)));
            self.out.value(Name::Source(input), &SourceSection { files, progress, dedup })?;
        }
        for (input, count) in divided {
            writer.of(count).try_for_each(|shard| self.dedup(input, shard))?;
        }
        for (number, route) in self.division.routes.iter().enumerate() {
            let count = match route {
                Route::Here | Route::One(_) | Route::Slots { is_pinned: true, .. } => 1,
                Route::Copy(_) => copied_shards,
                Route::Keys(_) | Route::Slots { .. } | Route::Cells { .. } => divided_shards,
            };
            let (has_matched, next_sequence): (bool, _) = (self.input.next()?, (turns + 1) << ROW_BITS);
            let mut section = OperatorSection { shards: shards(count), next_sequence, ..self.operator(number) };
            if !matches!(route, Route::Here) {
                section.watermarks_us = self.input.next()?;
                for shard in writer.of(count) {
                    section.matches += operators::shard(&mut self.input, &mut self.out, self.plan, number, shard)?;
                }
                for shard in writer.of(count).filter(|_| count > 1 && self.plan.nodes[number].conditions().is_some()) {
                    self.out.section(Name::Ballots(number, shard), |out| self.input.sorted::<Ballot>(out))?;
                }
            }
            section.matches = section.matches.max(has_matched.into());
            self.out.value(Name::Operator(number), &section)?;
        }
        // What was not divided is rank 0's.
        for input in
            self.streams().into_iter().filter(|&input| self.plan.sources[input].rules.prefer_last && writer.rank == 0)
        {
            self.clock_and_dedup(input)?;
        }
        for (number, node) in self.plan.nodes.iter().enumerate() {
            match node.table {
                _ if writer.rank == 0 => self.table(number).and_then(|()| self.once(number))?,
                Some(input) => self.out.value(Name::Table(input), &TableSection::default())?,
                None => {}
            }
        }
        self.out.value(Name::Counts, &self.counts)
    }

    /// The counts and files of the writer, and of the departed ranks that it stood in for.
    fn ranks(&mut self) -> Result<()> {
        let (ranks, own): (Vec<Rank>, _) = (self.input.next()?, OutputFiles::new(self.job, self.plan).own);
        for (sink, entry) in own.iter().enumerate() {
            let Some(Role::Rows(node)) = entry.role else { continue };
            let rows = ranks.iter().filter_map(|rank| rank.rows.get(sink)).sum();
            self.out.value(Name::Sink(node), &SinkSection { rows, ..SinkSection::default() })?;
        }
        let mut entries = Vec::new();
        for Rank { rank, counts, files, tallies, is_closed, .. } in ranks {
            for (input, counts) in self.streams().into_iter().zip(counts) {
                self.counts.inputs.entry(input).or_default().add(Counts::from_numbers(counts));
            }
            self.counts.totals.add(recode(&tallies)?, Some);
            entries.extend(files.into_iter().zip(&own).filter_map(|(written, entry)| {
                let layout::Written { path, is_draft, extent } = written?;
                let role = entry.role.filter(|_| !is_closed);
                Some(FileEntry { rank, role, path: path.into(), is_draft, extent, ..entry.clone() })
            }));
        }
        self.out.value(Name::Files, &entries)
    }

    /// The inputs that are not tables.
    fn streams(&self) -> Vec<usize> {
        (0..self.job.inputs.len()).filter(|&input| !self.job.inputs[input].is_table).collect()
    }

    fn stamps(&mut self) -> Result<Vec<Stamp>> {
        let stamp = |(name, file): (String, Option<(u64, Duration)>)| {
            let (length, modified) = file.unzip();
            Stamp { name, length, modified }
        };
        Ok(self.input.next::<Vec<_>>()?.into_iter().map(stamp).collect())
    }

    /// Where the input's bytes stand, and the times that they have had.
    fn progress(&mut self, input: usize) -> Result<Progress> {
        let values = &mut self.input;
        let position = match (values.recoded::<Position, _>()?, Protocol::of(&self.job.inputs[input].input.name())) {
            (SourcePosition::Server(mark), Some(protocol)) => SourcePosition::Server(match protocol {
                Protocol::Kafka => {
                    let offsets = postcard::from_bytes::<Vec<(i32, i64)>>(&mark).map_err(misfit)?.into_iter();
                    encode_mark(&offsets.map(|(partition, next)| (partition, Place::at(next))).collect::<Places>())
                }
                Protocol::Mqtt => encode_mark(&postcard::from_bytes::<MqttMark>(&mark).map_err(misfit)?),
            }),
            (position, _) => position,
        };
        let (frame, pending, end) = (values.recoded::<Frame, _>()?, values.next()?, values.next()?);
        let (stalled_bytes, read_bytes, resolved) = (values.next()?, values.next()?, values.next()?);
        let chosen: [Option<Vec<RecordPath>>; 4] = values.next()?;
        let chosen = [Format::Json, Format::Xml, Format::Bson, Format::Csv].into_iter().zip(chosen);
        let records = recode(&chosen.filter_map(|(format, paths)| Some((format, paths?))).collect::<Vec<_>>())?;
        let (anchor, background, has_ended, is_plain, ended_ranks, stride_us, idle_from_us, read_in_part) =
            Default::default();
        Ok(Progress {
            horizon_us: None,
            stitcher: StitcherState {
                position,
                frame,
                pending,
                end,
                stalled_bytes,
                read_bytes,
                resolved,
                records,
                anchor,
                background,
                undecided: Default::default(),
                has_array_polls: false,
            },
            times: values.recoded::<layout::Times, _>()?,
            leader: values.recoded::<Option<Locator>, _>()?,
            parts: values.recoded::<Vec<Locator>, _>()?,
            clock: Clock::new(None),
            has_ended,
            is_plain,
            ended_ranks,
            stride_us,
            idle_from_us,
            read_in_part,
            parked: Default::default(),
        })
    }

    fn counts_of(&mut self, input: usize) -> Result<Counts> {
        let mut numbers = [0; 6];
        numbers.iter_mut().try_for_each(|number| self.input.next().map(|stored| *number = stored))?;
        Ok(*self.counts.inputs.entry(input).or_insert(Counts::from_numbers(numbers)))
    }

    fn clock(&mut self) -> Result<Clock> {
        let (greatest_us, watermark_us, next_sequence) = (self.input.next()?, self.input.next()?, self.input.next()?);
        let (partitions, awaited) = (self.input.next()?, self.input.next()?);
        Ok(Clock { greatest_us, watermark_us, next_sequence, partitions, awaited, ..Clock::new(None) })
    }

    /// An input's clock, which its dedup's only shard and its held records follow.
    fn clock_and_dedup(&mut self, input: usize) -> Result<Clock> {
        let clock = self.clock()?;
        match self.plan.sources[input].rules.dedup {
            Some(_) if clock.watermark_us < ENDED_US => self.dedup(input, 0)?,
            _ => self.out.section(Name::Dedup(input, 0), |out| Store::default().snapshot(out))?,
        }
        self.out.section(Name::Held(input), |out| self.input.sorted::<Held>(out)).map(|()| clock)
    }

    fn dedup(&mut self, input: usize, shard: usize) -> Result<()> {
        let keys = self.plan.sources[input].rules.dedup.map_or(0, |tolerances| tolerances.keys);
        self.out.section(Name::Dedup(input, shard), |out| self.input.records(out, keys, false))
    }

    /// That of an operator which has seen nothing.
    fn operator(&self, node: usize) -> OperatorSection {
        let route = OperatorSection::route_of(&self.plan.nodes[node], &self.division.routes[node]);
        let (watermarks_us, output_watermark_us) = ([i64::MIN; 2], i64::MIN);
        OperatorSection { shards: ONE_SHARD, route, watermarks_us, output_watermark_us, next_sequence: 0, matches: 0 }
    }

    fn table(&mut self, node: usize) -> Result<()> {
        let (node, mut section) = (&self.plan.nodes[node], TableSection::default());
        let Some((input, conditions)) = node.table.zip(node.conditions()) else { return Ok(()) };
        if conditions.join_type.writes_unmatched(RIGHT) {
            section.files = Some(self.stamps()?);
            let is_in_memory: bool = self.input.next()?;
            section.matched = if is_in_memory { None } else { self.input.next()? };
        }
        self.counts_of(input)?;
        section.resolved = self.input.next()?;
        self.out.value(Name::Table(input), &section)
    }

    fn once(&mut self, node: usize) -> Result<()> {
        let Some(once) = &self.plan.nodes[node].once else { return Ok(()) };
        self.out.section(Name::Once(node), |out| self.input.records(out, once.tolerances.keys, false))
    }
}
