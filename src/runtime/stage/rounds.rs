//! The rounds of a stage whose records reach their shards through the exchange: one for those, and one for any votes.

use super::Stage;
use crate::document::record::{self, Record};
use crate::error::Result;
use crate::operator::Pairs;
use crate::operator::filter::ENDED_US;
use crate::operator::join::{LEFT, RIGHT};
use crate::runtime::collector::{Downstream, NodeCollector};
use crate::runtime::exchange::{Exchange, Label, Packet};
use crate::runtime::votes::Voter;
use rayon::prelude::*;

/// What waits for the next exchange.
pub(super) struct Outbox {
    pub packets: Vec<Packet>,
    pub watermarks_us: [i64; 2],
}

impl Stage<'_> {
    /// Once every earlier node has finished the epoch: swaps what is in the outbox, and has the shards take what comes.
    pub fn exchange(
        &mut self,
        sides: [usize; 2],
        exchange: &mut dyn Exchange,
        downstream: &mut dyn Downstream,
    ) -> Result<()> {
        let Some(Outbox { packets, watermarks_us }) = &mut self.outbox else { return Ok(()) };
        let (packets, least_us) = swap(std::mem::take(packets), *watermarks_us, exchange)?;
        for side in sides {
            let mut by_shard: Vec<Vec<&Packet>> = vec![Vec::new(); self.shards.len()];
            for packet in &packets {
                match packet.label {
                    Label::Records { side: its, shard } if its == side => {
                        by_shard[self.sharding.own_index(shard)].push(packet)
                    }
                    _ => {}
                }
            }
            let by_shard: Vec<Vec<Vec<Record>>> = by_shard
                .into_iter()
                .map(|own| own.into_par_iter().map(|packet| record::list(&packet.bytes)).collect())
                .collect();
            if self.node.conditions().is_some() || self.sharding.count == 1 {
                for (shard, pieces) in self.sharding.own().zip(by_shard) {
                    self.in_weighed_pieces(&pieces.concat(), |stage, records| {
                        stage.deliver(side, shard, records, downstream)
                    })?;
                }
            } else if side == LEFT {
                self.weigh(packets.iter().map(|packet| packet.bytes.len()).sum());
                self.deliver_to_windows(by_shard, downstream)?;
            }
            self.advance_shards(side, least_us[side], downstream)?;
        }
        self.voter(0).filter(|_| self.has_votes()).map_or(Ok(()), |voter| self.count_votes(voter, exchange, downstream))
    }

    fn count_votes(
        &mut self,
        voter: Voter,
        exchange: &mut dyn Exchange,
        downstream: &mut dyn Downstream,
    ) -> Result<()> {
        let votes = self.output.votes.iter_mut().enumerate().filter(|entry| !entry.1.0.is_empty());
        let votes = votes.map(|(shard, votes)| {
            Packet::new(self.sharding.rank_of(shard), 0, Label::Votes { shard }, std::mem::take(&mut votes.0))
        });
        let (packets, [watermark_us, _]) = swap(votes.collect(), [self.shards_watermark_us; 2], exchange)?;
        let collector = &mut NodeCollector { output: &mut self.output, downstream, voter: None };
        for packet in &packets {
            let Label::Votes { shard } = packet.label else { continue };
            let ballots = &mut self.ballots[self.sharding.own_index(shard)];
            Pairs::read(&packet.bytes).try_for_each(|vote| voter.count(ballots, vote, collector))?;
        }
        self.ballots.iter_mut().try_for_each(|ballots| voter.close_before(ballots, watermark_us, collector))?;
        self.output.advance(watermark_us);
        Ok(())
    }
}

/// Swaps packets and watermarks. Returns the packets for this process, and each side's least watermark of all.
fn swap(
    mut packets: Vec<Packet>,
    watermarks_us: [i64; 2],
    exchange: &mut dyn Exchange,
) -> Result<(Vec<Packet>, [i64; 2])> {
    packets.extend(
        (0..exchange.share().hosts).map(|rank| Packet::new(rank, 0, Label::Watermarks(watermarks_us), Vec::new())),
    );
    let packets = exchange.swap(packets)?;
    let heard = packets
        .iter()
        .filter_map(|packet| if let Label::Watermarks(heard) = packet.label { Some(heard) } else { None });
    let least_us =
        heard.fold([ENDED_US; 2], |least_us, heard| [LEFT, RIGHT].map(|side| least_us[side].min(heard[side])));
    Ok((packets, least_us))
}
