//! Finds what each sink goes on from when a job resumes.

use crate::checkpoint::{FileEntry, Name, Origin, OutputFiles, Role, SinkSection};
use crate::error::{Error, Result, bail};
use crate::message::Setting;
use crate::runtime::graph::Graph;

/// `stored` are the roles of the checkpoint's files, on which `files` has made its claims. It only reads.
///
/// A sink takes on the rows that waited for it, also in the processes that have left. Returns those sinks' stored nodes.
pub fn resume(graph: &mut Graph, origin: &Origin, stored: &[Option<Role>], files: &OutputFiles) -> Result<Vec<usize>> {
    let mut continued_nodes = Vec::new();
    let had_file = |node: usize| stored.contains(&Some(Role::Rows(node)));
    // A file's waiting rows are written when it is closed, but those of any other output must go on with their query.
    let mut spooled: Vec<usize> = origin.spooled_nodes().filter(|&node| !had_file(node)).collect();
    let sinks = graph.stages.iter_mut().filter_map(|stage| Some((stage.number, stage.output.sink.as_mut()?)));
    for ((node, sink), claimed) in sinks.zip(&files.claimed) {
        let from = origin.mapping.sinks[node];
        let sections = from.map(|from| origin.values::<SinkSection>(Name::Sink(from))).transpose()?;
        let sections: Vec<_> = sections.into_iter().flatten().filter(|part| part.1).map(|part| part.0).collect();
        sink.rows = sections.iter().map(|section| section.rows).sum();
        let is_file = sink.output.file().is_some_and(|file| file.handle().is_some());
        if sink.output.parts().is_some() && from.is_some_and(|from| !origin.spools(from, None).is_empty()) {
            bail!(State: "rows in ", Setting::State, " wait to be written as one file, and the edited job writes a folder; ",
                "undo the edit, or remove the checkpoints to start again");
        }
        let continued = match (claimed, from) {
            (Some(FileEntry { role: Some(Role::Rows(writer)), .. }), _) => *writer,
            (Some(closed), _) => {
                sink.resume(closed.csv.clone().map(|csv| csv.layout), Vec::new())?;
                continue;
            }
            (None, Some(from)) if (sink.table.is_some() || sink.spool.is_some()) && spooled.contains(&from) => from,
            (None, Some(from)) if !is_file && !had_file(from) && !sections.is_empty() && !spooled.contains(&from) => {
                from
            }
            (None, _) => continue,
        };
        spooled.retain(|&node| node != continued);
        let section: SinkSection = origin.section(Name::Sink(continued))?.value()?;
        sink.resume(section.csv, origin.spools(continued, None))?;
        continued_nodes.push(continued);
    }
    if !spooled.is_empty() {
        bail!(State: "rows in ", Setting::State, " wait for their CSV header or their schema, and the edited job has no output for them; ",
            "undo the edit, or remove the folder to start again");
    }
    Ok(continued_nodes)
}

/// Gives each output the mark that this very rank left for it. Unless the run `repeats` the rows that were made after the
/// checkpoint, they get none, since what went with those rows must not go with others. Folders of parts go back to the
/// checkpoint too, whether or not the job still writes to them.
pub fn restore_marks(graph: &mut Graph, origin: &Origin, rank: usize, repeats: bool) -> Result<()> {
    origin.part_lists()?.iter_mut().filter(|list| list.exists()).try_for_each(|list| list.restore(repeats))?;
    let own = origin.parts.iter().find(|part| part.manifest.label.rank == rank);
    for (node, sink) in graph.stages.iter_mut().filter_map(|stage| Some((stage.number, stage.output.sink.as_mut()?))) {
        let section = own.zip(origin.mapping.sinks[node]).map(|(part, from)| part.value(Name::Sink(from)));
        let SinkSection { mark, parts, .. } = section.transpose()?.unwrap_or_default();
        if let Some(folder) = sink.output.parts().filter(|_| origin.mapping.sinks[node].is_some()) {
            folder.go_on_from(parts, repeats)?;
        }
        sink.output
            .go_on_from(mark.as_deref().filter(|_| repeats))
            .map_err(|error| Error::writing("cannot write the rows", &error))?;
    }
    Ok(())
}
