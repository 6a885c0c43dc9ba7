//! Tells which rows of an insert are in the collection already. A time series would take them a second time.

use super::server::{Attempt, Server, if_allowed, passing};
use bson::oid::ObjectId;
use bson::{Bson, Document, RawDocument, doc};
use foldhash::HashMap;
use futures_util::TryStreamExt;
use mongodb::options::{ReadConcern, ReadPreference};

/// Fails while the server is still at the command with this comment. It goes on although its connection is lost.
pub(super) async fn check_ended(server: &Server, comment: ObjectId) -> Attempt<()> {
    let command = doc! { "currentOp": 1, "$ownOps": true, "command.comment": comment };
    let reply = if_allowed(server.database.client().database("admin").run_command(command).await)?;
    match reply.is_some_and(|reply| reply.get_array("inprog").is_ok_and(|commands| !commands.is_empty())) {
        true => Err(passing("an earlier attempt to insert has not ended yet")),
        false => Ok(()),
    }
}

/// For each row, whether it is stored as it is. Fails while a change of primary could still undo one.
pub(super) async fn are_stored(server: &Server, rows: &[&RawDocument]) -> Attempt<Vec<bool>> {
    let stored = find(server, rows, ReadConcern::local()).await?;
    match stored.contains(&true) && stored != find(server, rows, ReadConcern::majority()).await? {
        true => Err(passing("a majority does not have the last rows yet")),
        false => Ok(stored),
    }
}

async fn find(server: &Server, rows: &[&RawDocument], concern: ReadConcern) -> Attempt<Vec<bool>> {
    let (mut ids, mut by_id) = (Vec::new(), HashMap::<u64, Vec<usize>>::default());
    for (place, row) in rows.iter().enumerate() {
        by_id.entry(super::identity(row)).or_default().push(place);
        ids.extend(row.get("_id")?.map(Bson::try_from).transpose()?.filter(can_be_id));
    }
    let find = server.collection.find(doc! { "_id": { "$in": ids } }).read_concern(concern);
    let (mut found, mut stored) =
        (find.selection_criteria(ReadPreference::Primary.into()).await?, vec![false; rows.len()]);
    while let Some(document) = found.try_next().await? {
        // A time series gives the fields back in another order, which parsed documents are equal in.
        let parsed = Document::try_from(document.as_ref()).ok();
        let is_same =
            |row: &RawDocument| row.as_bytes() == document.as_bytes() || Document::try_from(row).ok() == parsed;
        let mut places = by_id.get(&super::identity(&document)).into_iter().flatten();
        if let Some(&place) = places.find(|&&place| !stored[place] && is_same(rows[place])) {
            stored[place] = true;
        }
    }
    Ok(stored)
}

/// `$in` would refuse the others, or not take them literally.
fn can_be_id(id: &Bson) -> bool {
    match id {
        Bson::Document(fields) => !fields.keys().any(|name| name.starts_with('$')),
        other => !matches!(other, Bson::Undefined | Bson::RegularExpression(_)),
    }
}
