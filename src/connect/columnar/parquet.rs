//! Decodes the wanted columns of a Parquet file, a row group on each of several threads.

use super::batches::{Batches, Failure, decoding};
use super::parquet_types as types;
use super::projection::mark_leaves;
use super::region::Region;
use crate::document::Want;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::ConvertedType;
use parquet::file::metadata::RowGroupMetaData;
use parquet::schema::types::SchemaDescriptor;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;

pub(super) const MAGIC: &[u8] = b"PAR1";
/// A batch has about this many bytes of the file's pages, and no more than this many rows.
const BATCH_BYTES: i64 = 1 << 20;
const BATCH_ROWS: i64 = 8192;
/// How far a thread may be ahead of the job.
const QUEUED_BATCHES: usize = 8;
const MAX_THREADS: usize = 8;

pub(super) struct ParquetFile {
    region: Region,
    metadata: ArrowReaderMetadata,
    pub schema: SchemaRef,
}

impl ParquetFile {
    pub fn open(region: Region) -> Result<Self, Failure> {
        let mut metadata = ArrowReaderMetadata::load(&region, ArrowReaderOptions::new())?;
        let columns = metadata.metadata().file_metadata().schema_descr_ptr();
        if columns.columns().iter().any(|column| column.converted_type() == ConvertedType::INTERVAL) {
            let plain = SchemaDescriptor::new(types::without_intervals(&columns.root_schema_ptr())?);
            metadata = ArrowReaderMetadata::load(&region, ArrowReaderOptions::new().with_parquet_schema(plain.into()))?;
        }
        Ok(Self { region, schema: types::marked(metadata.schema(), &columns).into(), metadata })
    }

    /// Passes over the row groups that lie within the first `skipped` rows. Also returns how many rows those have.
    pub fn batches(self, want: &Want, skipped: u64, threads: usize) -> Result<(u64, Batches), Failure> {
        let (columns, groups) = (self.metadata.parquet_schema(), self.metadata.metadata().row_groups());
        let mut wanted =
            columns.root_schema().get_fields().iter().filter(|it| want.child(it.name().as_bytes()).is_some());
        if let Some(name) = wanted.find_map(|field| types::variant(field)) {
            let why = format!("its column '{name}' is a VARIANT, which docjoin cannot read; write that as JSON");
            return Err(std::io::Error::other(why).into());
        }
        let mut is_wanted = Vec::new();
        for field in self.schema.fields() {
            mark_leaves(field, want.child(field.name().as_bytes()), &mut is_wanted);
        }
        let leaves = Vec::from_iter((0..is_wanted.len()).filter(|&leaf| is_wanted[leaf]));
        let (mut first, mut first_row) = (0, 0);
        while let Some(end) = groups.get(first).map(|group| group.num_rows().unsigned_abs().saturating_add(first_row))
            && end <= skipped
        {
            (first, first_row) = (first + 1, end);
        }
        let options = ArrowReaderOptions::new().with_schema(types::viewed(&self.schema).into());
        let decoder = Arc::new(Decoder {
            metadata: ArrowReaderMetadata::try_new(self.metadata.metadata().clone(), options)?,
            mask: ProjectionMask::leaves(columns, leaves.iter().copied()),
            leaves,
            region: self.region,
        });
        let numbers = first..groups.len();
        Ok((
            first_row,
            match threads.min(numbers.len()).min(MAX_THREADS) {
                0 | 1 => Box::new(numbers.flat_map(move |number| decoder.group(number))),
                threads => Box::new(Turns::start(&decoder, numbers, threads)?),
            },
        ))
    }
}

struct Decoder {
    region: Region,
    metadata: ArrowReaderMetadata,
    leaves: Vec<usize>,
    mask: ProjectionMask,
}

impl Decoder {
    fn batch_rows(&self, group: &RowGroupMetaData) -> usize {
        let sizes = self.leaves.iter().filter_map(|&leaf| group.columns().get(leaf));
        // A value takes its room once decoded, however well it was encoded.
        let sizes = sizes.map(|chunk| chunk.uncompressed_size().max(chunk.num_values().saturating_mul(8)));
        let row_bytes = sizes.fold(0, i64::saturating_add) / group.num_rows().max(1);
        (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS) as usize
    }

    fn group(&self, number: usize) -> Batches {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.region.clone(), self.metadata.clone());
        let batch_rows = self.batch_rows(self.metadata.metadata().row_group(number));
        let builder = builder.with_projection(self.mask.clone()).with_row_groups(vec![number]);
        match decoding(|| Ok(builder.with_batch_size(batch_rows).build()?)) {
            Ok(mut reader) => {
                Box::new(std::iter::from_fn(move || decoding(|| Ok(reader.next().transpose()?)).transpose()))
            }
            Err(failure) => Box::new([Err(failure)].into_iter()),
        }
    }
}

/// `None` ends a row group.
type Queue = Receiver<Option<Result<RecordBatch, Failure>>>;

/// Threads that have the row groups in turn.
struct Turns {
    queues: Vec<Queue>,
    threads: Vec<JoinHandle<()>>,
    turn: usize,
}

impl Turns {
    fn start(decoder: &Arc<Decoder>, groups: std::ops::Range<usize>, threads: usize) -> std::io::Result<Self> {
        let mut turns = Self { queues: Vec::new(), threads: Vec::new(), turn: 0 };
        for turn in 0..threads {
            let ((sender, queue), decoder) = (sync_channel(QUEUED_BATCHES), decoder.clone());
            let own = groups.clone().skip(turn).step_by(threads);
            turns.queues.push(queue);
            turns.threads.push(std::thread::Builder::new().name("parquet".into()).spawn(move || {
                let mut batches = own.flat_map(|number| decoder.group(number).map(Some).chain([None]));
                let _ = batches.try_for_each(|batch| sender.send(batch));
            })?);
        }
        Ok(turns)
    }
}

impl Iterator for Turns {
    type Item = Result<RecordBatch, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.queues[self.turn].recv().ok()? {
                None => self.turn = (self.turn + 1) % self.queues.len(),
                batch => return batch,
            }
        }
    }
}

impl Drop for Turns {
    fn drop(&mut self) {
        self.queues.clear();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
