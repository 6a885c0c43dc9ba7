//! What the server lists about a collection, and whether there is one.

use super::server::{Attempt, Server, if_allowed, lasting};
use crate::error::{Error, suggestion};
use bson::{Document, doc};
use futures_util::TryStreamExt;

impl Server {
    /// The collection's entry in `listCollections`, with as much as the user may see. Fails if there is no such
    /// collection, or if it is a view of none: the server reads either as empty.
    pub async fn listing(&self) -> Attempt<Document> {
        let Some(listing) = self.list(self.collection.name()).await? else {
            return Err(lasting(Error::new(self.absence().await?)));
        };
        let source_of = |view: &Document| Some(view.get_document("options").ok()?.get_str("viewOn").ok()?.to_owned());
        let mut source = source_of(&listing);
        while let Some(name) = source {
            let missing = || lasting(Error::new(format!("it is a view of {name}, and there is no such collection")));
            source = source_of(&self.list(&name).await?.ok_or_else(missing)?);
        }
        Ok(listing)
    }

    /// `None` if it is known to be missing. A user who may not list collections still sees names and types.
    async fn list(&self, name: &str) -> Attempt<Option<Document>> {
        for is_brief in [false, true] {
            let command = doc! {
                "listCollections": 1, "filter": { "name": name }, "nameOnly": is_brief, "authorizedCollections": is_brief
            };
            if let Some(mut listed) = if_allowed(self.database.run_cursor_command(command).await)? {
                return listed.try_next().await;
            }
        }
        Ok(Some(Document::new()))
    }

    /// Says which part of the address names nothing.
    async fn absence(&self) -> Attempt<String> {
        let databases = if_allowed(self.database.client().list_database_names().authorized_databases(true).await)?;
        if let Some(names) = databases.filter(|names| !names.iter().any(|name| name == self.database.name())) {
            let hint = suggestion(self.database.name(), names.iter().map(String::as_str));
            return Ok(format!("there is no such database{hint}"));
        }
        let names = if_allowed(self.database.list_collection_names().authorized_collections(true).await)?;
        let hint = suggestion(self.collection.name(), names.iter().flatten().map(String::as_str));
        Ok(format!("there is no such collection{hint}"))
    }
}
