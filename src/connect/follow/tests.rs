use super::*;
use crate::connect::position::FileId;
use crate::connect::{Block, Plain};
use crate::error::Error;
use crate::message::Message;
use std::sync::Mutex;

/// Keeps what each block with bytes says, and ends the run after `wanted` of those.
struct Recorder {
    wanted: usize,
    taken: Mutex<(Vec<(String, bool)>, SourcePosition)>,
}

impl BlockSender for Recorder {
    fn buffer(&self) -> Vec<u8> {
        vec![0; 4096]
    }

    fn send(&self, block: Block) -> Result<()> {
        let (blocks, position) = &mut *self.taken.lock().unwrap();
        let is_replay = block.position.follow_step().unwrap().is_replay;
        blocks.extend((block.length > 0).then(|| (String::from_utf8_lossy(block.bytes()).into(), is_replay)));
        position.advance(&block.position);
        Ok(())
    }

    fn send_plain(&self, _: Plain) -> Result<()> {
        unreachable!()
    }

    fn end(&self, _: Result<()>) {}

    fn warn(&self, _: Message) {}

    fn check(&self) -> Result<()> {
        if self.taken.lock().unwrap().0.len() < self.wanted { Ok(()) } else { Err(Error::interrupted()) }
    }
}

fn follow(folder: &Path, from: SourcePosition, expected: &[(&str, bool)]) -> SourcePosition {
    let recorder = Recorder { wanted: expected.len(), taken: Mutex::new((Vec::new(), from.clone())) };
    let how = ReadSettings { from, ..crate::spec::InputOptions::default().read_settings() };
    read(folder, &how, &recorder).unwrap_err();
    let (blocks, position) = recorder.taken.into_inner().unwrap();
    assert_eq!(blocks.iter().map(|block| (&*block.0, block.1)).collect::<Vec<_>>(), expected);
    position
}

#[test]
fn the_files_that_format_1_had_finished_are_replayed_once_and_then_followed() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        FileId::of(&folder.path().join(name).metadata().unwrap())
    };
    let (done, current) = (write("a.csv", "n\n1\n2\n"), write("b.csv", "n\n3\n4\n"));
    let (done, current) = (vec![(done, 4)], Some((current, 4, b"n\n3\n".to_vec())));
    let stored = SourcePosition::Followed(FollowPosition { done, current, ..FollowPosition::default() });
    let position = follow(folder.path(), stored, &[("n\n1\n", true), ("4\n", false), ("2\n", false)]);
    write("a.csv", "n\n1\n2\n5\n");
    follow(folder.path(), position, &[("5\n", false)]);
}
